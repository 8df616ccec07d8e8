/** Adds confidence calibration and a cross-validated accuracy to a finished run on custom data. */
import type { ModelConfig } from "../../parser/model-config.js";
import { mean, sum } from "../../common/math.js";
import type { Accuracy } from "../../parser/metrics/accuracy.js";
import {
  fitCalibration,
  chooseMinConfidence,
  computePrecisionCoverage,
} from "../../training/calibration.js";
import { computeWilsonInterval } from "../../common/statistics.js";
import type { RunResult } from "../../protocol/api/results.js";
import type { RunSpec } from "../../experiments/run-spec.js";
import {
  readPredictions,
  type RunArtifacts,
  type Prediction,
} from "../../storage/run-artifacts.js";
import type { SweepStore } from "./sweep-store.js";

interface TrialOutput {
  result: RunResult;
  predictions: Prediction[];
}

/** Requires the run's trials to have ended. */
export async function calibrateRun(
  artifacts: RunArtifacts,
  { dataset, trials: trialSpecs = [] }: RunSpec,
  store: SweepStore,
): Promise<RunArtifacts> {
  const trials = await Promise.all(trialSpecs.map((trial) => readTrialOutput(trial, store)));
  const heldOut = dataset.dev
    ? artifacts.devPredictions
    : trials.flatMap((trial) => trial.predictions);
  if (!dataset.notation || heldOut.length === 0) return artifacts;

  const parses = heldOut.map(({ predicted, doubts = [], tree }) => ({
    form: predicted ? [predicted] : [],
    doubts,
    isCorrect: tree,
  }));
  const calibration = fitCalibration(parses);
  const minConfidence = chooseMinConfidence(parses, calibration);
  const description = {
    ...(artifacts.model.description as ModelConfig),
    calibration,
    minConfidence,
  };
  const confidence = {
    on: dataset.dev ? ("dev" as const) : ("held-out" as const),
    examples: parses.length,
    minConfidence,
    cutoffs: computePrecisionCoverage(parses),
  };
  const isEstimated = dataset.test.length === 0;
  return {
    ...artifacts,
    model: { ...artifacts.model, description },
    result: { ...artifacts.result, confidence, ...(isEstimated && estimateAccuracy(trials)) },
    predictions: isEstimated ? heldOut : artifacts.predictions,
  };
}

async function readTrialOutput(
  { id, title, name }: RunSpec,
  store: SweepStore,
): Promise<TrialOutput> {
  const result = store.getResult(id);
  if (!result) throw new Error(`it needs the run ${title}, which failed`);
  const predictions = await readPredictions(store.directory, result);
  if (!predictions)
    throw new Error(
      `the predictions of ${name} are missing. Run the same command to recompute them`,
    );
  return { result, predictions };
}

function estimateAccuracy(
  trials: TrialOutput[],
): Pick<RunResult, "accuracy" | "entityErrorRate" | "estimate"> {
  const heldOut = trials.flatMap(({ predictions }) => predictions);
  const computePercent = (metric: keyof Accuracy): number =>
    100 * mean(heldOut.map((prediction) => Number(prediction[metric])));
  const errors = trials.map(
    ({ result, predictions }) => result.entityErrorRate * predictions.length,
  );
  // Duplicate utterances are not independent samples.
  const distinctCount = new Set(heldOut.map(({ utterance }) => utterance)).size;
  return {
    accuracy: { exact: computePercent("exact"), tree: computePercent("tree") },
    entityErrorRate: sum(errors) / heldOut.length,
    estimate: {
      examples: heldOut.length,
      treeInterval: computeWilsonInterval(computePercent("tree"), distinctCount),
      trials: trials.map(({ result }) => result.id),
    },
  };
}
