import type { Range } from "../../common/range.js";
import { selectEngine } from "../../kernels/node/select-engine.js";
import { computeGradientSketch } from "../../protocol/wire/gradient-sketch.js";
import type { RunPlan } from "../../training/run-plan.js";

/** The sketch of the gradient of `shards` at `step`, on plain SIMD, from the student's `weights`. */
export async function computeShardSketch(
  run: RunPlan,
  weights: Float32Array[],
  step: number,
  shards: Range,
): Promise<Float32Array> {
  // A temporary engine, so that the step's memory is freed afterwards.
  const { engine } = await selectEngine("wasm", { reproducible: true });
  try {
    const trainer = run.createTrainer(engine);
    run
      .getStateRanges("student")
      .forEach((range, index) => trainer.writeState(weights[index], [range]));
    return computeGradientSketch(await trainer.computeGradient(step, shards, undefined));
  } finally {
    engine.dispose();
  }
}
