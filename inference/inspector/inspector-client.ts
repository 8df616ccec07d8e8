/** Runs the dashboard's model queries in a worker thread, so that they never block the scheduler. */
import { ThreadClient } from "../../common/node/thread-rpc.js";
import type { ModelInspector } from "./inspector-api.js";
import type { INSPECTOR_OPERATIONS } from "./inspector-worker.js";

const WORKER_SCRIPT = "#dist/inference/inspector/inspector-worker.js";
const MAX_PENDING_REQUESTS = 16;

export function createInspector(): ModelInspector {
  const thread = new ThreadClient<typeof INSPECTOR_OPERATIONS>(WORKER_SCRIPT, {
    idleTimeoutMs: 120_000,
  });
  const callUnlessFull: typeof thread.call = (name, args) => {
    if (thread.callCount < MAX_PENDING_REQUESTS) return thread.call(name, args);
    const error = new Error(`${MAX_PENDING_REQUESTS} model queries are pending. Retry later.`);
    return Promise.reject(Object.assign(error, { statusCode: 429 }));
  };
  return {
    parseUtterance: (...args) => callUnlessFull("parseUtterance", args),
    listMispredictions: (...args) => callUnlessFull("listMispredictions", args),
    close: () => thread.close(),
  };
}
