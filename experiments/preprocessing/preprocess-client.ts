/**
 * Runs all preprocessing in a worker thread. Its duration cannot be predicted from the input's size,
 * and the coordinator's event loop must keep serving workers, health checks and signals.
 */
import { ThreadClient } from "../../common/node/thread-rpc.js";
import type { Dataset } from "../../training/dataset.js";
import type { PREPROCESS_OPERATIONS } from "./operations.js";

export type PreprocessOperations = typeof PREPROCESS_OPERATIONS;
export const PREPROCESS_WORKER_SCRIPT = "#dist/experiments/preprocessing/preprocess-worker.js";

export const preprocessThread = new ThreadClient<PreprocessOperations>(PREPROCESS_WORKER_SCRIPT, {
  idleTimeoutMs: 15_000,
  // What is learned from a dataset is memoized by its identity, so the thread must keep one copy.
  isCacheable: (value): value is Dataset => Object.hasOwn(value as object, "paperSettings"),
});

/** If `signal` aborts, the computation is terminated, and this rejects with `signal.reason`. */
export function runPreprocessing<Name extends keyof PreprocessOperations>(
  name: Name,
  args: Parameters<PreprocessOperations[Name]>,
  signal?: AbortSignal,
): Promise<Awaited<ReturnType<PreprocessOperations[Name]>>> {
  return preprocessThread.call(name, args, { signal });
}
