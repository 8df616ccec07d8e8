/** Unlabeled forms and test pairs must not influence a run's weights. */
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { METHOD_NAMES } from "../../training/methods/registry.js";
import { prepareRunInput } from "../../training/prepare-run-input.js";
import { Random } from "../../common/random.js";
import {
  testDataset as fullDataset,
  createSweepEntry,
  createSweep,
  trainWithSingleWorker,
} from "../helpers/local-cluster.js";

const dataset = {
  ...fullDataset,
  train: fullDataset.train.slice(0, 70),
  dev: undefined,
  test: fullDataset.test.slice(0, 4),
};
const getLabeledSubset = (request) =>
  prepareRunInput(dataset, { ...createSweepEntry(), ...request }).labeled;

function shuffleForms(isShuffled) {
  const forms = new Random("forms").toShuffled(
    dataset.train.filter(isShuffled).map(({ form }) => form),
  );
  const train = dataset.train.map((pair) =>
    isShuffled(pair) ? { ...pair, form: forms.pop() } : pair,
  );
  expect(train).not.toEqual(dataset.train);
  return { ...dataset, train };
}

async function computeWeightHashes(data, set = {}) {
  const runs = METHOD_NAMES.map((method) =>
    createSweepEntry({ method, set: { maxSteps: 20, ...set } }),
  );
  const trained = await trainWithSingleWorker(createSweep({ runs }), {
    loadDataset: async () => data,
  });
  return Object.fromEntries(trained.runs.map((run) => [run.method, run.weightsSha256]));
}

test("every method's weights depend on the labeled forms, and on no other form or test pair", async () => {
  const labeled = new Set(getLabeledSubset());
  const weights = await computeWeightHashes(dataset);
  expect(Object.keys(weights)).toHaveLength(METHOD_NAMES.length);

  expect(await computeWeightHashes(shuffleForms((pair) => !labeled.has(pair)))).toEqual(weights);
  // `probes` evaluates on the test set during training.
  const otherTest = {
    ...dataset,
    test: fullDataset.dev.slice(0, 3),
    dev: fullDataset.dev.slice(3, 5),
  };
  expect(await computeWeightHashes(otherTest, { probes: 2 })).toEqual(weights);

  const corrupted = await computeWeightHashes(shuffleForms((pair) => labeled.has(pair)));
  for (const method of METHOD_NAMES) expect(corrupted[method]).not.toBe(weights[method]);
});

test("for any seed, a subset is a prefix of every larger one, whatever the method and corpus", async () => {
  const request = fc.record({
    labeled: fc.integer({ min: 1, max: 70 }),
    method: fc.constantFrom(...METHOD_NAMES),
    set: fc.record({ unlabeled: fc.nat(70), schema: fc.boolean() }),
  });
  const property = fc.property(fc.nat(), request, request, (seed, a, b) => {
    const [subsetA, subsetB] = [getLabeledSubset({ ...a, seed }), getLabeledSubset({ ...b, seed })];
    expect(subsetA.slice(0, b.labeled)).toEqual(subsetB.slice(0, a.labeled));
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});
