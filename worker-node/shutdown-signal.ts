import { once } from "node:events";

/**
 * Aborts on SIGINT, SIGTERM, a terminal's SIGHUP, the exit of a forking parent, or the IPC message
 * "shutdown", which pm2 and `train` send because Windows has no signals.
 */
export function createShutdownSignal(): AbortSignal {
  const controller = new AbortController();
  const stop = (): void => controller.abort();
  // Not `once`: `npm start` forwards a Ctrl-C that the terminal has already delivered.
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, stop);
  // Node resets the SIG_IGN that `nohup` sets. Detect `nohup` by the absence of a terminal instead.
  const writesToTerminal = process.stdout.isTTY || process.stderr.isTTY;
  process.on("SIGHUP", () => writesToTerminal && stop());
  if (process.send) {
    process.on("message", (message) => message === "shutdown" && stop());
    process.on("disconnect", stop);
    if (!process.connected) stop();
  }
  return controller.signal;
}

/** Resolves when `signal` has aborted. Without a signal it never resolves. */
export async function waitForAbort(signal = new AbortController().signal): Promise<undefined> {
  if (!signal.aborted) await once(signal, "abort");
}
