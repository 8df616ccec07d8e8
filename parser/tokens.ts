/** Token sequences, their length limits, the reserved ids, and whitespace tokenization. */
import { normalizeText } from "../common/unicode.js";

export type Tokens = readonly string[];

export interface Pair {
  utterance: Tokens;
  form: Tokens;
  /** The question type, if the dataset has one. Only metrics read it. */
  type?: string;
}

/** Attention and the arena grow with the product of the utterance's and the form's length. */
export const MAX_UTTERANCE_TOKENS = 1000;
export const MAX_FORM_TOKENS = 2000;
/** Bounds the recursion that compares and formats forms. */
export const MAX_FORM_DEPTH = 200;

export const END_ID = 0;
export const UNKNOWN_ID = 1;
/** The decoder's first input. No target contains `UNKNOWN_ID`, so that id is reused. */
export const START_ID = UNKNOWN_ID;

/** Lower-cases `text` and strips sentence punctuation, to match the benchmarks' utterances. */
export function tokenizeUtterance(text: string): string[] {
  return text
    .toLowerCase()
    .split(/\s+/)
    .map((word) => word.replace(/^["“(]+|(?<![?!.,;"”)])[?!.,;"”)]+$/g, ""))
    .filter(Boolean);
}

/** Splits at whitespace only, so that values can be copied verbatim. */
export function splitRawUtterance(sentence: string): string[] {
  return normalizeText(sentence).match(/[^\s\p{Cc}\u200b]+/gu) ?? [];
}

export function splitAtSpaces(text: string): string[] {
  return text.match(/\S+/g) ?? [];
}

export function tokenizeForm(text: string): string[] {
  return text.match(/[(),]|[^\s(),]+/g) ?? [];
}

/** A placeholder is an entity's type and a number, such as `city0`. */
export function isPlaceholder(token: string): boolean {
  return /^[a-z]+\d+$/.test(token);
}

/** -1 unless `item` occurs exactly once. */
export function findUniqueIndex(items: Tokens, item: string): number {
  const index = items.indexOf(item);
  return index === items.lastIndexOf(item) ? index : -1;
}

export function tokenSequencesEqual(a: Tokens, b: Tokens): boolean {
  return a.length === b.length && a.every((token, i) => token === b[i]);
}
