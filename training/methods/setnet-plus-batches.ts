/** Batch sampling for `setnet-plus`: recombined labeled and confidently pseudo-labeled pairs. */
import { bucketByLength, createShuffledSampler } from "../batching.js";
import { arange, sortBy } from "../../common/collections.js";
import type { EncodedExample } from "../../parser/models/network.js";
import type { Objective } from "../recipe.js";
import type { PseudoLabel } from "../run-plan.js";
import type { PreprocessedData } from "../preprocess.js";
import type { CompactPair } from "../../parser/notation/compact-form.js";
import type { RecombineFn } from "../augmentation/recombination.js";

const WORD_DROPOUT = 0.2;
/** Upper bound on the expected fraction of pseudo-labeled examples in a batch. */
const MAX_PSEUDO_LABEL_FRACTION = 0.5;
/** Batches sampled at once and bucketed by length. */
const LENGTH_BUCKET_COUNT = 4;

function selectConfidentPseudoLabels(
  { corpus, units }: PreprocessedData,
  labels: readonly PseudoLabel[],
  keepFraction: number,
): CompactPair[] {
  const usable = arange(labels.length).filter((i) => labels[i].confidence > 0);
  return sortBy(usable, (i) => -labels[i].confidence)
    .slice(0, Math.round(keepFraction * usable.length))
    .map((i) => ({ words: corpus[i], symbols: units.decode(labels[i].tokens) }));
}

/** `keepFraction` is the fraction of valid pseudo-labels that is used, most confident first. */
export function createBatchSampler(
  data: PreprocessedData,
  recombine: RecombineFn,
  batchSize: number,
  keepFraction: number,
): Objective["sampleBatches"] {
  const { pairs, sourceVocabulary, units } = data;
  return (count, random, labels) => {
    const pseudoLabeled = selectConfidentPseudoLabels(data, labels, keepFraction);
    const pseudoLabelFraction = Math.min(
      MAX_PSEUDO_LABEL_FRACTION,
      pseudoLabeled.length / (pseudoLabeled.length + pairs.length),
    );
    const sampleLabeled = createShuffledSampler(pairs, random);
    const samplePseudoLabeled = createShuffledSampler(pseudoLabeled, random);
    const sampleExample = (): EncodedExample => {
      const original = random.nextBernoulli(pseudoLabelFraction)
        ? samplePseudoLabeled()
        : sampleLabeled();
      const pair = recombine(original, random);
      return {
        source: sourceVocabulary
          .encode(pair.words)
          .map((id) => (random.nextBernoulli(WORD_DROPOUT) ? sourceVocabulary.size + id : id)),
        target: units.encode(pair.symbols),
      };
    };
    const batches: EncodedExample[][] = [];
    while (batches.length < count) {
      const examples = arange(LENGTH_BUCKET_COUNT * batchSize).map(sampleExample);
      batches.push(...bucketByLength(examples, LENGTH_BUCKET_COUNT, random));
    }
    return batches.slice(0, count);
  };
}
