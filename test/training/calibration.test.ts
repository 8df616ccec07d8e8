import * as fc from "fast-check";
import { expect, test } from "vitest";
import { mean } from "../../common/math.js";
import { Random } from "../../common/random.js";
import { computeWilsonInterval } from "../../common/statistics.js";
import {
  computeConfidence,
  DEFAULT_CALIBRATION,
  FALLBACK_MIN_CONFIDENCE,
  UNCERTAINTY_FEATURES,
} from "../../parser/confidence.js";
import {
  chooseMinConfidence,
  computePrecisionCoverage,
  fitCalibration,
} from "../../training/calibration.js";

const createParse = (doubts) => ({
  form: ["f"],
  doubts: UNCERTAINTY_FEATURES.map((name) => doubts[name] ?? 0),
});

function sampleParses(count, getAccuracy) {
  const random = new Random(count);
  return Array.from({ length: count }, () => {
    const doubts = {
      negativeLogPosterior: 2 * random.nextFloat(),
      meanTokenNll: random.nextFloat(),
    };
    return { ...createParse(doubts), isCorrect: random.nextBernoulli(getAccuracy(doubts)) };
  });
}

test("confidence approximates P(correct), and thresholds trade coverage for precision", () => {
  const getAccuracy = ({ negativeLogPosterior }) =>
    1 / (1 + Math.exp(2 * negativeLogPosterior - 2));
  const parses = sampleParses(600, getAccuracy);
  const calibration = fitCalibration(parses);
  const errors = [0, 0.5, 1, 1.5, 2].map((negativeLogPosterior) =>
    Math.abs(
      computeConfidence(createParse({ negativeLogPosterior, meanTokenNll: 0.5 }), calibration) -
        getAccuracy({ negativeLogPosterior }),
    ),
  );
  expect(mean(errors)).toBeLessThan(0.05);
  const thresholds = computePrecisionCoverage(parses);
  const strict = thresholds.find(({ minConfidence }) => minConfidence === 0.7);
  expect(thresholds[0].coverage).toBe(100);
  expect(strict.coverage).toBeLessThan(50);
  expect(strict.precision).toBeGreaterThan(70);
});

test("no uncertainty feature gets a negative weight", () => {
  const { weights } = fitCalibration(sampleParses(600, ({ meanTokenNll }) => meanTokenNll));
  expect(Math.min(...weights)).toBe(0);
});

test.each([20, 2000])("after %i correct parses, out-of-domain confidence stays low", (count) => {
  const calibration = fitCalibration(sampleParses(count, () => 1));
  const getConfidence = (doubts) =>
    computeConfidence(createParse({ negativeLogPosterior: 0.5, ...doubts }), calibration);
  expect(getConfidence({})).toBeGreaterThan(0.9);
  expect(getConfidence({ oovRate: 0.8, bigramOovRate: 1, taggingNll: 1 })).toBeLessThan(0.4);
});

test("with only empty forms, the calibration is the default", () => {
  expect(fitCalibration([{ ...createParse({}), form: [], isCorrect: false }])).toEqual(
    DEFAULT_CALIBRATION,
  );
});

test("the default threshold rejects at most 3% of the correct parses", async () => {
  const parseArbitrary = fc
    .tuple(fc.double({ min: 0, max: 30, noNaN: true }), fc.boolean())
    .map(([negativeLogPosterior, isCorrect]) => ({
      ...createParse({ negativeLogPosterior }),
      isCorrect,
    }));
  await fc.assert(
    fc.property(fc.array(parseArbitrary, { maxLength: 300, size: "max" }), (parses) => {
      const threshold = chooseMinConfidence(parses, DEFAULT_CALIBRATION);
      const correct = parses.filter(({ isCorrect }) => isCorrect);
      const rejected = correct.filter(
        (parse) => computeConfidence(parse, DEFAULT_CALIBRATION) < threshold,
      );
      expect(threshold).toBeGreaterThan(0);
      expect(rejected.length).toBeLessThanOrEqual(0.03 * correct.length);
    }),
    { seed: 1 },
  );
});

test("the default threshold rejects about 3% of new correct parses", () => {
  const getAccuracy = ({ negativeLogPosterior }) =>
    1 / (1 + Math.exp(3 * negativeLogPosterior - 2));
  const heldOut = sampleParses(1000, getAccuracy);
  const calibration = fitCalibration(heldOut);
  const threshold = chooseMinConfidence(heldOut, calibration);
  const isRejected = sampleParses(5000, getAccuracy)
    .filter(({ isCorrect }) => isCorrect)
    .map((parse) => Number(computeConfidence(parse, calibration) < threshold));
  expect(Math.abs(mean(isRejected) - 0.03)).toBeLessThan(0.015);
});

test.each([
  { count: 200, isCorrect: true, expected: 0.5 },
  { count: 5, isCorrect: true, expected: 0.14 },
  { count: 50, isCorrect: false, expected: FALLBACK_MIN_CONFIDENCE },
])("$count parses with isCorrect $isCorrect give $expected", ({ count, isCorrect, expected }) => {
  const parses = Array(count).fill({ ...createParse({}), isCorrect });
  expect(chooseMinConfidence(parses, DEFAULT_CALIBRATION)).toBe(expected);
});

test("Wilson's interval has its textbook values", () => {
  expect(computeWilsonInterval(50, 100).map((bound) => bound.toFixed(1))).toEqual(["40.4", "59.6"]);
  expect(computeWilsonInterval(100, 10).map((bound) => bound.toFixed(1))).toEqual([
    "72.2",
    "100.0",
  ]);
});
