/**
 * Entry point of a process that `WorkerSupervisor` forks. The join link is passed in SETNET_JOIN,
 * because process arguments are world-readable.
 */
import { InputError } from "../common/errors.js";
import { enableWideVectors } from "../kernels/node/wasm-module.js";
import type { WorkerEvent } from "../worker-core/worker-options.js";
import { runOnEngine } from "./engine-runner.js";
import { runNodeWorker } from "./run-node-worker.js";
import { createShutdownSignal } from "./shutdown-signal.js";

export type WorkerProcessMessage =
  | { type: "engine"; name: string; reason: string }
  | { type: "event"; event: WorkerEvent }
  | { type: "input-error"; message: string };

function sendToParent(message: WorkerProcessMessage): Promise<unknown> {
  // The callback also absorbs the error if the parent has exited.
  return new Promise((resolve) => process.send?.(message, resolve));
}

enableWideVectors();
const signal = createShutdownSignal();
const joinLink = process.env.SETNET_JOIN ?? "";
let hasCompletedTask = false;

function reportEvent(event: WorkerEvent): void {
  // The parent needs only the first completed task, which resets its crash count.
  if (event.type === "task-started" || (event.type === "task-done" && hasCompletedTask)) return;
  hasCompletedTask ||= event.type === "task-done";
  void sendToParent({ type: "event", event });
}

try {
  await runOnEngine(
    JSON.parse(process.argv[2]),
    (name, reason) => sendToParent({ type: "engine", name, reason }),
    (engine) => runNodeWorker({ joinLink, engine, signal, onEvent: reportEvent }),
  );
} catch (error) {
  if (!(error instanceof InputError)) throw error;
  await sendToParent({ type: "input-error", message: error.message });
}
process.exit();
