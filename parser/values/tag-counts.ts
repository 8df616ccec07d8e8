/** Counts how often each word and each whole value occurred with each slot type. */
import { z } from "zod";
import { memoize } from "../../common/collections.js";
import type { Range } from "../../common/range.js";
import { joinWordKeys, type Word } from "./words.js";

export interface SlotSpan extends Range {
  slotType: number;
}

export interface TaggedSentence {
  words: Word[];
  spans: SlotSpan[];
}

/** The tag of a word outside all values. */
export const OUTSIDE_TAG = -1;

export const tagCountsSchema = z.array(z.tuple([z.string(), z.array(z.tuple([z.int(), z.int()]))]));

export type TagHistogram = [tag: number, count: number][];

/** A whole value's key starts with a space, which no word contains. */
export type TagCounts = Map<string, TagHistogram>;

/** Maps all multi-digit numbers of one length to one key: the digits do not predict a slot type. */
export function normalizeDigits(words: readonly Word[]): Word[] {
  return words.map((word) =>
    /^\d\d+$/.test(word.key) ? { ...word, key: "1".repeat(Math.min(6, word.key.length)) } : word,
  );
}

export function countTags(sentences: readonly TaggedSentence[]): TagCounts {
  const tagCounts: TagCounts = new Map();
  const getHistogram = memoize((): TagHistogram => [], tagCounts);
  const increment = (key: string, tag: number): void => {
    const histogram = getHistogram(key);
    const entry = histogram.find(([other]) => other === tag);
    if (entry) entry[1]++;
    else histogram.push([tag, 1]);
  };
  for (const { words, spans } of sentences) {
    words.forEach(({ key }, index) =>
      increment(
        key,
        spans.find(({ start, end }) => start <= index && index < end)?.slotType ?? OUTSIDE_TAG,
      ),
    );
    for (const { start, end, slotType } of spans)
      increment(` ${joinWordKeys(words.slice(start, end))}`, slotType);
  }
  return tagCounts;
}

/** Subtracts `excluded`, a training sentence's own counts, for a leave-one-out estimate. */
export function getTagCounts(
  key: string,
  tagCounts: TagCounts,
  excluded?: TagCounts,
): TagHistogram {
  const all = tagCounts.get(key) ?? [];
  const excludedCounts = excluded?.get(key);
  if (!excludedCounts) return all;
  const remaining = all.map(([tag, count]): TagHistogram[number] => [
    tag,
    count - (excludedCounts.find(([other]) => other === tag)?.[1] ?? 0),
  ]);
  return remaining.filter(([, count]) => count > 0);
}
