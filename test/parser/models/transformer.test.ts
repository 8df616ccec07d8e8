import * as fc from "fast-check";
import { expect, test } from "vitest";
import { sampleTokenBatches } from "../../../training/batching.js";
import { arange } from "../../../common/collections.js";
import { sum } from "../../../common/math.js";
import { METHOD_NAMES } from "../../../training/methods/registry.js";
import { getPositionalEncoding } from "../../../parser/models/transformer/positional-encoding.js";
import { createInferenceModel } from "../../../parser/inference-model.js";
import { Random } from "../../../common/random.js";
import { reproducibleEngine } from "../../kernels/cpu-engines.js";
import {
  smallDemoDataset,
  createTinyRunPlan,
  trainUntilStep,
} from "../../training/run-fixtures.js";

const createTransformerRun = (method, settings = {}) =>
  createTinyRunPlan(method, { model: "transformer", ...settings });
const utterances = smallDemoDataset.dev.slice(0, 12).map((pair) => pair.utterance);

test.each(METHOD_NAMES)(
  "%s trains to completion, and its exported model gives the same scores",
  async (method) => {
    const run = createTransformerRun(method, {
      maxSteps: 20,
      shareVocabulary: true,
      unlabeled: 30,
    });
    const { trainer } = await trainUntilStep(run);
    const exported = run.exportModel(await trainer.readState());
    const model = createInferenceModel(reproducibleEngine, exported);
    const getScores = (parses) => parses.map(({ score }) => score);
    const saved = await model.parse(utterances);
    const inTraining = await trainer.parse(utterances, "final");
    getScores(saved).forEach((score, i) => expect(score).toBeCloseTo(getScores(inTraining)[i], 2));
    trainer.dispose();
  },
);

test("the final model averages the last checkpoints", async () => {
  const run = createTransformerRun("supervised", {
    maxSteps: 0,
    steps: 20,
    checkpoints: 5,
    average: 3,
  });
  const checkpoints = [];
  for (const step of [12, 16, 20]) {
    const { trainer } = await trainUntilStep(run, step);
    checkpoints.push(await trainer.readState(run.getStateRanges("student")));
    if (step === 20) checkpoints.push(await trainer.readState(run.getStateRanges("final")));
    trainer.dispose();
  }
  const [a, b, c, final] = checkpoints;
  const getMaxError = (getExpected) =>
    Math.max(...final.map((value, i) => Math.abs(value - getExpected(i))));
  expect(getMaxError((i) => (a[i] + b[i] + c[i]) / 3)).toBeLessThan(1e-6);
  expect(getMaxError((i) => c[i])).toBeGreaterThan(1e-3);
});

test("the learning rate has a linear warmup, then inverse square root decay", () => {
  const run = createTransformerRun("supervised", {
    maxSteps: 0,
    steps: 1000,
    warmup: 0.1,
    rate: 0.01,
  });
  expect(run.totalSteps).toBe(1000);
  const rates = [49, 99, 399].map((step) => run.getStepSchedule(step).rate);
  [0.005, 0.01, 0.005].forEach((rate, i) => expect(rates[i] / rate).toBeCloseTo(1, 1));
});

test("token batches fill their budget, and use every example once per epoch", async () => {
  const example = fc.record({
    source: fc.array(fc.nat(), { minLength: 1, maxLength: 9 }),
    target: fc.array(fc.nat(), { maxLength: 9 }),
  });
  const examples = fc.array(example, { minLength: 1, maxLength: 40 });
  const property = fc.property(examples, fc.integer({ min: 10, max: 60 }), (all, tokens) => {
    const batches = sampleTokenBatches(all, tokens, all.length, new Random(1));
    for (const batch of batches) {
      const size = Math.max(
        sum(batch.map(({ source }) => source.length)),
        sum(batch.map(({ target }) => target.length + 1)),
      );
      expect(size).toBeLessThanOrEqual(tokens);
      if (batch.length < all.length) expect(size).toBeGreaterThan(tokens - 10);
    }
    expect(new Set(batches.flat().slice(0, all.length)).size).toBe(all.length);
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

test("the positional encoding matches the paper's sinusoids at any width and length", () => {
  for (const [count, width] of [
    [3, 7],
    [2500, 7],
    [40, 64],
  ]) {
    const table = getPositionalEncoding(count, width);
    const errors = arange(count * width).map((i) => {
      const [row, col] = [Math.floor(i / width), i % width];
      const angle = row / 10000 ** ((col - (col % 2)) / width);
      return Math.abs(table[i] - (col % 2 ? Math.cos(angle) : Math.sin(angle)));
    });
    expect(Math.max(...errors)).toBeLessThan(1e-6);
  }
});

test("invalid model dimensions are rejected", () => {
  expect(() => createTransformerRun("supervised", { heads: 2 })).toThrow(/multiple of its heads/);
  expect(() => createTinyRunPlan("supervised", { hidden: 2048 })).toThrow(/at most 1024/);
});
