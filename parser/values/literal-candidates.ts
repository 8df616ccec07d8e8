/** Finds the form tokens that could be copied values, and their spans in the utterance. */
import { memoize } from "../../common/collections.js";
import type { Range } from "../../common/range.js";
import {
  isNumberLiteral,
  isStringLiteral,
  stripTrailingZeros,
  unquoteString,
} from "../notation/lexer.js";
import { isHeadToken } from "../notation/normalize-brackets.js";
import type { Notation } from "../notation/notation.js";
import type { Tokens } from "../tokens.js";
import { parseNumber } from "./parse-number.js";
import { isStructuralToken } from "./token-names.js";
import { joinWordKeys, type SegmentedSentence, segmentWords, type Word } from "./words.js";

/** The text around a value, such as the quotes of `'ohio'` or the type suffix of `ohio:s`. */
export interface LiteralAffixes {
  quote: string;
  prefix: string;
  suffix: string;
}

export interface LiteralCandidate {
  tokens: Range;
  affixes: LiteralAffixes;
  value: string;
  /** Its span in the utterance, if it occurs there. */
  words?: Range;
  /** The preceding names in the form, nearest first. */
  context: string[];
}

const MAX_UNQUOTED_WORDS = 8;
const SQL_CONNECTIVE_PATTERN = /^(like|ilike|in|not|between|and|is)$/i;

type LiteralInterpretation = Pick<LiteralCandidate, "affixes" | "value">;

/** The possible splits of `tokens` into affixes and a value, most likely first. */
function listLiteralInterpretations(tokens: Tokens, notation: Notation): LiteralInterpretation[] {
  const text = tokens.map((token) => token.trim()).join(" ");
  const toInterpretation = (quote: string, match: string[] | null): LiteralInterpretation[] =>
    match ? [{ affixes: { quote, prefix: match[1], suffix: match[3] }, value: match[2] }] : [];
  if (notation.family === "slots")
    return toInterpretation("", text.replace(/\\([\\[\]])/g, "$1").match(/()(.*)()/));
  if (isStringLiteral(text, notation))
    return toInterpretation(
      text[0],
      unquoteString(text, notation).match(/^([\s%]*)(.*?)([\s%]*)$/),
    );
  const patterns = [/()(.*)()/, /^()([^:]+)(:.+)$/, /^(.*\p{L}.*[.:])([^.:]+)()$/u];
  return patterns
    .slice(0, tokens.length > 1 ? 1 : undefined)
    .flatMap((pattern) => toInterpretation("", text.match(pattern)));
}

/** The word's numeric value under a decimal point and under a decimal comma. */
function listNumbers({ text, number }: Word): string[] {
  if (number === undefined) return [];
  return [number, parseNumber(text, true) ?? number].map(stripTrailingZeros);
}

/** Returns a function that lists the spans matching a value, closest matches first. */
function createSpanFinder(
  { text, words }: SegmentedSentence,
  aliases: Map<string, string[]>,
): (value: string) => Range[] {
  const createKeyFinder = (wordIndices: number[]): ((keys: string[]) => Range[]) => {
    const startsByKey = Map.groupBy(wordIndices.keys(), (index) => words[wordIndices[index]].key);
    return (keys) =>
      (startsByKey.get(keys[0]) ?? [])
        .filter((index) => keys.every((key, i) => words[wordIndices[index + i]]?.key === key))
        .map((index) => ({
          start: wordIndices[index],
          end: wordIndices[index + keys.length - 1] + 1,
        }));
  };
  const all = [...words.keys()];
  const findExact = createKeyFinder(all);
  const findWords = createKeyFinder(all.filter((index) => !words[index].isPunctuation));
  const numberIndices = Map.groupBy(
    all.flatMap((start) => listNumbers(words[start]).map((number) => ({ number, start }))),
    ({ number }) => number,
  );
  return memoize((value: string): Range[] => {
    const valueWords = segmentWords(value);
    const key = joinWordKeys(valueWords);
    if (!key) return [];
    const exact = findExact(valueWords.map((word) => word.key));
    const numbers = isNumberLiteral(value)
      ? (numberIndices.get(stripTrailingZeros(value)) ?? [])
      : [];
    return [
      ...exact.filter(
        ({ start, end }) => text.slice(words[start].start, words[end - 1].end) === value,
      ),
      ...exact,
      ...[key, ...(aliases.get(key) ?? [])].flatMap((name) => findWords(name.split(" "))),
      ...numbers.map(({ start }) => ({ start, end: start + 1 })),
    ];
  });
}

export function findLiteralCandidates(
  sentence: SegmentedSentence,
  form: Tokens,
  notation: Notation,
  aliases: Map<string, string[]>,
): LiteralCandidate[] {
  const { family } = notation;
  const canBeValue = (token: string): boolean => {
    if (family === "slots") return token !== "(" && token !== ")";
    if (family === "sql" || family === "json")
      return isStringLiteral(token, notation) || isNumberLiteral(token);
    return !isStructuralToken(token, notation);
  };
  const isKeyword = (index: number): boolean =>
    family === "call" &&
    !isNumberLiteral(form[index]) &&
    (form[index].endsWith(":") || /^([=<>!]+$|:)/.test(form[index + 1] ?? ""));
  const isLeaf = (index: number): boolean =>
    index < form.length &&
    !isHeadToken(form, index, family) &&
    !isKeyword(index) &&
    canBeValue(form[index]);
  const isUnquoted = (index: number): boolean =>
    isLeaf(index) && !isStringLiteral(form[index], notation);
  const findSpans = createSpanFinder(sentence, aliases);
  const isTaken = sentence.words.map(() => false);
  const isFree = ({ start, end }: Range): boolean => !isTaken.slice(start, end).includes(true);
  // The end of the most recently matched span.
  let previousEnd = 0;
  const candidates: LiteralCandidate[] = [];
  let context: string[] = [];
  for (let start = 0; start < form.length; start++) {
    if (isLeaf(start)) {
      let last = start + 1;
      const maxLength = family === "slots" ? Infinity : MAX_UNQUOTED_WORDS;
      while (last - start < maxLength && isUnquoted(start) && isUnquoted(last)) last++;
      const options: LiteralCandidate[] = [];
      for (let end = last; end > (family === "slots" ? last - 1 : start); end--) {
        for (const interpretation of listLiteralInterpretations(form.slice(start, end), notation)) {
          const spans = findSpans(interpretation.value);
          const words =
            spans.find((p) => p.start >= previousEnd && isFree(p)) ??
            spans.find(isFree) ??
            spans[0];
          options.push({ ...interpretation, tokens: { start, end }, words, context });
        }
      }
      const found = options.find((option) => option.words);
      const shortest = options.filter(
        ({ tokens }) => tokens.end === options[options.length - 1].tokens.end,
      );
      candidates.push(...(found ? [found] : shortest));
      if (found?.words) isTaken.fill(true, found.words.start, (previousEnd = found.words.end));
      start = (found ?? shortest[0]).tokens.end - 1;
      if (found && (found.affixes.quote || family === "slots")) continue;
    }
    const token = form[start];
    if (isNumberLiteral(token)) context = [`${context[0]} #`, ...context.slice(1)];
    else if (
      !isStructuralToken(token, notation) &&
      !(family === "sql" && SQL_CONNECTIVE_PATTERN.test(token))
    ) {
      // SQL table aliases differ only by number.
      context = [family === "sql" ? token.replace(/\d+/g, "") : token, ...context.slice(0, 1)];
    }
  }
  return candidates;
}
