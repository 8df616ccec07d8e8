/** The worker's main loop, shared by Node and browsers: run a session, then reconnect with backoff. */
import type { Engine } from "../kernels/engine.js";
import { InputError } from "../common/errors.js";
import { parseJoinLink } from "../protocol/wire/join-link.js";
import type { WorkerOptions } from "./worker-options.js";
import { runSession } from "./session.js";

const INITIAL_BACKOFF_MS = 100;
const MAX_BACKOFF_MS = 5000;

/**
 * Resolves after `signal` aborts. Throws `InputError` for an invalid link, token or build hash, and
 * the engine's error on device loss.
 */
export async function runWorker(options: WorkerOptions): Promise<void> {
  const engineLost = new AbortController();
  void options.engine.failed?.then((error) => engineLost.abort(error));
  const signal = AbortSignal.any([options.signal, engineLost.signal]);
  let reproducibleEngine: Promise<Engine> | undefined;
  const createReproducibleEngine = (): Promise<Engine> =>
    (reproducibleEngine ??= options.createReproducibleEngine());
  await runReconnectLoop({ ...options, signal, createReproducibleEngine });
  engineLost.signal.throwIfAborted();
}

async function runReconnectLoop(options: WorkerOptions): Promise<void> {
  const { signal } = options;
  const address = parseJoinLink(options.joinLink);
  if (!address) {
    throw new InputError(
      "That is not a join link. One looks like http://HOST:PORT/join#token=TOKEN, and `setnet status` prints it.",
    );
  }
  const identity = { instance: Math.random().toString(36).slice(2) };
  let backoffMs = INITIAL_BACKOFF_MS;
  while (!signal.aborted) {
    const { reason, wasAccepted, wasRejected } = await runSession(address, options, identity);
    if (wasRejected) throw new InputError(reason);
    if (signal.aborted) return;
    backoffMs = wasAccepted ? INITIAL_BACKOFF_MS : Math.min(2 * backoffMs, MAX_BACKOFF_MS);
    // Jitter, so that workers do not all reconnect to a restarted coordinator at once.
    const retryMs = backoffMs * (0.5 + Math.random() / 2);
    options.onEvent?.({ type: "disconnected", reason, retrySeconds: retryMs / 1000 });
    await sleep(retryMs, signal);
  }
}

function sleep(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal.aborted ? 0 : ms);
    signal.addEventListener("abort", wake);
  });
}
