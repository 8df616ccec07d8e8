/** Confidence calibration: logistic regression on the uncertainty features of held-out parses. */
import { arange, subsample } from "../common/collections.js";
import {
  fitLogisticRegression,
  type GaussianPrior,
  type WeightedSample,
} from "../common/logistic-regression.js";
import {
  type Calibration,
  computeConfidence,
  DEFAULT_CALIBRATION,
  FALLBACK_MIN_CONFIDENCE,
  type ParseResult,
  UNCERTAINTY_FEATURES,
} from "../parser/confidence.js";

interface EvaluatedParse extends Pick<ParseResult, "form" | "doubts"> {
  isCorrect: boolean;
}

interface ThresholdMetrics {
  minConfidence: number;
  /** Percentage of utterances accepted. `precision` is the percentage correct among them. */
  coverage: number;
  precision?: number;
}

const CONFIDENCE_THRESHOLDS = [0, 0.25, 0.5, 0.7, 0.8, 0.9, 0.95];
const PRIORS: GaussianPrior[] = [
  { mean: DEFAULT_CALIBRATION.bias, standardDeviation: 3, lowerBound: -Infinity },
  ...DEFAULT_CALIBRATION.weights.map((mean) => ({
    mean,
    standardDeviation: mean / 2,
    lowerBound: 0,
  })),
];
/** Lower bounds of the OOV rates of an out-of-domain utterance. */
const OUT_OF_DOMAIN_FEATURES: Partial<Record<(typeof UNCERTAINTY_FEATURES)[number], number>> = {
  oovRate: 0.6,
  bigramOovRate: 0.9,
};
const OUT_OF_DOMAIN_WEIGHT = 0.1;
/** More samples do not improve the fit of so few weights. */
const MAX_PARSES = 2000;
const FOLD_COUNT = 5;
/** The fraction of correct parses that the default threshold may reject. */
const MAX_REJECTED_FRACTION = 0.03;
/** Caps the threshold, so that a parse with P(correct) > 0.5 is always accepted. */
const MAX_DEFAULT_THRESHOLD = 0.5;

/**
 * Held-out pairs are all in-domain, and enough of them would override the prior's OOV penalty. So
 * each parse also yields a low-weight negative sample with out-of-domain OOV rates.
 */
function createSamples({ doubts, isCorrect }: EvaluatedParse): WeightedSample[] {
  const outOfDomain = doubts.map((value, i) =>
    Math.max(value, OUT_OF_DOMAIN_FEATURES[UNCERTAINTY_FEATURES[i]] ?? 0),
  );
  const toFeatures = (values: number[]): number[] => [1, ...values.map((value) => -value)];
  return [
    { features: toFeatures(doubts), outcome: isCorrect, count: 1 },
    { features: toFeatures(outOfDomain), outcome: false, count: OUT_OF_DOMAIN_WEIGHT },
  ];
}

export function fitCalibration(parses: readonly EvaluatedParse[]): Calibration {
  // An empty form has zero confidence regardless of the weights.
  const samples = subsample(parses, MAX_PARSES).filter(({ form }) => form.length > 0);
  const [bias, ...weights] = fitLogisticRegression(samples.flatMap(createSamples), PRIORS);
  return { bias, weights };
}

/**
 * The default threshold: the `MAX_REJECTED_FRACTION` quantile of the correct parses' confidences.
 * It interpolates from 0, so with few of them it stays well below the lowest.
 */
export function chooseMinConfidence(
  parses: readonly EvaluatedParse[],
  calibration: Calibration,
): number {
  const confidences = parses
    .filter(({ isCorrect }) => isCorrect)
    .map((parse) => computeConfidence(parse, calibration))
    .sort((a, b) => a - b);
  if (confidences.length === 0) return FALLBACK_MIN_CONFIDENCE;
  const rank = MAX_REJECTED_FRACTION * confidences.length;
  const index = Math.floor(rank);
  const [lower, upper] = [confidences[index - 1] ?? 0, confidences[index]];
  const quantile = lower + (rank - index) * (upper - lower);
  return Math.min(MAX_DEFAULT_THRESHOLD, truncateToTwoDigits(quantile));
}

/** Rounds toward zero, to two significant digits. */
function truncateToTwoDigits(value: number): number {
  return Number(value.toExponential().replace(/(?<=\.\d)\d+/, ""));
}

/** Cross-validated: each confidence comes from a calibration fitted on the other folds. */
export function computePrecisionCoverage(parses: readonly EvaluatedParse[]): ThresholdMetrics[] {
  const calibrations = arange(FOLD_COUNT).map((fold) =>
    fitCalibration(parses.filter((_, i) => i % FOLD_COUNT !== fold)),
  );
  const confidences = parses.map((parse, i) =>
    computeConfidence(parse, calibrations[i % FOLD_COUNT]),
  );
  return CONFIDENCE_THRESHOLDS.map((minConfidence) => {
    const accepted = parses.filter(
      ({ form }, i) => form.length > 0 && confidences[i] >= minConfidence,
    );
    const correctCount = accepted.filter(({ isCorrect }) => isCorrect).length;
    return {
      minConfidence,
      coverage: (100 * accepted.length) / parses.length,
      precision: accepted.length > 0 ? (100 * correctCount) / accepted.length : undefined,
    };
  });
}
