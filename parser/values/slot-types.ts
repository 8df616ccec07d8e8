/** Slot types: each one's placeholder name, literal styles and optional closed value set. */
import { z } from "zod";
import { countOccurrences, findMostFrequent } from "../../common/collections.js";
import { log } from "../../common/math.js";
import { isNumberLiteral } from "../notation/lexer.js";
import type { Notation } from "../notation/notation.js";
import {
  type FormatExample,
  formatLiteral,
  inferLiteralStyle,
  literalStyleSchema,
} from "./literal-style.js";
import { toSnakeCase } from "./token-names.js";
import { computeTextKey } from "./words.js";

const MAX_CLOSED_SET_SIZE = 5;
const MIN_CLOSED_VALUE_COUNT = 3;

const closedValueSetSchema = z.object({
  /** Normalized by `computeTextKey`. */
  values: z.array(z.string()),
  /** The penalty for any other value, in nats. */
  doubt: z.number(),
});

/** `uses` has one value per labeled occurrence. Undefined unless they are few and all recur. */
export function inferClosedValueSet(
  uses: readonly string[],
): z.infer<typeof closedValueSetSchema> | undefined {
  const counts = countOccurrences(uses.map(computeTextKey));
  if (counts.size > MAX_CLOSED_SET_SIZE || Math.min(...counts.values()) < MIN_CLOSED_VALUE_COUNT)
    return undefined;
  // Witten-Bell estimate: P(new value) = distinct / (occurrences + distinct).
  return { values: [...counts.keys()], doubt: log(1 + uses.length / counts.size) };
}

export const slotTypeSchema = z.object({
  /** Letters only, so that a number can follow. */
  name: z.string(),
  /** The context of its values, in the user's form tokens. */
  label: z.string(),
  isNumeric: z.boolean(),
  closed: closedValueSetSchema.optional(),
  /** The style of a single word or number, and of any other value. */
  word: literalStyleSchema,
  phrase: literalStyleSchema,
  /** Irregularly formatted values, such as `'IBM'`, by their lower-case text. */
  known: z.array(z.tuple([z.string(), z.array(z.string())])),
});

export type SlotType = z.infer<typeof slotTypeSchema>;

interface SlotTypeExample extends FormatExample {
  slotLabel: string;
  isNumeric: boolean;
}

function isSingleWord({ text }: Pick<FormatExample, "text">): boolean {
  return isNumberLiteral(text) || /^[\p{L}\p{M}\p{N}]+$/u.test(text);
}

const getLowerCaseText = ({ text }: FormatExample): string => text.toLowerCase();
const joinFormTokens = ({ tokens }: FormatExample): string => tokens.join("\n");

/** Returns the slot types by `slotLabel`. */
export function learnSlotTypes(
  examples: readonly SlotTypeExample[],
  notation: Notation,
): Map<string, SlotType> {
  const isPlain = ({ affixes }: FormatExample): boolean =>
    Boolean(affixes.quote) || !(affixes.prefix + affixes.suffix);
  const plainPhrases = examples.filter((example) => !isSingleWord(example) && isPlain(example));
  const globalPhraseStyle = inferLiteralStyle(plainPhrases, notation);
  // If the forms have one value in several cases, they copy the utterance's case.
  const variants = Map.groupBy(examples, (use) => `${use.slotLabel} ${getLowerCaseText(use)}`);
  const hasCaseVariants = (uses: FormatExample[]): boolean =>
    new Set(uses.map(joinFormTokens)).size > 1 && new Set(uses.map(({ text }) => text)).size > 1;
  const isVerbatim = [...variants.values()].filter(hasCaseVariants).length > 1;
  const names = new Set<string>();
  const slotTypes = new Map<string, SlotType>();
  for (const [label, slotExamples] of Map.groupBy(examples, (example) => example.slotLabel)) {
    let name = toSnakeCase(label).replace(/[^a-z]/g, "") || "value";
    while (names.has(name)) name += "x";
    names.add(name);
    const overall = inferLiteralStyle(slotExamples, notation)!;
    // A slot type with only unquoted words takes its phrase style from the other slot types.
    const inheritsStyle = !overall.quote && slotExamples.every(isPlain) && globalPhraseStyle;
    const phrases = slotExamples.filter((example) => !isSingleWord(example));
    const phrase =
      inferLiteralStyle(phrases, notation) ??
      (inheritsStyle ? { ...globalPhraseStyle, letters: overall.letters } : overall);
    const word =
      overall.quote && slotExamples.every(({ affixes }) => affixes.quote)
        ? overall
        : (inferLiteralStyle(slotExamples.filter(isSingleWord), notation) ?? overall);
    const known: SlotType["known"] = [];
    for (const [text, uses] of Map.groupBy(slotExamples, getLowerCaseText)) {
      const style = isSingleWord({ text }) ? word : phrase;
      const isRegular = (use: FormatExample): boolean =>
        (isVerbatim || style.letters !== "typed") &&
        formatLiteral(use.text, style, notation)?.join("\n") === joinFormTokens(use);
      if (notation.family === "slots" || uses.some(isRegular)) continue;
      known.push([text, findMostFrequent(uses.map(joinFormTokens))!.split("\n")]);
    }
    const { isNumeric } = slotExamples[0];
    const closed = isNumeric
      ? undefined
      : inferClosedValueSet(slotExamples.map(({ text }) => text));
    slotTypes.set(label, {
      name,
      label,
      isNumeric,
      ...(closed && { closed }),
      word,
      phrase,
      known,
    });
  }
  return slotTypes;
}

export function createValueFormatter(
  slotType: SlotType,
  notation: Notation,
): (text: string) => string[] | undefined {
  const known = new Map(slotType.known);
  return (text) => {
    const style = isSingleWord({ text }) ? slotType.word : slotType.phrase;
    // Databases disagree on how to escape a LIKE wildcard, and an unescaped one matches any row.
    const isLikePattern = notation.family === "sql" && (style.prefix + style.suffix).includes("%");
    const isWildcard = isLikePattern && /%|^_+$/.test(text);
    return (
      known.get(text.toLowerCase()) ??
      (isWildcard ? undefined : formatLiteral(text, style, notation))
    );
  };
}
