/** Logistic regression with a Gaussian prior and a lower bound on each weight. */
import { clamp, sigmoid, sum } from "./math.js";

export interface WeightedSample {
  features: readonly number[];
  outcome: boolean;
  /** The sample weight. */
  count: number;
}

export interface GaussianPrior {
  mean: number;
  standardDeviation: number;
  lowerBound: number;
}

const MAX_ITERATIONS = 500;
const CONVERGENCE_TOLERANCE = 1e-5;

/** MAP estimate by coordinate descent with Newton steps. The loss is convex. */
export function fitLogisticRegression(
  samples: readonly WeightedSample[],
  priors: readonly GaussianPrior[],
): number[] {
  const weights = priors.map(({ mean }) => mean);
  const logOdds = samples.map(({ features }) => sum(features.map((x, j) => x * weights[j])));
  for (let iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
    let maxStep = 0;
    priors.forEach(({ mean, standardDeviation, lowerBound }, j) => {
      let curvature = 1 / (standardDeviation * standardDeviation);
      let gradient = (weights[j] - mean) * curvature;
      samples.forEach(({ features, outcome, count }, i) => {
        if (features[j] === 0) return;
        const probability = sigmoid(logOdds[i]);
        gradient += count * (probability - Number(outcome)) * features[j];
        curvature += count * probability * (1 - probability) * features[j] * features[j];
      });
      // Clip the step: far from the optimum the curvature vanishes, and Newton's method diverges.
      const limit = 1 / (1 + iteration / 20);
      const step = Math.max(lowerBound - weights[j], clamp(-gradient / curvature, -limit, limit));
      weights[j] += step;
      samples.forEach(({ features }, i) => (logOdds[i] += step * features[j]));
      maxStep = Math.max(maxStep, Math.abs(step));
    });
    if (!(maxStep > CONVERGENCE_TOLERANCE)) break;
  }
  return weights;
}
