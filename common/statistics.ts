import { mean, sum } from "./math.js";

/** Sample standard deviation, or undefined for fewer than 2 values. */
export function computeStandardDeviation(values: readonly number[]): number | undefined {
  if (values.length < 2) return undefined;
  const average = mean(values);
  const squaredErrors = values.map((value) => (value - average) * (value - average));
  return Math.sqrt(sum(squaredErrors) / (values.length - 1));
}

const Z_SCORE_95 = 1.96;

/** The 95% Wilson score interval of an accuracy on `count` examples, in percent. */
export function computeWilsonInterval(percent: number, count: number): [low: number, high: number] {
  const p = percent / 100;
  const z2n = (Z_SCORE_95 * Z_SCORE_95) / count; // z² / n
  const halfWidth = Math.sqrt(z2n * p * (1 - p) + (z2n * z2n) / 4);
  const getBound = (sign: number): number => (100 * (p + z2n / 2 + sign * halfWidth)) / (1 + z2n);
  return [Math.max(0, getBound(-1)), Math.min(100, getBound(1))];
}
