import * as fc from "fast-check";
import { beforeAll, describe, expect, test } from "vitest";
import { Tape } from "../../../kernels/autograd-tape.js";
import { createDecodeBatches } from "../../../parser/decoding/decode-batches.js";
import { sum } from "../../../common/math.js";
import { computeAccuracy } from "../../../parser/metrics/accuracy.js";
import { MODEL_NAMES, MODELS } from "../../../parser/models/registry.js";
import { PARSING_LOSS } from "../../../parser/models/network.js";
import { createWeightLookup } from "../../../parser/models/parameters.js";
import { createInferenceModel } from "../../../parser/inference-model.js";
import { Vocabulary } from "../../../parser/tokenizers/vocabulary.js";
import { reproducibleEngine } from "../../kernels/cpu-engines.js";
import {
  smallDemoDataset,
  createTinyRunPlan,
  trainUntilStep,
} from "../../training/run-fixtures.js";

describe.each(MODEL_NAMES)("the %s", (model) => {
  const run = createTinyRunPlan("supervised", {
    model,
    hidden: 32,
    embedding: 24,
    maxSteps: 0,
    epochs: 70,
    rate: 0.01,
    dropout: 0.1,
  });
  const utterances = smallDemoDataset.dev.slice(0, 40).map((pair) => pair.utterance);
  let trainer, saved;

  beforeAll(async () => {
    ({ trainer } = await trainUntilStep(run));
    saved = JSON.parse(JSON.stringify({ description: run.recipe.modelConfig }));
    saved.tensors = run.exportModel(await trainer.readState()).tensors;
  });

  test("a model fits its labeled pairs", async () => {
    const { labeled } = run.input;
    const trained = createInferenceModel(reproducibleEngine, saved);
    const parses = await trained.parse(labeled.map((pair) => pair.utterance));
    const [predicted, gold] = [parses, labeled].map((items) => items.map(({ form }) => form));
    expect(computeAccuracy(predicted, gold, { treesEqual: () => false }).exact).toBeGreaterThan(90);
  });

  // Decoding is incremental (cached states or KV cache); teacher forcing computes each form whole.
  test("a parse's score equals its teacher-forced log-probability", async () => {
    const tape = new Tape(reproducibleEngine);
    const weights = createWeightLookup(
      saved.tensors.map(({ name, shape, values }) => [name, tape.constant(values, ...shape)]),
    );
    const { architecture } = saved.description;
    const network = MODELS[model].createNetwork({ tape, architecture, weights, member: 0 });
    const tokens = new Vocabulary(saved.description.coding.tokens);
    for (const [i, { form, score }] of (await trainer.parse(utterances, "final")).entries()) {
      const source = run.tokenizer.encodeSource(utterances[i]);
      const example = { source, target: tokens.encode(form) };
      const [losses] = network.computeLosses([example], PARSING_LOSS);
      expect(-sum(await reproducibleEngine.read(losses))).toBeCloseTo(score, 3);
    }
  });

  test("decodeStepsPerReadback does not change the parses", async () => {
    const batchedEngine = new Proxy(reproducibleEngine, {
      get: (engine, key) =>
        key === "decodeStepsPerReadback" ? 4 : (engine[key]?.bind?.(engine) ?? engine[key]),
    });
    const parseForms = async (engine) =>
      (await createInferenceModel(engine, saved).parse(utterances)).map((p) => p.form);
    expect(await parseForms(batchedEngine)).toEqual(await parseForms(reproducibleEngine));
  });

  test("concurrent calls, duplicates and empty utterances keep their order", async () => {
    const trained = createInferenceModel(reproducibleEngine, saved);
    const [a, b] = utterances;
    const calls = [[b, [], a, b], [a], [b]].map((batch) => trained.parse(batch));
    const [mixed, [first], [second]] = await Promise.all(calls);
    expect(mixed.map((parse) => parse.form)).toEqual([second.form, [], first.form, second.form]);
  });

  test("an untrained model's forms have balanced brackets", async () => {
    const state = run.createInitialState().map((value) => 9 * value);
    const untrained = createInferenceModel(reproducibleEngine, run.exportModel(state));
    const forms = (await untrained.parse(utterances)).map((parse) => parse.form);
    expect(forms.some((form) => form.includes("("))).toBe(true);
    for (const form of forms) {
      expect(form.filter((t) => t === "(").length).toBe(form.filter((t) => t === ")").length);
    }
  });

  test("a corrupt model is rejected", () => {
    for (const corruption of [{ tensors: saved.tensors.slice(1) }, { description: {} }]) {
      const corrupt = { ...saved, ...corruption };
      expect(() => createInferenceModel(reproducibleEngine, corrupt)).toThrow(/damaged/);
    }
  });

  test("each token's attention is a non-uniform distribution over the words", async () => {
    const trained = createInferenceModel(reproducibleEngine, saved);
    const [{ form }] = await trained.parse([utterances[0]]);
    const { source, target, weights } = await trained.computeAttentionMap(utterances[0]);
    expect([source, target]).toEqual([utterances[0], form]);
    expect(weights.map((row) => row.length)).toEqual(form.map(() => source.length));
    for (const row of weights) expect(sum(row)).toBeCloseTo(1, 5);
    expect(Math.max(...weights.flat())).toBeGreaterThan(1.5 / source.length);
    expect(await trained.computeAttentionMap([])).toBeUndefined();
  });
});

test("decode batches hold each distinct utterance once", async () => {
  const utterance = fc.array(fc.constantFrom("a", "b", "c"), { maxLength: 6 });
  const property = fc.property(
    fc.array(utterance, { maxLength: 600, size: "max" }),
    (utterances) => {
      const { batches, inverseIndices } = createDecodeBatches(utterances);
      const flat = batches.flat();
      expect(inverseIndices.map((index) => flat[index])).toEqual(utterances);
      expect(flat.length).toBe(new Set(utterances.map(String)).size);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 30 });
});
