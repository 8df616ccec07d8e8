/** GeoQuery: US geography questions with lambda calculus forms. */
import { defineSplitFiles, type BenchmarkDefinition } from "./definition.js";

export const geo: BenchmarkDefinition = {
  unorderedOperators: ["and", "or"],
  paperSettings: { hidden: 150, dropout: 0.5, epochs: 90 },
  ...defineSplitFiles({
    train: {
      file: "geo/train.txt",
      sha256: "00c38e3f4bd2017c3395a9db74807fc4b9acaf92e85e901d210a895d5d286c19",
      contentSha256: "af2df38436f5ece2e9f49271589e79b0b24eda744653a69ebf8e48d7c97d0cac",
      bytes: 60082,
      urls: [
        "https://raw.githubusercontent.com/lukovnikov/parseq/65a4a2444d78779c3255e70a7897f77e73cdcdda/datasets/geo880dong/train.txt",
        "https://raw.githubusercontent.com/JasperGuo/Unimer/b61e8ed68fdbd934c195fa968445540bfa897f2f/data/geo/geo_anonymous_lambda_train.txt",
        "https://raw.githubusercontent.com/jackrobsu/semantic-parsing/af75e9e610926cd3c9720c20ff7e62844042a743/data/seq2seq/geoqueries/data/train.txt",
      ],
    },
    test: {
      file: "geo/test.txt",
      sha256: "2e81ac5bd1275598b623ad6465180304ef148405323033971af6bb5e6a2d20e6",
      contentSha256: "8b12b6a5e25a20d64624c346895d0adec5f8fde36f2b9529071ef6c1aa173b10",
      bytes: 29474,
      urls: [
        "https://raw.githubusercontent.com/lukovnikov/parseq/65a4a2444d78779c3255e70a7897f77e73cdcdda/datasets/geo880dong/test.txt",
        "https://raw.githubusercontent.com/JasperGuo/Unimer/b61e8ed68fdbd934c195fa968445540bfa897f2f/data/geo/geo_anonymous_lambda_test.txt",
        "https://raw.githubusercontent.com/jackrobsu/semantic-parsing/af75e9e610926cd3c9720c20ff7e62844042a743/data/seq2seq/geoqueries/data/test.txt",
        "https://raw.githubusercontent.com/akennardi/Semantic-Parsing/81d24382349321a9df981f630f9aacb79ef54809/Data/GEO/test.txt",
      ],
    },
  }),
};
