/** SETNet's algorithm 1: one unlabeled epoch after every `frequency` labeled epochs. */
import { sampleBatches } from "../batching.js";
import { exp, log, sum } from "../../common/math.js";
import type { EncodedExample } from "../../parser/models/network.js";
import type { MethodContext, EpochPlan, Objective } from "../recipe.js";
import type { Settings } from "../settings.js";
import { getSeq2seqDefaults, type Seq2seqSetup, type Seq2seqSettings } from "./seq2seq-setup.js";

/** Ensures enough updates on a few dozen pairs. */
const MIN_STEPS_PER_EPOCH = 6;

export type AlternationSettings = Seq2seqSettings & Pick<Settings, "frequency" | "unlabeledBatch">;

export function getAlternationDefaults(context: MethodContext): AlternationSettings {
  // For a large corpus, a batch spans two shards, so that workers can split a step.
  const unlabeledBatch = context.unlabeledCount > 2000 ? 128 : 32;
  return { ...getSeq2seqDefaults(context), frequency: 2, unlabeledBatch };
}

/** Plans one unlabeled epoch. `progress` is the completed fraction of the run. */
export type UnlabeledEpochFactory = (rate: number, progress: number) => EpochPlan;

/** The Gaussian ramp of ω: up over the first half of the run, down over its last fifth. */
export function computeRampWeight(progress: number): number {
  const early = Math.max(0, 1 - 2 * progress);
  const late = Math.max(0, 5 * progress - 4);
  return exp(-5 * early * early - 12.5 * late * late);
}

/**
 * With `warmup`, the inverse square root schedule of Vaswani et al. (2017). Otherwise Dong and
 * Lapata's decay of 0.98 per epoch from epoch 5 of 90. Both are rescaled to the run's length.
 */
export function getLearningRate({ rate, warmup }: Seq2seqSettings, progress: number): number {
  if (warmup > 0) return rate * Math.min(progress / warmup, Math.sqrt(warmup / progress));
  return rate * exp(log(0.98) * Math.max(0, 90 * progress - 5));
}

/** Unlabeled epochs on fixed targets, with the learning rate scaled by `auxiliaryWeight`. */
export function createAuxiliaryEpochs(
  setup: Seq2seqSetup,
  objective: Pick<Objective, "name" | "parameterGroups" | "loss">,
  examples: EncodedExample[],
  settings: Pick<Settings, "unlabeledBatch" | "auxiliaryWeight">,
): UnlabeledEpochFactory {
  const source = setup.createBatchSource(examples, settings.unlabeledBatch);
  const fullObjective = { ...setup.supervisedObjective, ...objective, ...source, unlabeled: true };
  const steps = Math.ceil(examples.length / settings.unlabeledBatch);
  return (rate) => ({
    objective: fullObjective,
    steps,
    getStepUpdate: () => ({ rate: rate * settings.auxiliaryWeight }),
  });
}

/** Unlabeled epochs on fresh pseudo-labels, weighted by ω. */
export function createPseudoLabelEpochs(
  setup: Seq2seqSetup,
  objective: Pick<Objective, "name" | "parameterGroups"> & Partial<Objective>,
  settings: Pick<Settings, "unlabeledBatch" | "teacherWeight"> & Partial<Settings>,
): UnlabeledEpochFactory {
  const batchSize = settings.unlabeledBatch;
  const fullObjective: Objective = {
    ...setup.supervisedObjective,
    ...objective,
    unlabeled: true,
    batchSize: Math.min(batchSize, setup.corpus.length),
    sampleBatches: (count, random, labels) =>
      sampleBatches(setup.createPseudoLabeledExamples(labels), batchSize, count, random),
  };
  return (rate, progress) => {
    // Adaptive optimizers are nearly invariant to loss scale, so ω scales the learning rate.
    const weight = settings.teacherWeight * computeRampWeight(progress);
    return {
      objective: fullObjective,
      steps: Math.ceil(setup.corpus.length / batchSize),
      pseudoLabels: "new",
      getStepUpdate: () => ({ rate: rate * weight, weight, emaDecay: settings.emaDecay }),
    };
  };
}

interface AlternationConfig {
  frequency: number;
  /** Used round-robin. An undefined entry skips its unlabeled epoch. */
  factories: (UnlabeledEpochFactory | undefined)[];
  emaDecay?: number;
}

/** Returns the number of labeled epochs and their mean step count. */
function countLabeledEpochs(setup: Seq2seqSetup): { count: number; steps: number } {
  const { settings, labeledExamples, batchSize } = setup;
  const stepsPerPass = Math.max(MIN_STEPS_PER_EPOCH, Math.ceil(labeledExamples.length / batchSize));
  if (settings.steps === 0) return { count: settings.epochs, steps: stepsPerPass };
  const count = Math.ceil(settings.steps / stepsPerPass);
  return { count, steps: settings.steps / count };
}

/** Plans `epochs` labeled epochs with unlabeled ones between them. The last epoch is labeled. */
export function interleaveEpochs(
  setup: Seq2seqSetup,
  epochs: number,
  alternation?: AlternationConfig,
): EpochPlan[] {
  const meanSteps = countLabeledEpochs(setup).steps;
  const plans: EpochPlan[] = [];
  for (let epoch = 1; epoch <= epochs; epoch++) {
    const steps = Math.round(epoch * meanSteps) - Math.round((epoch - 1) * meanSteps);
    const getRateAfter = (stepCount: number): number =>
      getLearningRate(setup.settings, (epoch - 1 + stepCount / steps) / epochs);
    plans.push({
      objective: setup.supervisedObjective,
      steps,
      getStepUpdate: (step) => ({ rate: getRateAfter(step + 1), emaDecay: alternation?.emaDecay }),
    });
    if (!alternation || epoch % alternation.frequency !== 0 || epoch === epochs) continue;
    const { factories, frequency } = alternation;
    const createEpoch = factories[(epoch / frequency - 1) % factories.length];
    if (createEpoch) plans.push(createEpoch(getRateAfter(steps), epoch / epochs));
  }
  return plans;
}

/**
 * Shortens the schedule to about `maxSteps`: first to fewer epochs (at least `minEpochs`, which
 * keeps every objective), then to fewer steps per epoch.
 */
export function limitToMaxSteps(
  setup: Seq2seqSetup,
  minEpochs: number,
  schedule: (epochs: number) => EpochPlan[],
): EpochPlan[] {
  const { maxSteps } = setup.settings;
  const epochs = countLabeledEpochs(setup).count;
  const getOvershoot = (plans: EpochPlan[]): number =>
    sum(plans.map((plan) => plan.steps)) / maxSteps;
  const fullSchedule = schedule(epochs);
  if (maxSteps === 0 || getOvershoot(fullSchedule) <= 1) return fullSchedule;
  const scaledEpochs = Math.ceil(epochs / getOvershoot(fullSchedule));
  const shortened = schedule(Math.min(epochs, Math.max(minEpochs, scaledEpochs)));
  const ratio = Math.max(1, getOvershoot(shortened));
  return shortened.map((plan) => ({
    ...plan,
    steps: Math.min(plan.steps, Math.max(1, Math.round(plan.steps / ratio))),
  }));
}

export function planAlternatingEpochs(
  setup: Seq2seqSetup,
  { frequency, emaDecay }: Omit<AlternationConfig, "factories">,
  factories: AlternationConfig["factories"],
): EpochPlan[] {
  const minEpochs = frequency * factories.length + 1;
  return limitToMaxSteps(setup, minEpochs, (epochs) =>
    interleaveEpochs(setup, epochs, { frequency, emaDecay, factories }),
  );
}
