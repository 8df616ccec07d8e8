import * as fc from "fast-check";
import { expect, test } from "vitest";
import { normalizeUtterance } from "../../parser/values/words.js";
import { tokenizeOrReject } from "../../inference/parse-texts.js";
import { createLanguage } from "../../parser/notation/language.js";
import { inferNotation } from "../../parser/notation/infer-notation.js";
import { normalizeText } from "../../common/unicode.js";

const createModel = (coding) => ({
  language: createLanguage({ notation: inferNotation(["f(a)"]), unorderedOperators: [] }),
  config: { coding },
});

test("text without a long run of marks is normalized as the standard says", async () => {
  const text = fc.string({ unit: "binary", maxLength: 30 });
  await fc.assert(
    fc.property(text, fc.constantFrom("NFC", "NFKC"), (text, form) => {
      expect(normalizeText(text, form)).toBe(text.normalize(form));
    }),
    { seed: 1 },
  );
});

test.each(["\u0301\u0316", "\uff9e\u0301", "\u0f73\u0f73"])(
  "a long run of %j reaches the quadratic normalizer only in chunks",
  (marks) => {
    const text = "a" + marks.repeat(49_000);
    const model = createModel({ kind: "compact" });
    const lengths = new Set();
    const { normalize } = String.prototype;
    String.prototype.normalize = function (form) {
      lengths.add(this.length);
      return normalize.call(this, form);
    };
    try {
      expect(tokenizeOrReject(model, text)).toHaveLength(1);
      normalizeUtterance(text);
      model.language.parseForm(`f("${text}")`);
    } finally {
      String.prototype.normalize = normalize;
    }
    expect(Math.max(...lengths)).toBeLessThan(40);
  },
);

test("a model that splits words into subwords refuses one very long word", () => {
  const word = "ab".repeat(10_000);
  expect(tokenizeOrReject(createModel({ kind: "subword", merges: [["a", "b"]] }), word)).toBe(
    "too-long",
  );
  expect(tokenizeOrReject(createModel({ kind: "plain" }), word)).toEqual([word]);
});
