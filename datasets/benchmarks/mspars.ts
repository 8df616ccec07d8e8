/** MSParS (NLPCC 2019, shared task 2), whole or as a split of its development set. */
import { countOccurrences } from "../../common/collections.js";
import { Random } from "../../common/random.js";
import type { Pair } from "../../parser/tokens.js";
import type { Dataset } from "../../training/dataset.js";
import {
  type PinnedFile,
  type BenchmarkDefinition,
  type DatasetSplits,
  defineSplitFiles,
} from "./definition.js";

const MSPARS_BASE_URL =
  "https://raw.githubusercontent.com/msra-nlc/MSParS/36bfec7ac391f5dfed5d61fa2789eaccbf8a52a6/data";

export const MSPARS_FILES = {
  train: {
    file: "mspars/MSParS.train",
    gitBlobSha1: "4f4e836f5e26dda4e69211bc62c0bba2c2f44c55",
    // An upper bound. Extrapolated from the development set, the file has about 24 MB.
    bytes: 40_000_000,
    urls: [`${MSPARS_BASE_URL}/MSParS.train`],
  },
  dev: {
    file: "mspars/MSParS.dev",
    sha256: "fd26b6e4ac15e25b61e124764dbf5c7b1cd37b1347d74177a50e4d0bda9459f3",
    contentSha256: "831153a0aad0ed2a8572001332fe27b35f1461292340b2b67c70c07823f13638",
    bytes: 3329368,
    urls: [`${MSPARS_BASE_URL}/MSParS.dev`],
  },
  /** Published without forms. */
  test: {
    file: "mspars/MSParS.test",
    sha256: "0b24e0974e8b28fd836f183d7b0d075bf0a0a89919088557c2d75a5141b4511a",
    bytes: 1780828,
    urls: [`${MSPARS_BASE_URL}/MSParS.test`],
  },
  /** The questions of the training set. */
  questions: {
    file: "mspars/train-questions.txt",
    sha256: "0b5be067629a1d0af4943417be54b408d9289bb0d3eba32829217f02cb0f5b75",
    contentSha256: "0e8711b89624b43828788012f676476b8b7b5bea525efd0bc3600dc8c39d34b4",
    bytes: 3440510,
    urls: [
      "https://raw.githubusercontent.com/ysw361564483/transformer/c99871807056211d9592e1ccd07301982ffec259/data/train/question_raw.txt",
    ],
  },
} satisfies Record<string, PinnedFile>;

const MAX_TEST_SIZE = 1000;

export const MSPARS_CONFIG: Pick<Dataset, "entityRule" | "unorderedOperators" | "paperSettings"> = {
  entityRule: {
    namespaces: ["mso:", "r-mso:", "dev:", "r-dev:"],
    operators: (
      "( ) ||| ?x ?y lambda exist and or equal isa count max min argmax argmin argmore argless " +
      // The rank of a superlative, which does not occur in the question.
      "1"
    ).split(" "),
  },
  unorderedOperators: ["and", "or"],
  paperSettings: { hidden: 200, dropout: 0.3, epochs: 20 },
};

const { train, dev, test, questions } = MSPARS_FILES;

export const mspars: BenchmarkDefinition = {
  ...MSPARS_CONFIG,
  sources: [dev, questions, test],
  loadSplits: async (reader) =>
    splitDevelopmentSet(await reader.readPairs(dev), await reader.readLines(questions)),
};

/** The test set has no forms, so the paper scores on the development set. */
export const msparsFull: BenchmarkDefinition = {
  ...MSPARS_CONFIG,
  ...defineSplitFiles({ train, test: dev, formless: test }),
};

/** Test questions are disjoint from training ones, and both from the unlabeled corpus. */
function splitDevelopmentSet(pairs: Pair[], questions: string[]): DatasetSplits {
  const getText = ({ utterance }: Pair): string => utterance.join(" ");
  const counts = countOccurrences(pairs.map(getText));
  const uniquePairs = pairs.filter((pair) => counts.get(getText(pair)) === 1);
  const testSize = Math.min(MAX_TEST_SIZE, Math.ceil(pairs.length / 9));
  const test = new Set(new Random("mspars").toShuffled(uniquePairs).slice(0, testSize));
  return {
    train: pairs.filter((pair) => !test.has(pair)),
    test: [...test],
    unlabeled: [...new Set(questions)].filter((question) => !counts.has(question)),
  };
}
