import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { loadDataset } from "../../../datasets/benchmarks/load-dataset.js";
import {
  toCompactForm,
  fromCompactForm,
  detectBracketStyle,
  UNBOUND_VARIABLE,
} from "../../../parser/notation/compact-form.js";
import { createInferenceModel } from "../../../parser/inference-model.js";
import { preprocessInput } from "../../../training/preprocess.js";
import { createRecombiner } from "../../../training/augmentation/recombination.js";
import { prepareRunInput } from "../../../training/prepare-run-input.js";
import { Random } from "../../../common/random.js";
import { isPlaceholder } from "../../../parser/tokens.js";
import { reproducibleEngine } from "../../kernels/cpu-engines.js";
import { smallDemoDataset, createTinyRunPlan, trainUntilStep } from "../run-fixtures.js";

const splitTokens = (text) => text.split(" ");
const dataDir = process.env.SETNET_DATA_DIR;

function preprocessDataset(dataset, labeled = dataset.train.length) {
  return preprocessInput(
    prepareRunInput(dataset, { labeled, method: "setnet-plus", seed: 1, set: {} }),
  );
}

const leaf = fc.constantFrom(..."a b:t city0 $0 $1 $2 $7 X , ; \\+ ~ $".split(" "));
const { form: generatedForm } = fc.letrec((tie) => ({
  form: fc
    .array(fc.oneof({ depthSize: "small" }, leaf, tie("list")), { maxLength: 4 })
    .map((items) => items.flat()),
  list: tie("form").map((inner) => ["(", ...inner, ")"]),
}));

describe("compact form encoding", () => {
  test("encodes a subtree identically at any nesting depth", () => {
    const inner = (n) => `( exists $${n} ( near $${n} ) )`;
    const [alone, nested] = [inner(0), `( lambda $0 ${inner(1)} )`].map((f) =>
      toCompactForm(splitTokens(f), "prefix"),
    );
    expect(alone).toHaveLength(6);
    expect(nested.slice(2, -1)).toEqual(alone);
  });

  test("round-trips on generated trees, in either notation", async () => {
    const property = fc.property(
      generatedForm,
      fc.constantFrom("prefix", "call"),
      (form, notation) => {
        expect(fromCompactForm(toCompactForm(form, notation), notation)).toEqual(form);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 2000 });
  });

  test("round-trips through the decoder's units on generated trees", async () => {
    const forms = fc.array(
      generatedForm.filter((form) => form.length > 0),
      { minLength: 1, maxLength: 6 },
    );
    const property = fc.property(forms, (generated) => {
      const train = generated.map((form) => ({ utterance: ["a"], form }));
      const { units, bracketStyle } = preprocessDataset({ ...smallDemoDataset, train });
      for (const { form } of train) {
        const ids = units.encode(toCompactForm(form, bracketStyle));
        expect(fromCompactForm(units.decode(ids), bracketStyle)).toEqual(form);
      }
    });
    await fc.assert(property, { seed: 2, numRuns: 200 });
  });
});

function isBalanced(form) {
  let depth = 0;
  return (
    form.every((token) => (depth += Number(token === "(") - Number(token === ")")) >= 0) &&
    depth === 0
  );
}

describe.each(["demo", "geo", "jobs", "atis"])("on %s", (name) => {
  const testWithData = test.skipIf(name !== "demo" && !dataDir);

  testWithData("every form round-trips", async () => {
    const dataset = await loadDataset(name, { dataDir });
    const { units, bracketStyle } = preprocessDataset(dataset);
    const roundTrip = (transform) => (pair) =>
      fromCompactForm(transform(toCompactForm(pair.form, bracketStyle)), bracketStyle);
    const all = [...dataset.train, ...dataset.test];
    expect(detectBracketStyle(dataset.test.map((pair) => pair.form))).toBe(bracketStyle);
    expect(all.map(roundTrip((symbols) => symbols))).toEqual(all.map((pair) => pair.form));
    expect(dataset.train.map(roundTrip((symbols) => units.decode(units.encode(symbols))))).toEqual(
      dataset.train.map((pair) => pair.form),
    );
  });

  testWithData.each([40, 400])("every pair recombined from %i is well formed", async (labeled) => {
    const data = preprocessDataset(await loadDataset(name, { dataDir }), labeled);
    const { pairs, bracketStyle, units, grammar } = data;
    const recombine = createRecombiner(data);
    const random = new Random("test");
    const findUnaligned = ({ words, symbols }) =>
      fromCompactForm(symbols, bracketStyle).filter(
        (token) => isPlaceholder(token) && !words.includes(token),
      );
    const unalignedInData = pairs.flatMap(findUnaligned);
    const generated = new Set();
    for (let i = 0; i < 2000; i++) {
      const original = random.choice(pairs);
      const pair = recombine(original, random);
      const form = fromCompactForm(pair.symbols, bracketStyle);
      const text = `${pair.words.join(" ")}: ${form.join(" ")}`;
      expect(
        isBalanced(form) && !form.includes(UNBOUND_VARIABLE) && pair.words.length > 0,
        text,
      ).toBe(true);
      expect(units.decode(units.encode(pair.symbols)), text).toEqual(pair.symbols);
      expect(unalignedInData, text).toEqual(expect.arrayContaining(findUnaligned(pair)));
      if (pair !== original)
        expect(grammar.countViolations(pair.symbols), text).toBeLessThanOrEqual(
          grammar.countViolations(original.symbols),
        );
      generated.add(text);
    }
    expect(generated.size).toBeGreaterThan(1.5 * labeled);
  });
});

test("an exported model parses like its trainer, using only the utterance's placeholders", async () => {
  const run = createTinyRunPlan("setnet-plus", { maxSteps: 120, members: 2 });
  const { trainer } = await trainUntilStep(run);
  const saved = run.exportModel(await trainer.readState());
  const model = createInferenceModel(reproducibleEngine, {
    ...saved,
    description: JSON.parse(JSON.stringify(saved.description)),
  });
  for (const { utterance } of smallDemoDataset.test.slice(0, 20)) {
    const [parse] = await model.parse([utterance]);
    expect([parse]).toEqual(await trainer.parse([utterance], "final"));
    expect(utterance).toEqual(expect.arrayContaining(parse.form.filter(isPlaceholder)));
  }
});
