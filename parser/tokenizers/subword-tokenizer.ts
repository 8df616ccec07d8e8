/** The tokenizer of Ge et al. (2019): subwords and whole predicates, with optional pointers. */
import { z } from "zod";
import { arange, memoize } from "../../common/collections.js";
import { sum } from "../../common/math.js";
import { MASKED_SCORE } from "../../kernels/engine.js";
import { computeOffsets } from "../models/sparse-rows.js";
import { getBracketDepthChange } from "../notation/brackets.js";
import {
  ENTITY_WORD_SEPARATOR,
  entityRuleSchema,
  findEntitySpan,
  isEntity,
} from "../notation/entity-mentions.js";
import { CountReranker } from "../reranking/count-reranker.js";
import type { Hypothesis, RerankResult } from "../reranking/reranker.js";
import { MAX_UTTERANCE_TOKENS, type Tokens, UNKNOWN_ID } from "../tokens.js";
import { collectPredicateStems } from "./predicate-embeddings.js";
import { SubwordSegmenter } from "./subword-segmenter.js";
import {
  detokenizeForm,
  getWholeToken,
  segmentEntity,
  toWholeTokenSymbol,
} from "./subword-symbols.js";
import type { Tokenizer } from "./tokenizer.js";
import { RESERVED_ID_COUNT, Vocabulary } from "./vocabulary.js";

export const subwordTokenizerSchema = z.object({
  kind: z.literal("subword"),
  /** BPE merges. Without them, words are not split. */
  merges: z.array(z.tuple([z.string().min(1), z.string().min(1)])).optional(),
  /** Absent if the source shares the target's vocabulary. */
  source: z.array(z.string()).optional(),
  target: z.array(z.string()),
  /** The number of pointer ids, which follow the target symbols' ids. */
  pointers: z.int().nonnegative(),
  /** Whether a word of a predicate's name is not split, and backs off to its stem. */
  predicateWords: z.boolean(),
  entityRule: entityRuleSchema.optional(),
  /** The (utterance, form) pairs of the `CountReranker`, which are smaller than its counts. */
  evidence: z.array(z.tuple([z.string(), z.string()])).optional(),
});

export type SubwordTokenizerConfig = z.infer<typeof subwordTokenizerSchema>;

/** In nats, for each pointer that is not part of a (start, end) pair. */
const INVALID_POINTER_PENALTY = 20;

interface EncodedSource {
  ids: number[];
  /** Word `i` covers the positions from `offsets[i]` to `offsets[i + 1]`, exclusive. */
  offsets: Int32Array;
}

export function createSegmenter(
  config: Omit<SubwordTokenizerConfig, "kind" | "pointers">,
): SubwordSegmenter {
  const { merges, target, predicateWords, entityRule } = config;
  // Any word may be part of a literal entity, so it needs the same pieces on both sides.
  const tokens = new Set(entityRule ? [] : target.map(getWholeToken));
  return new SubwordSegmenter(merges, tokens, collectPredicateStems(predicateWords ? target : []));
}

export class SubwordTokenizer implements Tokenizer {
  readonly sourceVocabulary: Vocabulary;
  readonly targetVocabulary: Vocabulary;
  readonly hasReranker: boolean;
  readonly depthChanges: number[];
  readonly closeBracketId: number;
  /** The utterance-independent penalty of each target id. */
  private readonly basePenalties: Float32Array;
  private readonly segmenter: SubwordSegmenter;
  /** Built lazily: the coordinator plans runs, but never decodes. */
  private cachedReranker?: CountReranker;
  private readonly getEncodedSource = memoize(
    (words) => this.segmentUtterance(words),
    new WeakMap<Tokens, EncodedSource>(),
  );

  constructor(private readonly config: SubwordTokenizerConfig) {
    const { source, target, pointers, entityRule, evidence } = config;
    this.segmenter = createSegmenter(config);
    this.targetVocabulary = new Vocabulary(target);
    this.sourceVocabulary = source ? new Vocabulary(source) : this.targetVocabulary;
    this.hasReranker = pointers > 0 || evidence !== undefined;
    const tokens = this.targetVocabulary.mapIds<string | undefined>(undefined, getWholeToken);
    this.depthChanges = [
      ...tokens.map((token = "") => getBracketDepthChange(token)),
      ...Array<number>(pointers).fill(0),
    ];
    this.closeBracketId = this.targetVocabulary.getId(toWholeTokenSymbol(")"));
    this.basePenalties = Float32Array.from([
      ...this.targetVocabulary.mapIds(0, (symbol) =>
        entityRule || getWholeToken(symbol) ? 0 : MASKED_SCORE,
      ),
      ...Array<number>(pointers).fill(MASKED_SCORE),
    ]);
    this.basePenalties[UNKNOWN_ID] = MASKED_SCORE;
  }

  encodeSource(utterance: Tokens): number[] {
    return this.getEncodedSource(utterance).ids;
  }

  /** An entity that occurs in `utterance` is two pointers: to its first and its last piece. */
  encodeTarget(form: Tokens, utterance: Tokens): number[] {
    const { entityRule, pointers } = this.config;
    return form.flatMap((token) => {
      if (!isEntity(token, entityRule))
        return this.targetVocabulary.getId(toWholeTokenSymbol(token));
      const span = pointers > 0 && findEntitySpan(token, utterance);
      if (!span)
        return this.targetVocabulary.encode(
          segmentEntity(token, (word) => this.segmenter.segmentEntityWord(word)),
        );
      const { offsets } = this.getEncodedSource(utterance);
      const firstPointer = this.targetVocabulary.size;
      return [firstPointer + offsets[span.start], firstPointer + offsets[span.end] - 1];
    });
  }

  writeTokenPenalties(utterance: Tokens, penalties: Float32Array): void {
    penalties.set(this.basePenalties);
    const pointers = penalties.subarray(this.targetVocabulary.size, this.basePenalties.length);
    const { offsets } = this.getEncodedSource(utterance);
    for (const word of arange(utterance.length)) {
      // A typed array ignores writes past its end, where positions have no pointer id.
      pointers[offsets[word]] = pointers[offsets[word + 1] - 1] = 0;
    }
  }

  rescore(utterance: Tokens, { tokens, score, isFinished }: Hypothesis): RerankResult {
    const { form, invalidPointerCount } = this.decodeWithPointers(tokens, utterance);
    const rerankerScore = this.reranker?.scoreForm({ utterance, form }) ?? 0;
    return {
      score: score + rerankerScore - INVALID_POINTER_PENALTY * invalidPointerCount,
      isValid: isFinished && invalidPointerCount === 0,
    };
  }

  decodeForm(tokens: readonly number[], utterance: Tokens): string[] {
    return this.decodeWithPointers(tokens, utterance).form;
  }

  getSourcePieces(utterance: Tokens): string[] {
    return this.encodeSource(utterance).map(
      (id) => this.sourceVocabulary.entries[id - RESERVED_ID_COUNT]?.trim() ?? "?",
    );
  }

  getTargetLabel(id: number, utterance: Tokens): string {
    const position = id - this.targetVocabulary.size;
    if (position >= 0) return `→ ${this.getSourcePieces(utterance)[position]}`;
    return this.decodeForm([id], utterance).join(" ");
  }

  private get reranker(): CountReranker | undefined {
    const { evidence, entityRule } = this.config;
    if (!evidence || !entityRule) return undefined;
    this.cachedReranker ??= new CountReranker(
      evidence.map(([text, form]) => ({ utterance: text.split(" "), form: form.split(" ") })),
      entityRule,
    );
    return this.cachedReranker;
  }

  private segmentUtterance(utterance: Tokens): EncodedSource {
    let words = utterance.map((word) =>
      word.length > MAX_UTTERANCE_TOKENS
        ? [UNKNOWN_ID]
        : this.sourceVocabulary.encode(
            this.segmenter.segmentUtteranceWord(word, this.sourceVocabulary),
          ),
    );
    // MAX_UTTERANCE_TOKENS bounds attention memory, so it must also hold for subwords.
    if (sum(words.map(({ length }) => length)) > MAX_UTTERANCE_TOKENS) {
      const maxPiecesPerWord = MAX_UTTERANCE_TOKENS / words.length;
      words = words.map((ids) => (ids.length > Math.max(1, maxPiecesPerWord) ? [UNKNOWN_ID] : ids));
    }
    return { ids: words.flat(), offsets: computeOffsets(words.map(({ length }) => length)) };
  }

  private decodeWithPointers(
    ids: readonly number[],
    utterance: Tokens,
  ): { form: string[]; invalidPointerCount: number } {
    const first = this.targetVocabulary.size;
    const symbols: string[] = [];
    let invalidPointerCount = 0;
    for (let index = 0; index < ids.length; index++) {
      if (ids[index] < first) {
        symbols.push(this.targetVocabulary.entries[ids[index] - RESERVED_ID_COUNT]);
        continue;
      }
      const isPair = ids[index + 1] >= ids[index];
      if (!isPair) invalidPointerCount++;
      const { offsets } = this.getEncodedSource(utterance);
      const [start, last] = [ids[index], isPair ? ids[++index] : ids[index]].map((id) =>
        offsets.findLastIndex((offset) => offset <= id - first),
      );
      const entity = utterance.slice(start, last + 1).join(ENTITY_WORD_SEPARATOR);
      symbols.push(toWholeTokenSymbol(entity));
    }
    return { form: detokenizeForm(symbols), invalidPointerCount };
  }
}
