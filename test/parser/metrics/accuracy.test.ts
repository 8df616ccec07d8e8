import * as fc from "fast-check";
import { expect, test } from "vitest";
import { exp, log, power } from "../../../common/math.js";
import { computeAccuracy } from "../../../parser/metrics/accuracy.js";
import { bracketTreesEqual } from "../../../parser/notation/brackets.js";
import { createLanguage } from "../../../parser/notation/language.js";
import { tokenizeForm, tokenizeUtterance } from "../../../parser/tokens.js";
import {
  buildEntitySequence,
  computeEntityErrorRate,
  matchSchemaNames,
} from "../../../training/entity-lexicon.js";

const split = (text) => text.split(" ");
const createPair = (utterance, form) => ({ utterance: split(utterance), form: split(form) });

test.each([
  ["( and ( a x ) ( b x ) )", "( and ( b x ) ( a x ) )", true],
  ["( and ( a x ) ( a x ) b )", "( and b ( a x ) )", true],
  ["( f ( and a ( or b c ) ) )", "( f ( and ( or c b ) a", true],
  ["( f a ) )", "( f a )", true],
  ["( f a b )", "( f b a )", false],
  ["( f $0 )", "( f $1 )", false],
  ["( and a b )", "( or a b )", false],
  ["a ( X ) , b ( X )", "b ( X ) , a ( X )", false],
])("tree equality of %s and %s is %s", (a, b, expected) => {
  expect(bracketTreesEqual(split(a), split(b), ["and", "or"])).toBe(expected);
});

test("exact match compares tokens, and tree accuracy ignores unordered arguments", () => {
  const gold = ["( and a b )", "( f a )", "c", "d"].map(split);
  const predicted = [split("( and b a )"), split("( f a )"), [], split("d d")];
  const language = createLanguage({ unorderedOperators: ["and"] });
  expect(computeAccuracy(predicted, gold, language)).toEqual({ exact: 25, tree: 50 });
});

const SCHEMA = split("( ) bakery:t opening_hour price:i street0 toast");

test("words match predicates by stem, and the ELL target follows the utterance", () => {
  const words = split("what price and open time has a bakeri on street0 or street1");
  const matches = matchSchemaNames(words, { schema: SCHEMA, labeled: [] });
  expect(buildEntitySequence(words, matches, new Set(SCHEMA))).toEqual(
    split("price:i opening_hour bakery:t street0"),
  );
  const fullMatches = [...matches].filter(([, match]) => match.isFullMatch);
  expect(fullMatches.map(([word]) => word)).toEqual(["price", "bakeri"]);
});

test("a match that the labeled pairs contradict is dropped", () => {
  const labeled = [createPair("a toaster", "bakery:t"), createPair("any toaster", "price:i")];
  expect(
    matchSchemaNames(["toaster"], { schema: SCHEMA, labeled: labeled.slice(1) }).has("toaster"),
  ).toBe(true);
  expect(matchSchemaNames(["toaster"], { schema: SCHEMA, labeled }).has("toaster")).toBe(false);
});

test("an entity error is a named predicate that the prediction lacks", () => {
  const pairs = Array(4).fill(createPair("price on street0", "( price:i street0 )"));
  const predicted = ["( price:i street0 )", "( toast street0 )", "( price:i )", "price:i street0"];
  expect(computeEntityErrorRate(predicted.map(split), pairs, { schema: SCHEMA, labeled: [] })).toBe(
    50,
  );
});

test("raw text is tokenized like the benchmarks", () => {
  expect(tokenizeUtterance('  Which "Bakery", I\'d ask,\tcosts 2.50?! ')).toEqual(
    split("which bakery i'd ask costs 2.50"),
  );
  expect(tokenizeForm("f(a,(g  $0))")).toEqual(split("f ( a , ( g $0 ) )"));
});

test("the deterministic math functions agree with Math", async () => {
  const property = fc.property(
    fc.double({ min: -200, max: 200, noNaN: true }),
    fc.integer({ min: -40, max: 400 }),
    (x, n) => {
      expect(exp(x) / Math.exp(x)).toBeCloseTo(1, 11);
      expect(log(Math.exp(x))).toBeCloseTo(x, 11);
      expect(power(0.98, n) / 0.98 ** n).toBeCloseTo(1, 11);
    },
  );
  await fc.assert(property, { seed: 1 });
});
