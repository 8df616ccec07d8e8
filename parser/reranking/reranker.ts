import type { Tokens } from "../tokens.js";

export interface Hypothesis {
  tokens: number[];
  /** The log-probability plus the token penalties. */
  score: number;
  /** False if it was truncated at `maxTokens`. */
  isFinished: boolean;
}

export interface RerankResult {
  score: number;
  /** Whether the hypothesis may be used as a pseudo-label. */
  isValid: boolean;
}

export interface Reranker {
  /** Whether `rescore` can change the order of hypotheses. */
  readonly hasReranker: boolean;
  /** Writes the penalty that beam search adds to each target id's log-probability. */
  writeTokenPenalties(utterance: Tokens, penalties: Float32Array): void;
  rescore(utterance: Tokens, hypothesis: Hypothesis): RerankResult;
}
