/** The synthetic `demo` dataset, sampled from a seeded grammar. */
import type { Pair } from "../../../parser/tokens.js";
import type { Dataset } from "../../../training/dataset.js";
import type { BenchmarkDefinition, DatasetSplits } from "../definition.js";
import { samplePair } from "./grammar.js";

const SPLIT_SIZES = { train: 800, dev: 200, test: 200 };

const DEMO_CONFIG = {
  unorderedOperators: ["and", "or"],
  paperSettings: { hidden: 64, dropout: 0.2, epochs: 120 },
};

export const demo: BenchmarkDefinition = {
  ...DEMO_CONFIG,
  sources: [],
  loadSplits: generateSplits,
};

export function createDemoDataset(): Dataset {
  return { name: "demo", ...generateSplits(), ...DEMO_CONFIG };
}

function generateSplits(): DatasetSplits {
  const random = createParkMillerGenerator(20_240_607);
  // Utterances are distinct, so that the test set does not overlap the training set.
  const distinct = new Map<string, Pair>();
  while (distinct.size < SPLIT_SIZES.train + SPLIT_SIZES.dev + SPLIT_SIZES.test) {
    const pair = samplePair(random);
    distinct.set(pair.utterance.join(" "), pair);
  }
  const pairs = [...distinct.values()];
  return {
    train: pairs.splice(0, SPLIT_SIZES.train),
    dev: pairs.splice(0, SPLIT_SIZES.dev),
    test: pairs,
  };
}

/** The MINSTD generator. Its products are exact in a double. */
function createParkMillerGenerator(seed: number): () => number {
  const modulus = 2 ** 31 - 1;
  let state = seed;
  return () => (state = (state * 48_271) % modulus) / modulus;
}
