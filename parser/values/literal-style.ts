/** Formats a copied value as an escaped literal, in the style of the labeled forms. */
import { z } from "zod";
import { maxBy, sortByFrequency } from "../../common/collections.js";
import { isNumberLiteral, quoteString } from "../notation/lexer.js";
import { escapeSlotWord } from "../notation/normalize-brackets.js";
import type { Notation } from "../notation/notation.js";
import { type Tokens, tokenSequencesEqual } from "../tokens.js";
import type { LiteralAffixes } from "./literal-candidates.js";

/** The keys are stored in model.json. The first wins a tie. */
const CASE_CONVERTERS = {
  lower: (text: string) => text.toLowerCase(),
  typed: (text: string) => text,
  title: (text: string) =>
    text.toLowerCase().replace(/(?<![\p{L}'])\p{L}/gu, (letter) => letter.toUpperCase()),
  upper: (text: string) => text.toUpperCase(),
};

export const literalStyleSchema = z.object({
  quote: z.string(),
  prefix: z.string(),
  suffix: z.string(),
  /** The word separator. */
  joiner: z.string(),
  letters: z.enum(["lower", "typed", "title", "upper"]),
});

type LiteralStyle = z.infer<typeof literalStyleSchema>;

export interface FormatExample {
  text: string;
  tokens: Tokens;
  affixes: LiteralAffixes;
}

const MAX_AFFIX_CANDIDATES = 3;
const MAX_EXAMPLES = 300;
/** A word without characters that are special in any notation. */
const UNQUOTED_WORD_PATTERN = /^[\p{L}\p{N}][\p{L}\p{M}\p{N}_]*$/u;

/** Undefined if the notation cannot safely represent `text`. */
export function formatLiteral(
  text: string,
  style: LiteralStyle,
  notation: Notation,
): string[] | undefined {
  const { quote, prefix, suffix, joiner, letters } = style;
  const value = CASE_CONVERTERS[letters](text).replaceAll(" ", joiner);
  if (notation.family === "slots") {
    const escaped = value.replace(/[\\[\]]/g, "\\$&");
    return escaped.split(" ").map(escapeSlotWord);
  }
  const allowsWords = notation.family === "prefix" || notation.family === "call";
  const needsNoQuotes = (word: string): boolean =>
    isNumberLiteral(word) || (allowsWords && UNQUOTED_WORD_PATTERN.test(word));
  const looksLikeVariable = notation.variables === "capital" && /^[A-Z]/.test(value);
  if (!quote && !looksLikeVariable && value.split(" ").every(needsNoQuotes))
    return (prefix + value + suffix).split(" ");
  if (!quote && prefix + suffix) return undefined;
  const token = quoteString(prefix + value + suffix, quote || notation.quotes[0], notation);
  return token === undefined ? undefined : [token];
}

/** The style that reproduces the most `examples`. */
export function inferLiteralStyle(
  examples: readonly FormatExample[],
  notation: Notation,
): LiteralStyle | undefined {
  const sample = examples.slice(0, MAX_EXAMPLES);
  const affixKeys = sortByFrequency(sample.map(({ affixes }) => JSON.stringify(affixes)));
  const cases =
    notation.family === "slots"
      ? (["typed", "lower"] as const)
      : literalStyleSchema.shape.letters.options;
  const styles = affixKeys
    .slice(0, MAX_AFFIX_CANDIDATES)
    .map((affixes): LiteralAffixes => JSON.parse(affixes))
    .flatMap((affixes) => {
      const joiners = affixes.quote || notation.family === "slots" ? [" ", "_"] : ["_", " ", "-"];
      return joiners.flatMap((joiner) => cases.map((letters) => ({ ...affixes, joiner, letters })));
    });
  return maxBy(
    styles,
    (style) =>
      sample.filter(({ text, tokens }) =>
        tokenSequencesEqual(formatLiteral(text, style, notation) ?? [], tokens),
      ).length,
  );
}
