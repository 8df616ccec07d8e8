/** Words that modify an adjacent number, as in "minus $7" or "2 million". */
import { sum } from "../../common/math.js";
import { normalizeText } from "../../common/unicode.js";
import { stripTrailingZeros } from "../notation/lexer.js";
import type { Pair } from "../tokens.js";
import { isMinusSign, NUMBER_SUFFIXES, parseNumber } from "./parse-number.js";
import { type SegmentedSentence, segmentSentence, type Word } from "./words.js";

const SIGN_WORDS = ["minus", "negative"];
const CURRENCY_PATTERN = /^\p{Sc}$/u;

/** Excludes modifiers that the forms mostly do not apply, as when "price minus 7" yields 7. */
export function learnNumberModifiers(labeled: readonly Pair[]): string[] {
  return [...SIGN_WORDS, ...new Set(NUMBER_SUFFIXES)].filter((modifier) => {
    const votes = labeled.map(({ utterance, form }) => {
      if (!utterance.join(" ").toLowerCase().includes(modifier)) return 0;
      const formNumbers = (form.join(" ").match(/-?\d+(\.\d+)?/g) ?? []).map(stripTrailingZeros);
      const countMatches = (modifiers: string[]): number =>
        mergeNumberModifiers(segmentSentence(utterance), modifiers).words.filter(
          ({ number }) => number !== undefined && formNumbers.includes(stripTrailingZeros(number)),
        ).length;
      return countMatches([modifier]) - countMatches([]);
    });
    return sum(votes) >= 0;
  });
}

/** Merges each number with its modifiers. Its `text` is then normalized for `parseNumber`. */
export function mergeNumberModifiers(
  { text, words }: SegmentedSentence,
  modifiers: string[],
): SegmentedSentence {
  const merged: Word[] = [];
  for (let index = 0; index < words.length; index++) {
    let word = words[index];
    if (word.number !== undefined) {
      for (const suffix of NUMBER_SUFFIXES.filter((name) => modifiers.includes(name))) {
        const keys = suffix.split(" ");
        if (!keys.every((key, i) => words[index + 1 + i]?.key === key)) continue;
        const extended = reparseNumberWord(word, `${word.text} ${suffix}`);
        if (extended) word = { ...extended, end: words[(index += keys.length)].end };
      }
      word = consumeSign(merged, word, modifiers) ?? word;
    }
    merged.push(word);
  }
  return { text, words: merged };
}

function reparseNumberWord(word: Word, text: string): Word | undefined {
  const number = parseNumber(normalizeText(text, "NFKC").toLowerCase());
  return number === undefined ? undefined : { ...word, text, key: number, number };
}

/** If `preceding` ends in a minus sign, removes that and returns the negated `word`. */
function consumeSign(preceding: Word[], word: Word, modifiers: string[]): Word | undefined {
  const hasCurrency = CURRENCY_PATTERN.test(preceding.at(-1)?.key ?? "");
  const index = preceding.length - (hasCurrency ? 2 : 1);
  if (index < 0) return undefined;
  const [earlier, sign, later] = [preceding[index - 1], preceding[index], preceding[index + 1]];
  // "$5-$10" is a range.
  const isDash =
    isMinusSign(sign.text) &&
    sign.end === later?.start &&
    (earlier?.end !== sign.start || earlier.isPunctuation);
  const isWord = SIGN_WORDS.includes(sign.key) && modifiers.includes(sign.key);
  const negative = isDash || isWord ? reparseNumberWord(word, `-${word.text}`) : undefined;
  if (!negative) return undefined;
  preceding.splice(index, 1);
  return hasCurrency ? negative : { ...negative, start: sign.start };
}
