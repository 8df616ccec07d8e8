/** JOBS: job listing queries with Prolog forms. */
import { defineSplitFiles, type BenchmarkDefinition } from "./definition.js";

export const jobs: BenchmarkDefinition = {
  // Published scores compare JOBS forms in order.
  unorderedOperators: [],
  paperSettings: { hidden: 150, dropout: 0.4, epochs: 95 },
  ...defineSplitFiles({
    train: {
      file: "jobs/train.txt",
      sha256: "8b20b1671ceae4048828d21f8ad843a8fe5e9d6c3a0c08c4b290b4c8703144ed",
      contentSha256: "d992d1034fa1661427ebc9dd1750ec6dec2e276e8ae54de5c70bc5c57282e03a",
      bytes: 59767,
      urls: [
        "https://raw.githubusercontent.com/graph4ai/graph4nlp/c5b6513d72443837016b804ff3aad941fd29db92/examples/pytorch/semantic_parsing/graph2seq/jobs/raw/train.txt",
        "https://raw.githubusercontent.com/JasperGuo/Unimer/b61e8ed68fdbd934c195fa968445540bfa897f2f/data/job/jobs_anonymous_prolog_train.txt",
        "https://raw.githubusercontent.com/jackrobsu/semantic-parsing/af75e9e610926cd3c9720c20ff7e62844042a743/data/seq2tree/jobqueries/data/train.txt",
      ],
    },
    test: {
      file: "jobs/test.txt",
      sha256: "dadd9dd1146ec793740ea4ac23ef58d090bf7368b16253e47d2207b0fbd25c1b",
      contentSha256: "732eac9b55d7e67b9c2bab4c9bf629c8ad374910c4ae5e306cc1e59f7a48eccb",
      bytes: 16166,
      urls: [
        "https://raw.githubusercontent.com/graph4ai/graph4nlp/c5b6513d72443837016b804ff3aad941fd29db92/examples/pytorch/semantic_parsing/graph2seq/jobs/raw/test.txt",
        "https://raw.githubusercontent.com/JasperGuo/Unimer/b61e8ed68fdbd934c195fa968445540bfa897f2f/data/job/jobs_anonymous_prolog_test.txt",
        "https://raw.githubusercontent.com/jackrobsu/semantic-parsing/af75e9e610926cd3c9720c20ff7e62844042a743/data/seq2tree/jobqueries/data/test.txt",
      ],
    },
  }),
};
