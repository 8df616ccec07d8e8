import { z } from "zod";
import { MASKED_SCORE } from "../../kernels/engine.js";
import { getBracketDepthChange } from "../notation/brackets.js";
import { UNKNOWN_ID } from "../tokens.js";
import type { Tokenizer } from "./tokenizer.js";
import { Vocabulary } from "./vocabulary.js";

export const wordTokenizerSchema = z.object({
  kind: z.literal("plain"),
  words: z.array(z.string()),
  tokens: z.array(z.string()),
});

/** SETNet's tokenizer: one id per word and per form token, without reranking. */
export function createWordTokenizer(config: z.infer<typeof wordTokenizerSchema>): Tokenizer {
  const words = new Vocabulary(config.words);
  const tokens = new Vocabulary(config.tokens);
  return {
    hasReranker: false,
    depthChanges: tokens.mapIds(0, getBracketDepthChange),
    closeBracketId: tokens.getId(")"),
    encodeSource: (utterance) => words.encode(utterance),
    writeTokenPenalties: (_, penalties) => void (penalties[UNKNOWN_ID] = MASKED_SCORE),
    rescore: (_, { score, isFinished }) => ({ score, isValid: isFinished }),
    decodeForm: (ids) => tokens.decode(ids),
  };
}
