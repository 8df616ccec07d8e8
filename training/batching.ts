import { splitEvenly, arange, sortBy } from "../common/collections.js";
import type { EncodedExample } from "../parser/models/network.js";
import type { Random } from "../common/random.js";

/** Splits `examples` into `count` shuffled batches of similar target length. */
export function bucketByLength(
  examples: readonly EncodedExample[],
  count: number,
  random: Random,
): EncodedExample[][] {
  const sorted = sortBy(
    examples,
    ({ target }) => (target.length + 1) * (1 + 2 * random.nextFloat()),
  );
  return random.toShuffled(splitEvenly(sorted, count));
}

/** Samples `count` batches of up to `maxTokens` source or target tokens, without padding. */
export function sampleTokenBatches(
  examples: readonly EncodedExample[],
  maxTokens: number,
  count: number,
  random: Random,
): EncodedExample[][] {
  const sample = createShuffledSampler(examples, random);
  let next = sample();
  return arange(count).map(() => {
    const batch: EncodedExample[] = [];
    let [sourceTokens, targetTokens] = [0, 0];
    for (; batch.length < examples.length; next = sample()) {
      sourceTokens += next.source.length;
      targetTokens += next.target.length + 1;
      if (batch.length > 0 && Math.max(sourceTokens, targetTokens) > maxTokens) break;
      batch.push(next);
    }
    return batch;
  });
}

/** An infinite sampler without replacement that reshuffles after each pass. */
export function createShuffledSampler<T>(items: readonly T[], random: Random): () => T {
  let remaining: T[] = [];
  return () => (remaining.length > 0 ? remaining : (remaining = random.toShuffled(items))).pop()!;
}

/** Samples `count` batches of at most `batchSize`, in as many passes over `examples` as needed. */
export function sampleBatches(
  examples: readonly EncodedExample[],
  batchSize: number,
  count: number,
  random: Random,
): EncodedExample[][] {
  const batchesPerPass = Math.max(1, Math.ceil(examples.length / batchSize));
  const batches: EncodedExample[][] = [];
  while (batches.length < count) batches.push(...bucketByLength(examples, batchesPerPass, random));
  return batches.slice(0, count);
}
