import { hash } from "node:crypto";
import { expect, onTestFinished, test, vi } from "vitest";
import { PREPROCESS_OPERATIONS } from "../../experiments/preprocessing/operations.js";
import { runPreprocessing } from "../../experiments/preprocessing/preprocess-client.js";
import { createRunPlan } from "../../training/create-run-plan.js";
import { InputError } from "../../common/errors.js";
import { METHOD_NAMES, getMethod } from "../../training/methods/registry.js";
import { prepareRunInput } from "../../training/prepare-run-input.js";
import { restoreRecipe } from "../../training/recipe-snapshot.js";
import {
  startTestCoordinator,
  testDataset,
  createSweepEntry,
  createSweep,
} from "../helpers/local-cluster.js";

const { signal } = new AbortController();
const prepareInThread = (entry = {}, abortSignal = signal) =>
  runPreprocessing("prepareDefinition", [testDataset, createSweepEntry(entry)], abortSignal);

test("the thread returns what the same functions return here, and throws their InputError", async () => {
  const args = [testDataset, createSweepEntry(), ["id input"]];
  const summary = await runPreprocessing("summarizePlan", args, signal);
  expect(summary).toEqual(PREPROCESS_OPERATIONS.summarizePlan(...args));
  expect((await prepareInThread()).input).toEqual(prepareRunInput(testDataset, createSweepEntry()));
  await expect(prepareInThread({ labeled: 9999 })).rejects.toThrow(InputError);
});

test("an unexpected error rejects only its own call", async () => {
  const failing = runPreprocessing("hashDataset", [{ ...testDataset, vectors: 1 }]);
  const next = prepareInThread();
  await expect(failing).rejects.toThrow(TypeError);
  expect(await next).toMatchObject({ input: { seed: 1 } });
});

test("a small dataset is prepared in the thread too", async () => {
  // The structured clone proves it: on this thread, the input would share the dataset's arrays.
  const localInput = prepareRunInput(testDataset, createSweepEntry());
  expect(localInput.unorderedOperators).toBe(testDataset.unorderedOperators);
  const { input } = await prepareInThread();
  expect(input.unorderedOperators).not.toBe(testDataset.unorderedOperators);
});

test.each(METHOD_NAMES)("a %s run is restored without building its recipe here", async (method) => {
  const vectors = new Map(testDataset.train[0].utterance.map((word) => [word, Array(8).fill(0.5)]));
  const dataset = { ...testDataset, vectors };
  const request = createSweepEntry({ method, set: { maxSteps: 40 } });
  const { input, snapshot } = await runPreprocessing("prepareDefinition", [dataset, request]);
  const expected = createRunPlan(input);
  const buildSpy = vi.spyOn(getMethod(method), "createRecipe");
  onTestFinished(() => buildSpy.mockRestore());

  const describeRun = (run) => ({
    modelConfig: run.recipe.modelConfig,
    epochs: run.epochs.map((epoch) => ({ ...epoch, plan: undefined })),
    updates: Array.from({ length: run.totalSteps }, (_, step) => run.getStepUpdate(step)),
    labelBatchSizes: run.labelBatchSizes,
    stateHash: hash("sha256", run.createInitialState()),
  });
  const restored = createRunPlan(input, restoreRecipe(input, snapshot));
  expect(describeRun(restored)).toEqual(describeRun(expected));
  expect(buildSpy).not.toHaveBeenCalled();
  expect(restored.getBatch(0)).toEqual(expected.getBatch(0));
  expect(buildSpy).toHaveBeenCalledOnce();
});

test("an abort rejects the running and the queued preparation, and later ones succeed", async () => {
  const controller = new AbortController();
  const preparations = [1, 2].map((seed) => prepareInThread({ seed }, controller.signal));
  const later = prepareInThread({ seed: 3 });
  const reason = new Error("aborted by the test");
  // After the first has been posted to the thread, and before its reply can be received.
  await Promise.resolve();
  controller.abort(reason);
  for (const preparation of preparations) await expect(preparation).rejects.toBe(reason);
  expect(await later).toMatchObject({ input: { seed: 3 } });
});

test("an abort ends a start that is planning a stored sweep, which the next start resumes", async () => {
  const first = await startTestCoordinator();
  await first.submitSweep(createSweep());
  await first.close();

  const controller = new AbortController();
  const loadDataset = async () => (controller.abort(), testDataset);
  const second = await startTestCoordinator({
    directory: first.directory,
    loadDataset,
    signal: controller.signal,
  });
  expect(second.getStatus()).toMatchObject({ sweeps: [{ name: "test" }], runs: [] });
  expect(second.logLines).toEqual([]);
  await second.close();

  const third = await startTestCoordinator({ directory: first.directory });
  expect(third.getStatus().sweeps).toMatchObject([{ name: "test", state: "running" }]);
});
