/** Runs the built CLI as a child process. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, vi } from "vitest";
import { ROOT } from "../../scripts/root.js";

export const CLI_PATH = join(ROOT, "dist/cli/main.js");
export const TINY_MODEL_FLAGS = ["--set", "hidden=16", "--set", "embedding=8"];

export const CLEAN_ENV = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !name.startsWith("SETNET_")),
);

const running = new Set();
afterAll(() => running.forEach((child) => child.kill("SIGKILL")));

/** `stdout` and `stderr` accumulate. `ended` resolves to the same object with its exit `code`. */
export function spawnNode(args, { env = {}, input = undefined, cwd = undefined } = {}) {
  const child = spawn(process.execPath, args, {
    cwd,
    env: { ...CLEAN_ENV, SETNET_ENGINE: "wasm", ...env },
  });
  running.add(child);
  const started = { child, stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) {
    child[name].setEncoding("utf8").on("data", (text) => (started[name] += text));
  }
  if (input !== undefined) child.stdin.end(input);
  started.ended = once(child, "close").then(([code]) => {
    running.delete(child);
    return Object.assign(started, { code });
  });
  return started;
}

export const spawnSetnet = (args, options) => spawnNode([CLI_PATH, ...args], options);
export const runSetnet = (args, options) => spawnSetnet(args, options).ended;

/** Resolves with the first truthy value of `probe`. */
export const waitUntil = (probe) => vi.waitUntil(probe, { timeout: 100_000, interval: 250 });

/**
 * Resolves with the first status of the coordinator in `outputDirectory` that satisfies `condition`.
 */
export async function waitForStatus(outputDirectory, condition) {
  const { connectToCoordinator } = await import("../../coordinator/admin-client.js");
  return waitUntil(async () => {
    const status = await connectToCoordinator(outputDirectory)
      .then((coordinator) => coordinator.getStatus())
      .catch(() => undefined);
    return status && condition(status) && status;
  });
}

export const readResultsFile = (outputDirectory) =>
  JSON.parse(readFileSync(join(outputDirectory, "results.json"), "utf8"));

export const getWorkerPid = (worker) => Number(worker.name.split(":").at(-1));

export function isProcessAlive(pid) {
  try {
    process.kill(pid, 0);
    // An orphan stays a zombie in a container whose init process does not reap children.
    return process.platform !== "linux" || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

export async function occupyPort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return { port: String(server.address().port), free: () => server.close() };
}
