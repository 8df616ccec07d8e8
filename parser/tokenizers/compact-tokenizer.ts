/** The tokenizer of `setnet-plus`: compact units, placeholder masking and reranking. */
import { z } from "zod";
import { arange } from "../../common/collections.js";
import { sum } from "../../common/math.js";
import { MASKED_SCORE } from "../../kernels/engine.js";
import {
  CLOSE_BRACKET,
  fromCompactForm,
  getSymbolDepthChange,
  getSymbolName,
  UNBOUND_VARIABLE,
} from "../notation/compact-form.js";
import { isContentName } from "../notation/symbol-types.js";
import { LexiconGrammarReranker, rerankerSchema } from "../reranking/lexicon-grammar-reranker.js";
import { isPlaceholder, UNKNOWN_ID } from "../tokens.js";
import { UnitVocabulary } from "./compact-units.js";
import type { Tokenizer } from "./tokenizer.js";
import { RESERVED_ID_COUNT, Vocabulary } from "./vocabulary.js";

export const compactTokenizerSchema = z.object({
  kind: z.literal("compact"),
  notation: z.enum(["prefix", "call"]),
  words: z.array(z.string()),
  units: z.array(z.array(z.string()).min(1)),
  /** The reranker's config. Without it, hypotheses keep their beam search order. */
  evidence: rerankerSchema.optional(),
});

export function createCompactTokenizer(config: z.infer<typeof compactTokenizerSchema>): Tokenizer {
  const words = new Vocabulary(config.words);
  const units = new UnitVocabulary(config.units);
  const reranker = config.evidence && new LexiconGrammarReranker(config.evidence, words.size);
  const unitsByName = [
    ...Map.groupBy(arange(config.units.length), (index) => getSymbolName(config.units[index][0])),
  ].filter(([name]) => isContentName(name));
  const decodeForm = (ids: readonly number[]): string[] =>
    fromCompactForm(units.decode(ids), config.notation);

  return {
    getTargetLabel: (id) => units.decode([id]).join(" "),
    hasReranker: true,
    depthChanges: [
      ...Array<number>(RESERVED_ID_COUNT).fill(0),
      ...config.units.map((unit) => sum(unit.map(getSymbolDepthChange))),
    ],
    closeBracketId: units.encode([CLOSE_BRACKET])[0],
    encodeSource: (utterance) => words.encode(utterance),
    decodeForm,

    writeTokenPenalties(utterance, penalties) {
      penalties[UNKNOWN_ID] = MASKED_SCORE;
      if (!reranker) return;
      const getPenalty = reranker.createLexicalPenaltyFn(utterance);
      for (const [name, unitIndices] of unitsByName) {
        const penalty =
          isPlaceholder(name) && !utterance.includes(name) ? MASKED_SCORE : getPenalty(name);
        for (const index of unitIndices) penalties[RESERVED_ID_COUNT + index] = penalty;
      }
    },

    rescore(utterance, { tokens, score, isFinished }) {
      const violationCount =
        Number(!isFinished) +
        decodeForm(tokens).filter((token) => token === UNBOUND_VARIABLE).length;
      const result = reranker?.scoreForm(utterance, units.decode(tokens), violationCount);
      const isValid = result?.isValid ?? violationCount === 0;
      return { score: score + (result?.score ?? 0), isValid };
    },
  };
}
