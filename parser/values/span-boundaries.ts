/**
 * Where a value span may start and end. It splits no quotation or gazetteer name. Nor does it split
 * a token or include surrounding punctuation, unless a labeled value does.
 */
import type { Entity } from "./gazetteer.js";
import type { TaggedSentence } from "./tag-counts.js";
import { type Word, isUnspacedScript } from "./words.js";

/** The first and last word index inside each pair of double quotes. */
export function findQuotedSpans(words: readonly Word[], maxSpanLength: number): [number, number][] {
  const quotes = [...words.keys()].filter((index) => /^["“”„«»]$/.test(words[index].key));
  return quotes
    .flatMap((index, i): [number, number][] =>
      i % 2 === 1 ? [[quotes[i - 1] + 1, index - 1]] : [],
    )
    .filter(([first, last]) => first <= last && last - first < maxSpanLength);
}

/** The names that could start at `first`, shortest first, each with its `joinWordKeys` key. */
export function listCandidateNames(
  words: readonly Word[],
  first: number,
  maxSpanLength: number,
  canBeInName: (index: number) => boolean,
): { last: number; key: string }[] {
  const names: { last: number; key: string }[] = [];
  const end = words[first].isPunctuation ? first : Math.min(words.length, first + maxSpanLength);
  for (let last = first, key = ""; last < end; last++) {
    if (words[last].isPunctuation) continue;
    if (!canBeInName(last)) break;
    key += last > first ? ` ${words[last].key}` : words[last].key;
    names.push({ last, key });
  }
  return names;
}

export interface SpanBoundaries {
  /** One flag per word. */
  canStart: boolean[];
  canEnd: boolean[];
  isNumeric: boolean[];
}

export interface BoundaryRules {
  boundaryExceptions: string[];
  gazetteer: Map<string, Entity[]>;
  maxSpanLength: number;
}

/** A possessive may or may not be part of a name. */
const DEFAULT_BOUNDARY_EXCEPTIONS = ["close before 's"];

/** Punctuation that is part of the token that it starts, as in `.env`, `*.log` and `../a.txt`. */
const PREFIX_MARK_PATTERN = /^[./\\*_]$/;
const MAX_PREFIX_MARKS = 12;

/**
 * The start index of the token's punctuation prefix, if `index` is in it or directly follows it.
 */
function findMarkPrefix(words: readonly Word[], index: number): number | undefined {
  const isPrefixMark = (index: number): boolean =>
    PREFIX_MARK_PATTERN.test(words[index]?.key ?? "") &&
    words[index].end === words[index + 1]?.start;
  let [start, end] = [index, index];
  while (index - start < MAX_PREFIX_MARKS && isPrefixMark(start - 1)) start--;
  while (end - index < MAX_PREFIX_MARKS && isPrefixMark(end)) end++;
  const [previous, name, next] = [words[start - 1], words[end], words[end + 1]];
  if (start === end || name.isPunctuation) return undefined;
  if (previous?.end === words[start].start && !/^["'“‘([]$/.test(previous.key)) return undefined;
  const marks = words.slice(start, end).map(({ key }) => key);
  const isEllipsis = marks.length > 1 && marks.every((mark) => mark === ".");
  const isEmphasis = /^[*_]$/.test(marks[0]) && next?.key === marks[0];
  return isEllipsis || isEmphasis ? undefined : start;
}

/** The exception that a boundary at `index` needs, if any. The strings are stored in model.json. */
function getBoundaryException(
  words: readonly Word[],
  index: number,
  side: "open" | "close",
): string | undefined {
  const prefixStart = side === "open" ? findMarkPrefix(words, index) : undefined;
  if (prefixStart !== undefined) return prefixStart === index ? undefined : "open within a prefix";
  if (words[index].isPunctuation) return `${side} with ${words[index].key}`;
  const step = side === "open" ? -1 : 1;
  const isAdjacent = (i: number): boolean =>
    step < 0 ? words[i]?.end === words[i + 1].start : words[i]?.start === words[i - 1].end;
  const isAlphanumeric = (word: Word): boolean =>
    /[\p{L}\p{N}]/u.test(word.key) && !isUnspacedScript(word);
  const next = index + step;
  if (!isAdjacent(next) || isUnspacedScript(words[index]) || /^[,;]$/.test(words[next].key))
    return undefined;
  const neighborIndex = isAlphanumeric(words[next])
    ? next
    : isAdjacent(next + step) && isAlphanumeric(words[next + step])
      ? next + step
      : -1;
  if (neighborIndex < 0) return undefined;
  const isPossessive = step > 0 && words[next].key === "'" && words[neighborIndex].key === "s";
  return `${side} before ${isPossessive ? "'s" : neighborIndex === next ? "a word" : words[next].key}`;
}

/** The boundary exceptions of the labeled values, which are then allowed for all values. */
export function findBoundaryExceptions(sentences: readonly TaggedSentence[]): string[] {
  const found = sentences.flatMap(({ words, spans }) =>
    spans.flatMap(({ start, end }) =>
      [
        getBoundaryException(words, start, "open") ?? [],
        getBoundaryException(words, end - 1, "close") ?? [],
      ].flat(),
    ),
  );
  return [...new Set([...DEFAULT_BOUNDARY_EXCEPTIONS, ...found])];
}

/** The first and last word index of each leftmost-longest gazetteer match. */
function findGazetteerSpans(
  words: readonly Word[],
  { gazetteer, maxSpanLength }: BoundaryRules,
): [number, number][] {
  const found: [number, number][] = [];
  for (let first = 0; gazetteer.size > 0 && first < words.length; first++) {
    const names = listCandidateNames(words, first, maxSpanLength, () => true);
    const last = names.findLast(({ key }) => gazetteer.has(key))?.last ?? first;
    found.push([first, last]);
    first = last;
  }
  return found;
}

export function computeSpanBoundaries(
  words: readonly Word[],
  rules: BoundaryRules,
): SpanBoundaries {
  const [canStart, canEnd] = (["open", "close"] as const).map((side) =>
    words.map((_, index) => {
      const exception = getBoundaryException(words, index, side);
      return exception === undefined || rules.boundaryExceptions.includes(exception);
    }),
  );
  const quotedSpans = findQuotedSpans(words, rules.maxSpanLength);
  for (const [first, last] of [...quotedSpans, ...findGazetteerSpans(words, rules)]) {
    canStart.fill(false, first + 1, last + 1);
    canEnd.fill(false, first, last);
    if (last > first) canStart[first] = canEnd[last] = true;
  }
  return { canStart, canEnd, isNumeric: words.map((word) => word.number !== undefined) };
}
