import type { EntityRule } from "../parser/notation/entity-mentions.js";
import type { Notation } from "../parser/notation/notation.js";
import type { BpeMerge } from "../parser/tokenizers/bpe.js";
import type { Pair } from "../parser/tokens.js";
import type { Entity } from "../parser/values/gazetteer.js";

export interface Dataset {
  name: string;
  /** The pool for labeled subsets. Its utterances also form the unlabeled corpus. */
  train: Pair[];
  dev?: Pair[];
  test: Pair[];
  /** The operators whose arguments `tree` accuracy compares as a set. */
  unorderedOperators: string[];
  /** Pretrained word vectors of equal dimension, which initialize the source embeddings. */
  vectors?: ReadonlyMap<string, readonly number[]>;
  /** Dataset-specific hyperparameters of the paper's methods. */
  paperSettings: { hidden: number; dropout: number; epochs: number };
  /** Set if forms contain literal entities instead of placeholders. */
  entityRule?: EntityRule;
  /** BPE merges to use instead of learned ones. */
  codes?: BpeMerge[];
  /** Additional unlabeled utterances. In custom data they may be out of domain. */
  unlabeled?: string[];

  /** Set only for custom data, whose utterances are raw text. So are the fields below. */
  notation?: Notation;
  entities?: Entity[];
  /** Valid form tokens in addition to those of the labeled forms. */
  schema?: string[];
  lexicon?: [phrase: string, token: string][];
}
