import * as fc from "fast-check";
import { expect, test } from "vitest";
import { countOccurrences } from "../../../common/collections.js";
import { MSPARS_CONFIG } from "../../../datasets/benchmarks/mspars.js";
import { MASKED_SCORE } from "../../../kernels/engine.js";
import { countEntityErrors } from "../../../parser/metrics/entity-errors.js";
import { createTokenizer, modelConfigSchema } from "../../../parser/model-config.js";
import { splitEntityWords } from "../../../parser/notation/entity-mentions.js";
import { BpeSegmenter, formatMerge, learnBpeMerges } from "../../../parser/tokenizers/bpe.js";
import { UNKNOWN_ID } from "../../../parser/tokens.js";
import { generateSyntheticPairs } from "../../../training/augmentation/synthetic-pairs.js";
import { fitTokenizer } from "../../../training/methods/fit-tokenizer.js";
import { METHOD_NAMES } from "../../../training/methods/registry.js";
import { prepareRunInput } from "../../../training/prepare-run-input.js";
import {
  createLambdaForm,
  createPair,
  literalEntityDataset,
} from "../../datasets/benchmarks/mspars-fixture.js";
import {
  createTinyRunPlan,
  smallDemoDataset,
  trainUntilStep,
} from "../../training/run-fixtures.js";

const SEEDED = { seed: 7, numRuns: 80 };
const rule = MSPARS_CONFIG.entityRule;
const unit = fc.constantFrom("a", "a", "b", "_", "(", ")", "@@", "</w>", "é", "𝄞", "1");
const word = fc.string({ unit, minLength: 1, maxLength: 6 });
const words = fc.array(word, { minLength: 1, maxLength: 12 });

/** `fitted` is the training-time tokenizer, and `loaded` is rebuilt from its JSON config. */
function fitAndReload(set, dataset = literalEntityDataset, labeled = dataset.train.length) {
  const input = prepareRunInput(dataset, { labeled, method: "supervised", seed: 1, set });
  const fitted = fitTokenizer(input, [], input.settings);
  const coding = modelConfigSchema.shape.coding.parse(JSON.parse(JSON.stringify(fitted.config)));
  return { input, fitted, loaded: createTokenizer({ coding }) };
}

/** Reference implementation: recounts every pair for each merge. */
function learnReferenceMerges(text, limit) {
  let lines = text.map((item) => [...item].map((c, i, all) => (i < all.length - 1 ? c : `${c} `)));
  const merges = [];
  while (merges.length < limit) {
    const pairs = lines.flatMap((line) => line.slice(1).map((correct, i) => [line[i], correct]));
    const counts = countOccurrences(pairs.map(String));
    const [best] = pairs.sort(
      (a, b) =>
        counts.get(String(b)) - counts.get(String(a)) || (formatMerge(a) < formatMerge(b) ? 1 : -1),
    );
    if (!best || counts.get(String(best)) < 2) break;
    merges.push(best);
    lines = lines.map((line) =>
      line.reduce((done, piece) => {
        const joins = done.at(-1) === best[0] && piece === best[1];
        return joins ? done.with(-1, best.join("")) : [...done, piece];
      }, []),
    );
  }
  return merges;
}

test("learnBpeMerges matches the reference implementation", async () => {
  const plain = fc.array(fc.string({ unit: fc.constantFrom(..."aab.é"), minLength: 1 }), {
    maxLength: 30,
  });
  await fc.assert(
    fc.property(plain, (text) => {
      expect(learnBpeMerges(countOccurrences(text), 25)).toEqual(learnReferenceMerges(text, 25));
    }),
    SEEDED,
  );
});

test("BPE segmentation is lossless, also for unseen words", async () => {
  await fc.assert(
    fc.property(words, words, fc.nat(40), (learned, others, limit) => {
      const segmenter = new BpeSegmenter(learnBpeMerges(countOccurrences(learned), limit));
      const text = [...learned, ...others];
      const pieces = text.flatMap((item) => segmenter.segmentWord(item));
      expect(pieces.join("")).toBe(`${text.join(" ")} `);
    }),
    SEEDED,
  );
});

test("splitEntityWords is lossless and gives no empty word", async () => {
  await fc.assert(
    fc.property(word, (entity) => {
      expect(splitEntityWords(entity)).not.toContain("");
      expect(splitEntityWords(entity).join("_")).toBe(entity);
    }),
    SEEDED,
  );
  expect(splitEntityWords("_a_b__c_(_d")).toEqual(["_a", "b__c", "(", "d"]);
});

test("forms round-trip under every config, and only structural brackets change depth", async () => {
  const settings = fc.record({
    merges: fc.constantFrom(0, 3, 50),
    shareVocabulary: fc.boolean(),
    copy: fc.boolean(),
    predicateWords: fc.boolean(),
    synthetic: fc.constantFrom("none", "both"),
  });
  const entity = fc
    .array(word, { minLength: 1, maxLength: 3 })
    .filter((ownWords) => !/^[()]$/.test(ownWords.join("_")));
  const pair = fc
    .tuple(words, entity, entity)
    .map(([before, mentioned, unmentioned]) =>
      createPair(
        [...before, ...mentioned].join(" "),
        `( mso:a.b.c_d ${mentioned.join("_")} ${unmentioned.join("_")} )`,
      ),
    );
  await fc.assert(
    fc.property(fc.array(pair, { minLength: 1, maxLength: 4 }), settings, (train, set) => {
      const { fitted, loaded } = fitAndReload(set, { ...literalEntityDataset, train });
      expect(loaded.depthChanges).toHaveLength(fitted.embeddings.targetSize);
      for (const { utterance, form } of fitted.pairs) {
        const ids = fitted.encodeTarget(form, utterance);
        expect(loaded.decodeForm(ids, utterance)).toEqual(form);
        expect(ids.map((id) => loaded.depthChanges[id]).filter(Boolean)).toEqual([1, -1]);
        expect(loaded.encodeSource(utterance)).toEqual(fitted.encodeSource(utterance));
      }
    }),
    SEEDED,
  );
});

test("predicates stay whole, and a shared vocabulary gives an entity the same ids on both sides", () => {
  const formText = createLambdaForm("mso:people.person.height", "zezeba");
  const { utterance, form } = createPair("how tall is zezeba", formText);
  const { fitted } = fitAndReload({ merges: 20, shareVocabulary: true });
  const entity = fitted.encodeSource(["zezeba"]);
  expect(entity.length).toBeGreaterThan(1);
  expect(fitted.encodeTarget(form, utterance).slice(5, -3)).toEqual(entity);
  expect(fitted.embeddings.tied).toBe(true);
  expect(
    fitAndReload({ merges: 20, shareVocabulary: false }).fitted.embeddings.tied,
  ).toBeUndefined();
  expect(fitAndReload({ merges: 0 }).fitted.encodeSource(["zezeba"])).toEqual([UNKNOWN_ID]);
});

test("placeholders are not split, and subwords are masked in their forms", () => {
  const { fitted, loaded } = fitAndReload({ merges: 30, shareVocabulary: true }, smallDemoDataset);
  expect(fitted.encodeSource(["city0"])).toEqual(fitted.encodeTarget(["city0"], []));
  const penalties = new Float32Array(fitted.embeddings.targetSize);
  loaded.writeTokenPenalties(["zebra"], penalties);
  expect(penalties[fitted.encodeSource(["zebra"])[0]]).toBe(Math.fround(MASKED_SCORE));
  const fitOnDemo = (set) => () => fitAndReload(set, smallDemoDataset);
  expect(fitOnDemo({ copy: true })).toThrow(/copy needs forms with literal entities/);
  expect(fitOnDemo({ synthetic: "entity" })).toThrow(/synthetic needs forms with literal entities/);
});

test("pointers copy unseen words, and point only at word boundaries", () => {
  const { fitted, loaded } = fitAndReload({ merges: 200, copy: true });
  const formText = createLambdaForm("mso:people.person.height", "東京都_(2)");
  const { utterance, form } = createPair("how tall is 東京都 (2)", formText);
  const tokens = fitted.encodeTarget(form, utterance);
  expect(loaded.decodeForm(tokens, utterance)).toEqual(form);
  const { first, count } = fitted.embeddings.pointers;
  expect(tokens.slice(5, 7)).toEqual([first + 3, first + 8]);
  const penalties = new Float32Array(first + count);
  loaded.writeTokenPenalties(utterance, penalties);
  const allowed = [...penalties.subarray(first).keys()].filter(
    (index) => penalties[first + index] === 0,
  );
  expect(allowed).toEqual([0, 1, 2, 3, 5, 6, 8]);
  const isValid = (ids) =>
    loaded.rescore(utterance, { tokens: ids, score: 0, isFinished: true }).isValid;
  const backwards = tokens.with(5, tokens[6]).with(6, tokens[5]);
  expect([tokens, tokens.toSpliced(6, 1), backwards].map(isValid)).toEqual([true, false, false]);
});

test("a source has at most MAX_UTTERANCE_TOKENS ids, whatever its word lengths", () => {
  const { loaded } = fitAndReload({ merges: 20 });
  expect(loaded.encodeSource(["is", "q".repeat(90_000)]).at(-1)).toBe(UNKNOWN_ID);
  expect(loaded.encodeSource(Array(900).fill("qwertyuiop"))).toHaveLength(900);
});

test("a predicate shares an embedding row with each inflection of its name", () => {
  const { fitted } = fitAndReload({ merges: 0, predicateWords: true });
  const { source, target } = fitted.embeddings.shared;
  const sharesRow = (word, predicate) =>
    source[fitted.encodeSource([word])[0]].some(([row]) =>
      target[fitted.encodeTarget([predicate], [])[0]].some(([other]) => other === row),
    );
  expect(
    ["director", "directors", "editor"].map((item) => sharesRow(item, "mso:film.film.director")),
  ).toEqual([true, true, false]);
});

test("no entity, question type or merge leaks from outside the labeled subset", () => {
  const set = { merges: 500, synthetic: "both", unlabeled: 0 };
  const { input, fitted } = fitAndReload(set, literalEntityDataset, 10);
  const ownWords = new Set(input.labeled.flatMap(({ utterance }) => utterance));
  const hidden = literalEntityDataset.train
    .flatMap(({ utterance }) => utterance)
    .filter((item) => !ownWords.has(item));
  const text = JSON.stringify([input, fitted.config, fitted.pairs]);
  expect(hidden.length).toBeGreaterThan(40);
  expect([...hidden, "single-relation"].filter((item) => text.includes(item))).toEqual([]);
  const plus = { labeled: 10, method: "setnet-plus", seed: 1, set: {} };
  expect(() => prepareRunInput(literalEntityDataset, plus)).toThrow(
    /setnet-plus needs placeholders/,
  );
});

const LABELED_PAIRS = [
  createPair("who directed red dawn ?", createLambdaForm("mso:f.director", "red_dawn")),
  createPair("director of up", createLambdaForm("mso:f.director", "up")),
  createPair("who cut up", createLambdaForm("mso:f.editor", "up")),
  createPair("films by up", "( lambda ?x ( mso:f.maker ?x up ) )"),
];

test("at equal search scores, the count reranker prefers the form of the labeled pairs", () => {
  const train = [
    ...literalEntityDataset.train,
    createPair("title of zorro", createLambdaForm("mso:book.work.title", "zorro")),
    createPair("title of heat", createLambdaForm("mso:film.film.title", "heat")),
  ];
  const settings = { merges: 0, copy: true, evidence: true };
  const { fitted, loaded } = fitAndReload(settings, { ...literalEntityDataset, train });
  const getScore = (question, predicate, entity) => {
    const { utterance, form } = createPair(question, createLambdaForm(`mso:${predicate}`, entity));
    const tokens = fitted.encodeTarget(form, utterance);
    return loaded.rescore(utterance, { tokens, score: 0, isFinished: true }).score;
  };
  for (const [question, correct, wrong] of [
    ["how tall is qux", ["people.person.height", "qux"], ["book.work.author", "qux"]],
    ["how tall is qux", ["people.person.height", "qux"], ["people.person.height", "is_qux"]],
    ["title of zorro", ["book.work.title", "zorro"], ["film.film.title", "zorro"]],
    ["title of heat", ["film.film.title", "heat"], ["book.work.title", "heat"]],
  ]) {
    expect(getScore(question, ...correct), question).toBeGreaterThan(getScore(question, ...wrong));
  }
});

test("synthetic pairs swap an entity for one of its type, or its type for another that it has", () => {
  const generate = (mode) =>
    generateSyntheticPairs(LABELED_PAIRS, rule, mode, 1).map(({ utterance, form }) => [
      utterance.join(" "),
      form.join(" "),
    ]);
  expect(generate("entity")).toEqual([
    ["who directed up ?", createLambdaForm("mso:f.director", "up")],
    ["director of red dawn", createLambdaForm("mso:f.director", "red_dawn")],
  ]);
  expect(generate("label")).toEqual([
    ["director of up", createLambdaForm("mso:f.editor", "up")],
    ["who cut up", createLambdaForm("mso:f.director", "up")],
  ]);
  expect(generate("both")).toEqual([...generate("entity"), ...generate("label")]);
  expect(generate("none")).toEqual([]);
});

test.each([
  ["wrong type, entity has several", "up", createLambdaForm("mso:f.editor", "up")],
  ["wrong type, entity seen once", "red_dawn", createLambdaForm("mso:f.editor", "red_dawn")],
  ["wrong type, entity not seen", "heat", createLambdaForm("mso:f.editor", "heat")],
  ["entity not recognized", "red_dawn", createLambdaForm("mso:f.director", "dawn")],
  ["other", "up", `count ${createLambdaForm("mso:f.director", "up")}`],
])("errors are counted as %s", (category, entity, wrong) => {
  const gold = createPair("a question", createLambdaForm("mso:f.director", entity));
  const predicted = [wrong.split(" "), gold.form];
  const counts = countEntityErrors(predicted, [gold, gold], LABELED_PAIRS, rule);
  expect(Object.entries(counts).filter(([, count]) => count > 0)).toEqual([[category, 1]]);
});

test.each(METHOD_NAMES.filter((method) => method !== "setnet-plus"))(
  "%s trains with subwords, pointers and synthetic pairs",
  async (method) => {
    const sizes = { model: "transformer", embedding: 8, heads: 2, layers: 1, beam: 1 };
    const coding = { merges: 30, copy: true, predicateWords: true, evidence: true };
    const settings = { ...sizes, ...coding, synthetic: "both", maxSteps: 12, unlabeled: 8 };
    const run = createTinyRunPlan(method, settings, literalEntityDataset, 12);
    const { trainer } = await trainUntilStep(run);
    expect((await trainer.readState()).every(Number.isFinite)).toBe(true);
    expect(run.epochs.some(({ unlabeled }) => unlabeled)).toBe(method !== "supervised");
  },
);

test("entity lexicon learning matches a word to the last part of a predicate's name", () => {
  const { fitted, loaded } = fitAndReload({});
  const utterance = ["the", "editor", "of", "up"];
  const ids = fitted.encodeEntityTarget(utterance);
  expect(loaded.decodeForm(ids, utterance)).toEqual(["mso:film.film.editor"]);
});
