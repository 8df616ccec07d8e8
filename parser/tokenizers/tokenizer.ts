import type { Reranker } from "../reranking/reranker.js";
import type { Tokens } from "../tokens.js";

/** The non-neural half of a parser: encodes utterances, and scores and decodes hypotheses. */
export interface Tokenizer extends Reranker {
  /** The change in bracket depth for each target id. */
  readonly depthChanges: readonly number[];
  readonly closeBracketId: number;
  encodeSource(utterance: Tokens): number[];
  decodeForm(tokens: readonly number[], utterance: Tokens): string[];
  /** Display text for each source id, if those are not the utterance's words. */
  getSourcePieces?(utterance: Tokens): string[];
  /** Display text for one target id, if `decodeForm` cannot decode it alone. */
  getTargetLabel?(token: number, utterance: Tokens): string;
}
