/** Run results with known accuracies, written by the coordinator's SweepStore. */
import { SweepStore } from "../../coordinator/sweeps/sweep-store.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";

const PAIR_COUNT = 20;
export const DEFAULT_SETTINGS = { unlabeled: 500, emaDecay: 0.9, lexicon: true };
let nextRunId = 0;

/** `correctCount` of the 20 test pairs are correct, so the accuracy is 5 * correctCount %. */
export function createRunFixture(method, correctCount, { set = {}, ...overrides } = {}) {
  const accuracy = { exact: 0, tree: (100 * correctCount) / PAIR_COUNT };
  const accuracyUnseen = { exact: 0, tree: correctCount, examples: 15 };
  const changed = Object.entries(set).filter(([name, value]) => value !== DEFAULT_SETTINGS[name]);
  const result = {
    ...{ id: `run${nextRunId++}`, sweep: "study", dataset: "jobs", labeled: 50, method, seed: 1 },
    ...{ set, settings: { ...DEFAULT_SETTINGS, ...set }, changed: Object.fromEntries(changed) },
    ...{ dataHash: "data", wordVectors: 0, scoredOn: "test", trial: false, reproducible: false },
    ...{ accuracy, accuracyUnseen, entityErrorRate: 0 },
    ...{ steps: 100, aggregatedSteps: 0, shardedLabels: 0, teacherVersions: 0, retriedTasks: 0 },
    ...{ numericClasses: [], seconds: 1, workerSeconds: 2, curve: [], ...overrides },
  };
  const predictions = Array.from({ length: PAIR_COUNT }, (_, i) => ({
    ...{ utterance: "", gold: "", predicted: "", exact: false, unseen: true },
    tree: i < correctCount,
  }));
  const weights = { name: "w", shape: [1, 1], values: Float32Array.of(correctCount) };
  const model = { description: {}, tensors: [weights] };
  return { result, model, predictions, history: { epochs: [], teachers: [] } };
}

export async function writeRunFixtures(runs, directory = createTemporaryDirectory()) {
  const store = await SweepStore.open(directory);
  for (const run of runs) await store.saveRun(run.result.id, run);
  return directory;
}
