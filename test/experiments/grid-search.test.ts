import * as fc from "fast-check";
import { existsSync, rmSync } from "node:fs";
import { join as joinPath } from "node:path";
import { expect, test } from "vitest";
import { createFolds, selectEvalSplit } from "../../experiments/cross-validation/folds.js";
import { readResults } from "../../storage/results-file.js";
import { InputError } from "../../common/errors.js";
import { prepareRunInput } from "../../training/prepare-run-input.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";
import {
  startTestCoordinator,
  testDataset,
  startTestWorker,
  createSweepEntry,
  createSweep,
  trainWithSingleWorker,
} from "../helpers/local-cluster.js";

const SHORT = { maxSteps: 20 };
const among = { rate: [0.00001, 0.05] };
const ON_FOLDS = { among, on: "folds", folds: 2 };
const createGridSearchSweep = (choose, more = {}) =>
  createSweep({ runs: [createSweepEntry({ method: "supervised", set: SHORT, choose, ...more })] });

test("folds partition the labeled subset, and each is excluded from its own trial", async () => {
  const cases = fc.tuple(
    fc.nat(),
    fc.integer({ min: 6, max: 200 }),
    fc.integer({ min: 2, max: 6 }),
  );
  const property = fc.property(cases, ([seed, labeled, count]) => {
    const request = { labeled, method: "supervised", seed, set: {} };
    const subset = prepareRunInput(testDataset, request).labeled;
    const folds = createFolds({ dataset: testDataset, request }, count);
    expect(folds.flatMap((fold) => fold.dataset.test)).toEqual(subset);
    for (const fold of folds) {
      const isKept = (pair) => !fold.dataset.test.includes(pair);
      expect(prepareRunInput(fold.dataset, fold.request).labeled).toEqual(subset.filter(isKept));
      expect(fold.dataset.train.filter(isKept)).toHaveLength(fold.dataset.train.length);
      expect(fold.dataset.train.length + fold.dataset.test.length).toBe(testDataset.train.length);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 20 });
});

test("held-out pairs are a fifth of the training pairs, and are excluded from training", () => {
  const { train, test } = selectEvalSplit(testDataset, "held-out");
  expect([train.length, test.length]).toEqual([160, 40]);
  expect(new Set([...train, ...test]).size).toBe(200);
  expect([...train, ...test].every((pair) => testDataset.train.includes(pair))).toBe(true);
});

test.each([ON_FOLDS, { among, on: "dev" }])(
  "a grid search on $on does not depend on the test set",
  async (choose) => {
    const outcomes = [];
    for (const test of [testDataset.test, testDataset.dev.slice(0, 3)]) {
      const loadDataset = async () => ({ ...testDataset, test });
      const { runs, directory } = await trainWithSingleWorker(createGridSearchSweep(choose), {
        loadDataset,
      });
      const { trials } = await readResults(directory);
      expect([runs.length, trials.length]).toEqual([1, choose.on === "dev" ? 2 : 4]);
      const [{ choice, weightsSha256 }] = runs;
      outcomes.push({ choice, weightsSha256 });
    }
    // `choice` includes the trials' ids, which hash all of their data.
    expect(outcomes[1]).toEqual(outcomes[0]);
  },
);

test("the better candidate wins, and its run is the plain run with those settings", async () => {
  const set = { maxSteps: 150, batch: 10 };
  const plain = createSweepEntry({ method: "supervised", set: { ...set, rate: 0.05 } });
  const [chosen] = createGridSearchSweep({ among, on: "dev" }, { set }).runs;
  const easy = {
    ...testDataset,
    train: testDataset.train.slice(0, 30),
    dev: testDataset.train.slice(0, 30),
  };
  const { runs, directory } = await trainWithSingleWorker(createSweep({ runs: [plain, chosen] }), {
    loadDataset: async () => easy,
  });
  const { choice } = runs.find((run) => run.choice);
  expect(choice.chosen).toEqual({ rate: 0.05 });
  expect(choice.scores[1].tree).toBeGreaterThan(choice.scores[0].tree);
  expect(runs.map((run) => run.weightsSha256)).toEqual(Array(2).fill(runs[0].weightsSha256));
  const { trials } = await readResults(directory);
  expect(trials.map(({ model }) => existsSync(joinPath(directory, model)))).toEqual([false, false]);
});

test("a stopped grid search resumes to the same result, and repeats no trial", async () => {
  const directory = createTemporaryDirectory();
  const first = await startTestCoordinator({ directory });
  const queued = await first.submitSweep(createGridSearchSweep(ON_FOLDS), { isMainSweep: true });
  expect(queued).toMatchObject({ runs: 5, finishedRuns: 0 });
  // Stops at the first stored trial, so that the final run is unfinished regardless of timing.
  const stopping = new AbortController();
  const yieldToEventLoop = async () =>
    void (first.getResults("test").trials.length > 0 && stopping.abort());
  const worker = await startTestWorker(first, { yieldToEventLoop, signal: stopping.signal });
  await worker.ended;
  await first.close();
  const stopped = await readResults(directory);
  expect(stopped.runs).toEqual([]);
  expect(stopped.trials.length).toBeGreaterThan(0);

  const [resumed] = (await trainWithSingleWorker(createGridSearchSweep(ON_FOLDS), { directory }))
    .runs;
  const [{ id, choice, weightsSha256 }] = (
    await trainWithSingleWorker(createGridSearchSweep(ON_FOLDS))
  ).runs;
  expect(resumed).toMatchObject({ id, choice, weightsSha256 });
  expect((await readResults(directory)).trials).toEqual(expect.arrayContaining(stopped.trials));

  rmSync(joinPath(directory, "results.json"));
  const idle = await startTestCoordinator({ directory });
  const status = await idle.submitSweep(createGridSearchSweep(ON_FOLDS), { isMainSweep: true });
  expect(status).toMatchObject({ state: "done", runs: 5, finishedRuns: 5 });
});

test("a method that reads none of the candidates' settings has no trials", async () => {
  const sweep = createGridSearchSweep({ among: { emaDecay: [0.5, 0.9] }, on: "dev" });
  expect(await (await startTestCoordinator()).submitSweep(sweep)).toMatchObject({ runs: 1 });
});

test("a cancelled grid search starts no final run", async () => {
  const coordinator = await startTestCoordinator();
  await coordinator.submitSweep(createGridSearchSweep(ON_FOLDS));
  await coordinator.cancelSweeps();
  expect(await coordinator.waitForSweep("test")).toMatchObject({ state: "cancelled", runs: 4 });
});

test.each([
  [/no development set/, createGridSearchSweep({ among, on: "dev" })],
  [/no development set/, createSweep({ scoreOn: "dev" })],
  [
    /cannot be scored on the development set that it chooses on/,
    { ...createGridSearchSweep({ among, on: "dev" }), scoreOn: "dev" },
  ],
  [
    /3 labeled pairs are too few for 4 folds/,
    createGridSearchSweep({ ...ON_FOLDS, folds: 4 }, { labeled: 3 }),
  ],
  [/rate is both set and chosen/, createGridSearchSweep(ON_FOLDS, { set: { rate: 0.1 } })],
  [/no setting "rat"/, createGridSearchSweep({ ...ON_FOLDS, among: { rat: [1, 2] } })],
  [
    /160 to label, not 161/,
    createSweep({ scoreOn: "held-out", runs: [createSweepEntry({ labeled: 161 })] }),
  ],
])("an invalid sweep is rejected with %s", async (message, sweep) => {
  const coordinator = await startTestCoordinator({
    loadDataset: async () => ({ ...testDataset, dev: undefined }),
  });
  const error = await coordinator.submitSweep(sweep).catch((error) => error);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toMatch(message);
});
