import * as fc from "fast-check";
import { describe, expect } from "vitest";
import { InputError } from "../../common/errors.js";
import {
  toCompactForm,
  fromCompactForm,
  detectBracketStyle,
} from "../../parser/notation/compact-form.js";
import { createLanguage } from "../../parser/notation/language.js";
import { inferLanguage, FORMS_BY_NOTATION } from "../parser/notation/sample-forms.js";
import { defineFuzzTest, createMutatedTextArbitrary } from "./fuzz.js";

const PIECES = [..."()[]{},;:'\"$?_=<~^+ ", "$0", "$ ", "X", "lambda x", "and", " AND ", "\\["];

/** A parsed form can be compared, and round-trips through compaction and formatting. */
function expectRoundTrip(language, text) {
  const form = language.parseForm(text);
  expect(language.treesEqual([...form, "more"], form)).toBe(false);
  // Vocabulary entries contain no whitespace.
  const escaped = form.map((token) => token.replace(/\s/g, "_"));
  const bracketStyle = detectBracketStyle([escaped]);
  expect(fromCompactForm(toCompactForm(escaped, bracketStyle), bracketStyle)).toEqual(escaped);
  if (language.isWellFormed(form))
    expect(language.parseForm(language.formatForm(form))).toEqual(form);
}

const options = { runs: 400, ExpectedError: InputError };

describe("a mutated form round-trips or is rejected with an InputError", () => {
  for (const [name, forms] of Object.entries(FORMS_BY_NOTATION)) {
    const language = inferLanguage(forms);
    defineFuzzTest(name, { ...options, input: createMutatedTextArbitrary(forms, PIECES) }, (text) =>
      expectRoundTrip(language, text),
    );
  }

  const tokenized = createLanguage({ unorderedOperators: ["and"] });
  const input = createMutatedTextArbitrary(FORMS_BY_NOTATION["spaced S-expressions"], PIECES);
  defineFuzzTest("the benchmarks' tokens", { ...options, input }, (text) =>
    expectRoundTrip(tokenized, text),
  );

  const anyForm = createMutatedTextArbitrary(Object.values(FORMS_BY_NOTATION).flat(), PIECES);
  defineFuzzTest(
    "a notation inferred from mutated forms",
    { ...options, input: fc.array(anyForm, { minLength: 1, maxLength: 3 }) },
    (forms) => expectRoundTrip(inferLanguage(forms), forms[0]),
  );
});
