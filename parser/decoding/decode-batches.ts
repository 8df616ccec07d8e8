import { sortBy, splitEvenly } from "../../common/collections.js";
import type { Tokens } from "../tokens.js";

/** Small enough that a few hundred utterances are still distributed over several workers. */
const MAX_BATCH_SIZE = 128;
/** Bounds a batch's memory for long utterances. */
const MAX_BATCH_WORDS = 8192;

export interface DecodeBatches {
  batches: Tokens[][];
  /** Utterance `i` is `batches.flat()[inverseIndices[i]]`. */
  inverseIndices: number[];
}

/** Deduplicates `utterances` and buckets them by length. A row's rounding depends on its batch. */
export function createDecodeBatches(utterances: readonly Tokens[]): DecodeBatches {
  const texts = utterances.map((utterance) => utterance.join(" "));
  const distinct = new Map(texts.map((text, i) => [text, utterances[i]]));
  const sorted = sortBy([...distinct], ([, utterance]) => utterance.length);
  const indexByText = new Map(sorted.map(([text], index) => [text, index]));
  const buckets = splitEvenly(
    sorted.map(([, utterance]) => utterance),
    Math.ceil(sorted.length / MAX_BATCH_SIZE),
  );
  return {
    batches: buckets.flatMap((bucket) => {
      const paddedWordCount = bucket.length * bucket[bucket.length - 1].length;
      return splitEvenly(bucket, Math.max(1, Math.ceil(paddedWordCount / MAX_BATCH_WORDS)));
    }),
    inverseIndices: texts.map((text) => indexByText.get(text)!),
  };
}
