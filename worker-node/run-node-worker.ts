import { hostname } from "node:os";
import { setImmediate } from "node:timers/promises";
import { selectEngine } from "../kernels/node/select-engine.js";
import type { WorkerOptions } from "../worker-core/worker-options.js";
import { runWorker } from "../worker-core/worker.js";
import { readBuildHash } from "./build-hash.js";
import { configureHeapGrowth } from "./heap-tuning.js";
import { openSocket } from "./websocket.js";

/** `runWorker` with Node's socket, event loop and memory adapters. */
export function runNodeWorker(
  options: Pick<WorkerOptions, "joinLink" | "engine" | "signal" | "onEvent">,
): Promise<void> {
  configureHeapGrowth();
  return runWorker({
    ...options,
    name: `${hostname().slice(0, 40)}:${process.pid}`,
    buildHash: readBuildHash(),
    createReproducibleEngine: async () =>
      (await selectEngine("wasm", { reproducible: true })).engine,
    openSocket,
    yieldToEventLoop: () => setImmediate(),
    getMemoryBytes: () => process.memoryUsage.rss(),
  });
}
