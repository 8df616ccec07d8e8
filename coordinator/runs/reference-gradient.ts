/** Computes the reference gradient against which workers are verified. */
import { areAllFinite } from "../../common/float-arrays.js";
import { ThreadClient } from "../../common/node/thread-rpc.js";
import type { Range } from "../../common/range.js";
import {
  PREPROCESS_WORKER_SCRIPT,
  type PreprocessOperations,
  preprocessThread,
} from "../../experiments/preprocessing/preprocess-client.js";
import type { RunPlan } from "../../training/run-plan.js";

/**
 * FLOPs per shard: about 0.1 s on plain SIMD, which is less than a thread's startup time. Cheaper
 * references are computed in the shared preprocessing thread.
 */
const MAX_SHARED_THREAD_FLOPS = 1e9;

/** Exits after each reference to free its copy of the model, and does not delay process exit. */
const dedicatedThread = new ThreadClient<PreprocessOperations>(PREPROCESS_WORKER_SCRIPT, {
  idleTimeoutMs: 0,
  unref: true,
});

/** Returns the gradient's sketch for the student's `weights`. Throws if it is not finite. */
export async function computeReferenceGradient(
  run: RunPlan,
  weights: Float32Array[],
  step: number,
  shards: Range,
): Promise<Float32Array> {
  const { stepFlops, shardsPerStep } = run.getEpoch(step);
  // The weights are views of the whole state, all of which a structured clone would copy.
  const copies = weights.map((view) => view.slice());
  const thread =
    stepFlops / shardsPerStep <= MAX_SHARED_THREAD_FLOPS ? preprocessThread : dedicatedThread;
  const transfer = copies.map(({ buffer }) => buffer);
  const sketch = await thread.call("computeReferenceSketch", [run.input, copies, step, shards], {
    transfer,
  });
  if (!areAllFinite(sketch)) throw new Error("the reference gradient is not finite");
  return sketch;
}
