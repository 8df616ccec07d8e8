/** Finds a method's settings and their defaults by resolving them on sample datasets. */
import { createDemoDataset } from "../../datasets/benchmarks/demo/dataset.js";
import { MSPARS_CONFIG } from "../../datasets/benchmarks/mspars.js";
import { createCustomDataset } from "../../datasets/custom/create-dataset.js";
import { memoize } from "../../common/collections.js";
import type { Dataset } from "../../training/dataset.js";
import { catchInputError } from "../../common/errors.js";
import { resolveSettings } from "../../training/prepare-run-input.js";
import type { SettingValues } from "../../protocol/api/sweep.js";

/** These cover everything that defaults depend on: dataset kind, size, corpus and paper settings. */
const SAMPLE_DATASETS = {
  demo: createDemoDataset,
  custom: () =>
    createCustomDataset({
      name: "own",
      train: [{ utterance: "go", form: "go" }],
      unorderedOperators: [],
    }),
  mspars: () => ({
    ...createDemoDataset(),
    ...MSPARS_CONFIG,
    unlabeled: Array<string>(100_000).fill("go"),
  }),
} satisfies Record<string, () => Dataset>;

export type SampleDatasetName = keyof typeof SAMPLE_DATASETS;

const getSampleDataset = memoize((sample: SampleDatasetName): Dataset => SAMPLE_DATASETS[sample]());

/**
 * Defaults with all pairs labeled. Undefined if `method` or `model` is unknown or unsupported there.
 */
export function getDefaultSettings(
  sample: SampleDatasetName,
  method: string,
  model: string,
): SettingValues | undefined {
  const dataset = getSampleDataset(sample);
  const request = { labeled: dataset.train.length, method, seed: 1, set: { model } };
  return catchInputError(() => resolveSettings(dataset, request));
}
