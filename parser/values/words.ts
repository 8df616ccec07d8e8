/** Word segmentation of raw sentences, in any script. */
import { stem } from "porter2";
import { normalizeText } from "../../common/unicode.js";
import { MAX_UTTERANCE_TOKENS, type Tokens } from "../tokens.js";
import { parseNumberWords } from "./number-words.js";
import { NUMBER_SOURCE, parseNumber } from "./parse-number.js";

export interface Word {
  /** Character offsets in the sentence. */
  start: number;
  end: number;
  text: string;
  /** `text` with case, character width and digit grouping normalized. */
  key: string;
  /** Punctuation can be part of a value, but is not a source token. */
  isPunctuation: boolean;
  /** The numeric value in digits, if any. */
  number?: string;
}

export interface SegmentedSentence {
  text: string;
  words: Word[];
}

/** In these scripts each character is a word. `Intl.Segmenter` would differ between machines. */
const UNSPACED_SCRIPTS = ["Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar"]
  .map((script) => `\\p{sc=${script}}`)
  .join("");
const WORD_PATTERN = new RegExp(
  `[${UNSPACED_SCRIPTS}]\\p{M}*|${NUMBER_SOURCE}|(?:(?![${UNSPACED_SCRIPTS}])[\\p{L}\\p{M}\\p{N}])+|\\S`,
  "giu",
);
const PUNCTUATION_PATTERN = /^(?![#%&@])[\p{P}\p{C}`´]$/u;

const UNSPACED_SCRIPT_PATTERN = new RegExp(`^[${UNSPACED_SCRIPTS}]`, "u");

export function segmentWords(sentence: string): Word[] {
  const pieces = [...sentence.matchAll(WORD_PATTERN)];
  const normalizedPieces = pieces.map(([text]) =>
    normalizeText(text, "NFKC").toLowerCase().replace(/[‘’]/, "'"),
  );
  const words: Word[] = [];
  for (let index = 0, next; index < pieces.length; index = next) {
    // A multi-word number becomes one word.
    next = parseNumberWords(normalizedPieces, index)?.end ?? index + 1;
    const [start, last] = [pieces[index].index, pieces[next - 1]];
    const end = last.index + last[0].length;
    const text = sentence.slice(start, end);
    const normalized =
      next === index + 1 ? normalizedPieces[index] : normalizedPieces.slice(index, next).join(" ");
    const number = parseNumber(normalized);
    // "one" and "5th" are also ordinary words, and digits with a leading zero are an identifier.
    const key =
      number === undefined || /^(\p{L}+|0\d+|\d+\p{L}+)$/u.test(normalized) ? normalized : number;
    words.push({ start, end, text, key, isPunctuation: PUNCTUATION_PATTERN.test(text), number });
  }
  return words;
}

export function segmentSentence(utterance: Tokens): SegmentedSentence {
  const text = utterance.join(" ");
  return { text, words: segmentWords(text) };
}

/** Returns an error clause if `utterance` has more than `MAX_UTTERANCE_TOKENS` words. */
export function getUtteranceLengthError(utterance: string): string | undefined {
  if (utterance.length <= MAX_UTTERANCE_TOKENS) return undefined;
  const { length } = segmentWords(utterance);
  if (length <= MAX_UTTERANCE_TOKENS) return undefined;
  return `the utterance has ${length} words, and the limit is ${MAX_UTTERANCE_TOKENS}`;
}

export function isUnspacedScript({ text }: Word): boolean {
  return UNSPACED_SCRIPT_PATTERN.test(text);
}

/** Excludes punctuation. */
export function getWordKeys(words: readonly Word[]): string[] {
  return words.flatMap((word) => (word.isPunctuation ? [] : word.key));
}

/** Includes the boundary bigrams, padded with the empty string. */
export function listBigrams(words: Tokens): string[] {
  return [...words, ""].map((word, index) => `${words[index - 1] ?? ""} ${word}`);
}

/** A normalized lookup key for a name. */
export function joinWordKeys(words: readonly Word[]): string {
  return getWordKeys(words).join(" ");
}

export function computeTextKey(text: string): string {
  return joinWordKeys(segmentWords(text));
}

/** Escapes a word such as `x86`, which would match `isPlaceholder`. */
export function escapePlaceholderLookalike(word: string): string {
  return word.replace(/^[a-z]+\d+$/, "$&'");
}

/** The network's source token for a word. */
export function toSourceToken({ key }: Pick<Word, "key">, stems: boolean): string {
  return escapePlaceholderLookalike(stems && /^[a-z]+$/.test(key) ? stem(key) : key);
}

/** A key that ignores case, spacing and punctuation. */
export function normalizeUtterance(utterance: string): string {
  return computeTextKey(normalizeText(utterance));
}
