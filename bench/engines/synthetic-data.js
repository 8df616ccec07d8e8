/** Synthetic data for benchmarks whose speed depends only on tensor shapes. */
import { arange } from "#dist/common/collections.js";
import { Random } from "#dist/common/random.js";

/** Lengths are uniform in 0.5 to 1.5 times the mean. Token ids are log-uniform (Zipf-like). */
export function createSyntheticDataset({ pairs, words, tokens, vocabulary }) {
  const random = new Random("made up");
  const sampleSequence = (prefix, length) =>
    arange(Math.round(length * (0.5 + random.nextFloat()))).map(
      () => prefix + (Math.floor(vocabulary ** random.nextFloat()) - 1),
    );
  return {
    name: "made-up",
    train: arange(pairs).map(() => ({
      utterance: sampleSequence("w", words),
      form: sampleSequence("t", tokens),
    })),
    test: [],
    unorderedOperators: [],
    paperSettings: { hidden: 150, dropout: 0.3, epochs: 1 },
    allTokens: arange(vocabulary).map((id) => `t${id}`),
  };
}

/** Returns up to `count` distinct sentences, each spliced from thirds of three `utterances`. */
export function createSplicedUtterances(utterances, count) {
  const random = new Random("spliced");
  const sampleThird = (index) => {
    const words = random.choice(utterances);
    return words.slice(...[index, index + 1].map((edge) => Math.round((edge * words.length) / 3)));
  };
  const lines = new Set();
  for (let attempt = 0; lines.size < count && attempt < 100 * count; attempt++)
    lines.add(arange(3).flatMap(sampleThird).join(" "));
  return [...lines];
}
