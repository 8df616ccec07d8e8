import { createDemoDataset } from "../../datasets/benchmarks/demo/dataset.js";
import { RecipeRunPlan } from "../../training/create-run-plan.js";
import { prepareRunInput } from "../../training/prepare-run-input.js";
import { reproducibleEngine } from "../kernels/cpu-engines.js";

const demoDataset = createDemoDataset();
export const smallDemoDataset = { ...demoDataset, train: demoDataset.train.slice(0, 90) };

const TINY_SETTINGS = {
  hidden: 14,
  embedding: 9,
  heads: 3,
  batch: 7,
  unlabeledBatch: 11,
  beam: 3,
  maxSteps: 40,
};

export function createTinyRunPlan(method, set = {}, dataset = smallDemoDataset, labeled = 25) {
  const request = { labeled, method, seed: 3, set: { ...TINY_SETTINGS, ...set } };
  return new RecipeRunPlan(prepareRunInput(dataset, request));
}

async function pseudoLabelCorpus(run, trainer, version) {
  const labels = [];
  for (const batch of run.labelBatchSizes.keys())
    labels.push(...(await trainer.generatePseudoLabels(version, batch)));
  return { version, labels };
}

/** Trains in-process up to step `end`. Also returns the pseudo-labels that this step needs. */
export async function trainUntilStep(run, end = run.totalSteps, engine = reproducibleEngine) {
  const trainer = run.createTrainer(engine);
  trainer.writeState(run.createInitialState());
  let labels;
  for (const { steps, refreshesPseudoLabels, teacherVersion } of run.epochs) {
    if (steps.start > end) break;
    if (refreshesPseudoLabels) labels = await pseudoLabelCorpus(run, trainer, teacherVersion);
    for (let step = steps.start; step < Math.min(end, steps.end); step++)
      trainer.trainStep(step, labels);
  }
  return { trainer, labels };
}

/** Assigns labeled forms as pseudo-labels, since a barely trained teacher yields empty ones. */
export function createFakePseudoLabels(run, version) {
  const forms = run.getBatch(0).map(({ target }) => [...target]);
  const labels = run.corpus.batches
    .flat()
    .map((_, i) => ({ tokens: forms[i % forms.length], confidence: 1 }));
  return { version, labels };
}
