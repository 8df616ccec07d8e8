/**
 * The slot tagger's features. Each is a hash of its template and its values, because string
 * concatenation and lookup would dominate the parsing time.
 */
import { hashKey, randomBits } from "../../common/random.js";
import { type BoundaryRules, findQuotedSpans, listCandidateNames } from "./span-boundaries.js";
import { getTagCounts, OUTSIDE_TAG, type TagCounts, type TagHistogram } from "./tag-counts.js";
import type { Word } from "./words.js";

export interface FeatureSet<T> {
  /** For each word: its features as any word of a value, as the first, and as the last. */
  inside: T[][];
  first: T[][];
  last: T[][];
  /** For quoted, gazetteer and previously labeled spans, by `getSpanIndex`. */
  span: Map<number, T[]>;
  sentence: T[];
}

export interface FeatureResources extends BoundaryRules {
  tagCounts: TagCounts;
}

export const MAX_SPAN_LENGTH = 24;

/** These numbers are hashed into stored features: never change them. */
const TEMPLATES = {
  word: 1,
  shape: 2,
  tagProfile: 3,
  suffix: 4,
  prefix: 5,
  bigram: 6,
  wordSlotType: 7,
  next: 8,
  second: 9,
  third: 10,
  nextTwo: 11,
  nextTagProfile: 12,
  spanFrequency: 13,
  spanSlotType: 14,
  seenSpanLength: 15,
  gazetteerType: 16,
  gazetteerSpanLength: 17,
  length: 18,
  intent: 19,
  quoted: 20,
};
const TEMPLATE_OFFSETS = { first: 100, last: 200, sentence: 300 };
/** Longer spans share this length's feature. */
const MAX_LENGTH_BUCKET = 6;
/** The value of positions outside the sentence. */
const PADDING_FEATURE = 0;

/** 30 bits, which V8 keeps unboxed. */
function hashFeature(template: number, a: number, b = 0): number {
  return randomBits(randomBits(randomBits(template, 0), a), b) >>> 2;
}

export const hashLengthFeature = (length: number): number =>
  hashFeature(TEMPLATES.length, Math.min(length, MAX_LENGTH_BUCKET));
export const hashIntentFeature = (intent: number): number => hashFeature(TEMPLATES.intent, intent);

export function getSpanIndex(start: number, end: number): number {
  return start * MAX_SPAN_LENGTH + end - start - 1;
}

function getWordShape(word: Word): string {
  const { number } = word;
  if (number !== undefined) return `number ${Math.min(5, number.length)}`;
  return word.text
    .replace(/\p{Lu}+/gu, "A")
    .replace(/[^A\P{L}]+/gu, "a")
    .replace(/\d+/g, "0")
    .slice(0, 4);
}

const bucketCount = (count: number): number =>
  count >= 20 ? 3 : count >= 4 ? 2 : Math.min(1, count);

/** Encodes a word's bucketed counts outside and inside values as one positive integer. */
function computeTagProfile(histograms: TagHistogram): number {
  const outside = histograms.find(([tag]) => tag === OUTSIDE_TAG)?.[1] ?? 0;
  const inside = histograms.reduce((sum, [, count]) => sum + count, -outside);
  return 1 + 8 * bucketCount(outside) + 2 * bucketCount(inside) + Number(outside > inside);
}

function extractSpanFeatures(
  words: Word[],
  histograms: TagHistogram[],
  resources: FeatureResources,
  excluded?: TagCounts,
): FeatureSet<number>["span"] {
  const { tagCounts, gazetteer, maxSpanLength } = resources;
  const featuresBySpan = new Map<number, number[]>();
  const canBeInName = (index: number): boolean =>
    gazetteer.size > 0 || histograms[index].some(([tag]) => tag !== OUTSIDE_TAG);
  for (const start of words.keys()) {
    for (const { last, key } of listCandidateNames(words, start, maxSpanLength, canBeInName)) {
      const size = last > start ? 2 : 1;
      const features: number[] = [];
      for (const [tag, count] of getTagCounts(` ${key}`, tagCounts, excluded)) {
        features.push(
          hashFeature(TEMPLATES.spanFrequency, tag, bucketCount(count)),
          hashFeature(TEMPLATES.spanSlotType, tag),
          hashFeature(TEMPLATES.seenSpanLength, size),
        );
      }
      for (const { type = "" } of gazetteer.get(key) ?? []) {
        features.push(
          hashFeature(TEMPLATES.gazetteerType, hashKey(type)),
          hashFeature(TEMPLATES.gazetteerSpanLength, size),
        );
      }
      if (features.length > 0) featuresBySpan.set(getSpanIndex(start, last + 1), features);
    }
  }
  for (const [first, last] of findQuotedSpans(words, maxSpanLength)) {
    const span = getSpanIndex(first, last + 1);
    const features = featuresBySpan.get(span) ?? [];
    featuresBySpan.set(span, [...features, hashFeature(TEMPLATES.quoted, 0)]);
  }
  return featuresBySpan;
}

/** `excluded` is a training sentence's own tag counts, which are left out. */
export function extractFeatures(
  words: Word[],
  resources: FeatureResources,
  excluded?: TagCounts,
): FeatureSet<number> {
  const histograms = words.map(({ key }) => getTagCounts(key, resources.tagCounts, excluded));
  const keys = words.map(({ key }) => hashKey(key));
  const shapes = words.map((word) => hashKey(getWordShape(word)));
  const tagProfiles = histograms.map(computeTagProfile);
  // Trailing punctuation is excluded from the context, so that features do not depend on it.
  const length = words.findLastIndex((word) => !word.isPunctuation) + 1;
  const getPadded = (values: number[], index: number): number =>
    index >= 0 && index < length ? values[index] : PADDING_FEATURE;

  const extractBoundaryFeatures = (offset: number, index: number, direction: number): number[] => {
    const next = getPadded(keys, index + direction);
    const second = getPadded(keys, index + 2 * direction);
    return [
      hashFeature(offset + TEMPLATES.word, keys[index]),
      hashFeature(offset + TEMPLATES.tagProfile, tagProfiles[index]),
      hashFeature(offset + TEMPLATES.next, next),
      hashFeature(offset + TEMPLATES.second, second),
      hashFeature(offset + TEMPLATES.third, getPadded(keys, index + 3 * direction)),
      hashFeature(offset + TEMPLATES.nextTwo, next, second),
      hashFeature(offset + TEMPLATES.bigram, keys[index], next),
      // The first word is capitalized regardless of its tag.
      hashFeature(
        offset + TEMPLATES.shape,
        shapes[index] + Number(index === 1),
        getPadded(shapes, index + direction),
      ),
      hashFeature(offset + TEMPLATES.nextTagProfile, getPadded(tagProfiles, index + direction)),
    ];
  };
  const extractInsideFeatures = ({ key }: Word, index: number): number[] => {
    const features = [
      hashFeature(TEMPLATES.word, keys[index]),
      hashFeature(TEMPLATES.shape, shapes[index], Number(index === 0)),
      hashFeature(TEMPLATES.tagProfile, tagProfiles[index]),
      hashFeature(TEMPLATES.suffix, hashKey(key.slice(-3))),
      hashFeature(TEMPLATES.prefix, hashKey(key.slice(0, 4))),
      hashFeature(TEMPLATES.bigram, keys[index], getPadded(keys, index - 1)),
    ];
    const maxCount = histograms[index].reduce((max, [, count]) => Math.max(max, count), 0);
    for (const [tag, count] of histograms[index])
      if (5 * count >= maxCount) features.push(hashFeature(TEMPLATES.wordSlotType, tag));
    return features;
  };
  const contextKeys = keys.slice(0, length);
  return {
    inside: words.map(extractInsideFeatures),
    first: words.map((_, index) => extractBoundaryFeatures(TEMPLATE_OFFSETS.first, index, -1)),
    last: words.map((_, index) => extractBoundaryFeatures(TEMPLATE_OFFSETS.last, index, 1)),
    span: extractSpanFeatures(words, histograms, resources, excluded),
    sentence: [
      ...contextKeys.map((key) => hashFeature(TEMPLATE_OFFSETS.sentence + TEMPLATES.word, key)),
      ...contextKeys.map((key, index) =>
        hashFeature(TEMPLATE_OFFSETS.sentence + TEMPLATES.bigram, key, getPadded(keys, index - 1)),
      ),
    ],
  };
}

export function mapFeatures<A, B>(
  features: FeatureSet<A>,
  transform: (feature: A) => B,
): FeatureSet<B> {
  const mapList = (list: A[]): B[] => list.map(transform);
  return {
    inside: features.inside.map(mapList),
    first: features.first.map(mapList),
    last: features.last.map(mapList),
    span: new Map([...features.span].map(([span, list]) => [span, mapList(list)])),
    sentence: mapList(features.sentence),
  };
}
