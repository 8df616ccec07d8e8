/** ATIS: flight queries with lambda calculus forms. */
import { defineSplitFiles, type BenchmarkDefinition } from "./definition.js";

export const atis: BenchmarkDefinition = {
  unorderedOperators: ["and", "or"],
  paperSettings: { hidden: 200, dropout: 0.4, epochs: 50 },
  ...defineSplitFiles({
    train: {
      file: "atis/train.txt",
      sha256: "e61312648b6ab271a50e1b82005881ef2eacc0891d0e4c65f40f4970fc780ddf",
      contentSha256: "e9bf6ea43a602e26ba1d8141e7e167b0bcf15020eac90d79d76efbe7418e1973",
      bytes: 636826,
      urls: [
        "https://raw.githubusercontent.com/thu-spmi/seq2seq-JAE/debbc213194af5b9e9d4c409d07d5326b6bc4ad8/data/atis/train.txt",
        "https://raw.githubusercontent.com/jackrobsu/semantic-parsing/af75e9e610926cd3c9720c20ff7e62844042a743/data/seq2seq/atis/data/train.txt",
      ],
    },
    dev: {
      file: "atis/dev.txt",
      sha256: "6c1f718eb09d93b30a516c3e553d6ff8a9fa1c6db3d790e0f5fd75837ae5323c",
      contentSha256: "fbc1187d98612c120c1c982e6b15c1b0c7dba469d3292325c41e5c731decb739",
      bytes: 70377,
      urls: [
        "https://raw.githubusercontent.com/thu-spmi/seq2seq-JAE/debbc213194af5b9e9d4c409d07d5326b6bc4ad8/data/atis/dev.txt",
        "https://raw.githubusercontent.com/jackrobsu/semantic-parsing/af75e9e610926cd3c9720c20ff7e62844042a743/data/seq2seq/atis/data/dev.txt",
        "https://raw.githubusercontent.com/akennardi/Semantic-Parsing/81d24382349321a9df981f630f9aacb79ef54809/Data/ATIS/dev.txt",
      ],
    },
    test: {
      file: "atis/test.txt",
      sha256: "4bbd7dc0029d7cb75e2df65aca5358fcf8287473da6e843d7a5f1eec5aa5d9d4",
      contentSha256: "a1e5b5524360999fa51d57acd332d376003065daa3ddf6aad64362a2ef294340",
      bytes: 55297,
      urls: [
        "https://raw.githubusercontent.com/thu-spmi/seq2seq-JAE/debbc213194af5b9e9d4c409d07d5326b6bc4ad8/data/atis/test.txt",
        "https://raw.githubusercontent.com/jackrobsu/semantic-parsing/af75e9e610926cd3c9720c20ff7e62844042a743/data/seq2seq/atis/data/test.txt",
        "https://raw.githubusercontent.com/akennardi/Semantic-Parsing/81d24382349321a9df981f630f9aacb79ef54809/Data/ATIS/test.txt",
      ],
    },
  }),
};
