/**
 * A workload is plain JSON: a run's `input`, its `warmUpSteps`, the utterances to decode (`test`)
 * with their `golds`, and optionally a `stateFile` of weights that replaces training.
 */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { writeModel } from "#dist/storage/model-store.js";
import { loadSweepFromSource } from "#dist/experiments/sweep-file/load-sweep.js";
import { selectEngine } from "#dist/kernels/node/select-engine.js";
import { createRunPlan } from "#dist/training/create-run-plan.js";
import { createLanguage } from "#dist/parser/notation/language.js";
import { clamp } from "#dist/common/math.js";
import { computeAccuracy } from "#dist/parser/metrics/accuracy.js";
import { prepareRunInput } from "#dist/training/prepare-run-input.js";
import { trainAllEpochs } from "../train-in-process.js";
import { createSyntheticDataset } from "./synthetic-data.js";

/** Approximate FLOPs of the timed steps of one case. */
const TIMED_FLOPS = { cpu: 1e11, gpu: 3e12 };

export function createRunWorkload(dataset, request) {
  const input = prepareRunInput(dataset, { method: "supervised", seed: 1, set: {}, ...request });
  const test = dataset.test.map(({ utterance }) => utterance);
  return { input, warmUpSteps: 0, test, golds: dataset.test.map(({ form }) => form) };
}

/** Returns a function that computes the tree accuracy of space-separated forms. */
export function createScorer({ input, golds }) {
  const tokenizeForms = (forms) => forms.map((form) => form.split(" "));
  return (forms) => computeAccuracy(tokenizeForms(forms), golds, createLanguage(input)).tree;
}

function createSyntheticInput(shape, set) {
  const dataset = createSyntheticDataset(shape);
  const { input } = createRunWorkload(dataset, {
    labeled: shape.pairs,
    set: { ...set, average: 1 },
  });
  return { ...input, schema: dataset.allTokens.toSorted() };
}

export function createStepWorkload(shape, set, onGpu) {
  const input = createSyntheticInput({ pairs: Math.max(600, 4 * set.batch), ...shape }, set);
  const flops = TIMED_FLOPS[onGpu ? "gpu" : "cpu"];
  const timedSteps = clamp(Math.round(flops / createRunPlan(input).epochs[0].stepFlops), 1, 200);
  const warmUpSteps = Math.ceil(timedSteps / 3);
  input.settings.steps = warmUpSteps + timedSteps;
  return { input, warmUpSteps, test: [] };
}

/** Initial weights never emit the end token, so beam search runs to the maximum length. */
export async function createUntrainedWorkload(shape, set, count, directory) {
  const input = createSyntheticInput(shape, set);
  const stateFile = join(directory, "untrained.state");
  const plan = createRunPlan(input);
  await writeFile(stateFile, plan.createInitialState().subarray(0, plan.layout.weightCount));
  return { input, stateFile, test: input.labeled.slice(0, count).map((pair) => pair.utterance) };
}

/** Trains in this process, so that all back ends decode with the same weights. */
export async function createTrainedWorkload(dataset, request, directory) {
  const { input } = createRunWorkload(dataset, request);
  const plan = createRunPlan(input);
  const { engine } = await selectEngine("auto", { gpu: "none" });
  const trainer = plan.createTrainer(engine);
  await trainAllEpochs(plan, trainer);
  const state = await trainer.readState();
  const model = join(directory, input.settings.model);
  await writeModel(model, plan.exportModel(state));
  await writeFile(`${model}.state`, state.subarray(0, plan.layout.weightCount));
  return { input, model, stateFile: `${model}.state`, test: [] };
}

/** The paper's 13 settings. */
export async function createSweepWorkloads(getDataset, set) {
  const { runs } = await loadSweepFromSource("paper", {});
  return Promise.all(
    runs.map(async (run) => createRunWorkload(await getDataset(run.dataset), { ...run, set })),
  );
}
