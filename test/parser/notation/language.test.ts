import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { inferLanguage, FORMS_BY_NOTATION } from "./sample-forms.js";

describe.each(Object.entries(FORMS_BY_NOTATION))("%s", (_, forms) => {
  const language = inferLanguage(forms);

  test("round-trip through parseForm and formatForm", () => {
    expect(forms.map((form) => language.formatForm(language.parseForm(form)))).toEqual(forms);
  });

  test("parse to the same tokens with extra whitespace", () => {
    const padded = forms.map((form) => `  ${form.replace(/[)}\]]$/, " $&")}\t`);
    expect(padded.map(language.parseForm)).toEqual(forms.map(language.parseForm));
  });

  test("random tokens that pass isWellFormed round-trip", async () => {
    const tokens = fc.array(fc.constantFrom(...forms.flatMap(language.parseForm)), {
      maxLength: 8,
    });
    const property = fc.property(tokens, (form) => {
      if (language.isWellFormed(form))
        expect(language.parseForm(language.formatForm(form))).toEqual(form);
      expect(language.treesEqual(form, [...form, "more"])).toBe(false);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

test("generated JSON round-trips", async () => {
  const language = inferLanguage(['{"a":[1,"b"],"c":{"d":null}}']);
  const property = fc.property(
    fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 3 })),
    (value) => {
      const text = JSON.stringify(value).normalize();
      expect(JSON.parse(language.formatForm(language.parseForm(text)))).toEqual(JSON.parse(text));
    },
  );
  await fc.assert(property, { seed: 2, numRuns: 300 });
});

test.each([
  [
    "answer(A,(near(A,B),is(B,elm),cafe(A)))",
    "answer(Cafe,(cafe(Cafe),near(Cafe,_7),is(_7,elm)))",
    true,
  ],
  ["f(A,(r(A,B),is(B,x),r(A,C),is(C,y)))", "f(A,(r(A,B),is(B,y),r(A,C),is(C,x)))", true],
  ["f(A,(r(A,B),is(B,x),s(A,C),is(C,y)))", "f(A,(r(A,B),is(B,y),s(A,C),is(C,x)))", false],
  ["answer(A,(near(A,B),cafe(B)))", "answer(A,(near(B,A),cafe(B)))", false],
  ["answer(A,is(A,Elm))", "answer(A,is(A,Oak))", false],
  ["f(and(a(x),b(x)))", "f(and(b(x),a(x)))", true],
  ["f(g(a(x),b(x)))", "f(g(b(x),a(x)))", false],
  ["f((1,2))", "f((2,1))", false],
  ["(lambda x (and:t (a x) (b x)))", "(lambda y (and:t (b y) (a y)))", true],
  ["(lambda $3 (minus $3 1))", "(lambda $0 (minus 1 $0))", false],
  ['{"a": 1, "b": [1, 2]}', '{"b": [1, 2], "a": 1}', true],
  ['{"a": 1, "b": [1, 2]}', '{"a": 1, "b": [2, 1]}', false],
  [
    "SELECT a FROM t WHERE b = 1 AND c BETWEEN 2 AND 3 ORDER BY a",
    "SELECT a FROM t WHERE c BETWEEN 2 AND 3 AND b = 1 ORDER BY a",
    true,
  ],
  [
    "SELECT a FROM t WHERE b = 1 AND c = 2 OR d = 3",
    "SELECT a FROM t WHERE b = 1 AND d = 3 OR c = 2",
    false,
  ],
  ["SELECT a, b FROM t", "SELECT b, a FROM t", false],
  ["[IN:A [SL:b c ] [SL:d e ] ]", "[IN:A [SL:d e ] [SL:b c ] ]", false],
])("tree equality of %s and %s is %s", (a, b, expected) => {
  const { parseForm, treesEqual } = inferLanguage([a, b]);
  expect(treesEqual(parseForm(a), parseForm(b))).toBe(expected);
});

test("unorderedOperators selects the operators whose argument order is ignored", () => {
  const forms = ["(both (and a b) c)", "(both c (and a b))", "(both (and b a) c)"];
  const { parseForm, treesEqual } = inferLanguage(forms, ["both"]);
  const results = forms.map((form) => treesEqual(parseForm(forms[0]), parseForm(form)));
  expect(results).toEqual([true, true, false]);
});

test.each([
  ["f(a)", "f(a", /a \) is missing/],
  ["f(a)", "f(a])", /a \] closes nothing/],
  ["f('a')", "f('a)", /not closed/],
  ['{"a": 1}', '{"a": 1,}', /not valid JSON/],
  ["(a)", "(".repeat(100_000), /deeper than the limit/],
  ["(a)", "a ".repeat(2001), /the limit is 2000/],
])(
  "in the notation of %s, an invalid form is rejected with its cause (%#)",
  (valid, invalid, cause) => {
    expect(() => inferLanguage([valid]).parseForm(invalid)).toThrow(cause);
  },
);

test("SQL with a missing operand is not well formed", () => {
  const { parseForm, isWellFormed } = inferLanguage(FORMS_BY_NOTATION.SQL);
  const incomplete = ["SELECT COUNT(*) FROM", "SELECT a , FROM t", "SELECT a FROM t WHERE b = ;"];
  expect(
    [...FORMS_BY_NOTATION.SQL, ...incomplete].map((form) => isWellFormed(parseForm(form))),
  ).toEqual([true, true, false, false, false]);
});
