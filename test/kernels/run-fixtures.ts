import { loadDataset } from "../../datasets/benchmarks/load-dataset.js";
import { prepareRunInput } from "../../training/prepare-run-input.js";
import type { PseudoLabelSet, RunPlan, RunRequest } from "../../training/run-plan.js";

export const demo = await loadDataset("demo", {});

export function createTinyRunInput(method: string, set: RunRequest["set"]) {
  const small = { hidden: 12, embedding: 6, heads: 2, batch: 4, unlabeledBatch: 4, unlabeled: 24 };
  return prepareRunInput(demo, { labeled: 24, method, seed: 1, set: { ...small, ...set } });
}

/** Replaces a teacher's output: variable-length labels of arbitrary tokens. */
export function createArbitraryPseudoLabels(run: RunPlan, version = 1): PseudoLabelSet {
  const count = run.labelBatchSizes.reduce((sum, size) => sum + size, 0);
  const labels = Array.from({ length: count }, (_, i) => ({
    tokens: Array.from({ length: 2 + (i % 7) }, (_, j) => 2 + ((i + j) % 9)),
    confidence: 1,
  }));
  return { version, labels };
}
