/** Rescores a form with lexicon and grammar features. Every schema key is stored. */
import { z } from "zod";
import { countOccurrences } from "../../common/collections.js";
import { log, sum } from "../../common/math.js";
import { listBranches } from "../notation/form-tree.js";
import { getContentNames } from "../notation/symbol-types.js";
import type { Tokens } from "../tokens.js";
import { constraintsSchema, createViolationCounter } from "./constraints.js";
import { Grammar, grammarSchema } from "./grammar.js";
import { NULL_TOKEN } from "./ibm-model1.js";
import type { RerankResult } from "./reranker.js";

const alignmentCountsSchema = z.array(
  z.tuple([z.string(), z.array(z.tuple([z.string(), z.number()]))]),
);

/** In nats, added to the network's log-probability. */
const featureWeightsSchema = z.object({
  /** For the log lexical support of each name. Applied during beam search. */
  support: z.number(),
  /** For log P(words | names) under IBM model 1. */
  channel: z.number(),
  /** For each word whose required name is missing from the form. */
  missing: z.number(),
  /** For each occurrence of a name beyond the count of its word (overgeneration). */
  surplus: z.number(),
  /** For each grammar violation. */
  fault: z.number(),
  /** For each constraint violation. */
  breach: z.number(),
  /** For each edge, type signature and form skeleton that no labeled form has. */
  edges: z.number(),
  signatures: z.number(),
  outline: z.number(),
});

export const rerankerSchema = z.object({
  grammar: grammarSchema,
  /** Soft co-occurrence and ordering constraints, learned from the labeled pairs. A stored key. */
  habits: constraintsSchema,
  required: z.array(z.tuple([z.string(), z.array(z.string())])),
  wordCounts: alignmentCountsSchema,
  nameCounts: alignmentCountsSchema,
  weights: featureWeightsSchema,
});

export type RerankerConfig = z.infer<typeof rerankerSchema>;
export type SerializedAlignmentCounts = z.infer<typeof alignmentCountsSchema>;

const SMOOTHING = 0.01;
/** A name's support is 1 once its summed translation probability reaches this. */
const FULL_SUPPORT_PROBABILITY = 1 / 3;

type TranslationTable = Map<string, { counts: Map<string, number>; total: number }>;

function buildTranslationTable(rows: SerializedAlignmentCounts): TranslationTable {
  return new Map(
    rows.map(([given, row]) => [
      given,
      { counts: new Map(row), total: sum(row.map(([, n]) => n)) },
    ]),
  );
}

export class LexiconGrammarReranker {
  private readonly grammar: Grammar;
  private readonly countConstraintViolations: ReturnType<typeof createViolationCounter>;
  private readonly required: Map<string, string[]>;
  private readonly wordsByName: TranslationTable;
  private readonly namesByWord: TranslationTable;

  constructor(
    private readonly config: RerankerConfig,
    private readonly vocabularySize: number,
  ) {
    this.grammar = new Grammar(config.grammar);
    this.countConstraintViolations = createViolationCounter(config.habits);
    this.required = new Map(config.required);
    this.wordsByName = buildTranslationTable(config.wordCounts);
    this.namesByWord = buildTranslationTable(config.nameCounts);
  }

  /** Returns each name's log-score (at most 0) given `utterance`. */
  createLexicalPenaltyFn(utterance: Tokens): (name: string) => number {
    const support = new Map<string, number>();
    for (const word of [NULL_TOKEN, ...utterance]) {
      const row = this.namesByWord.get(word);
      row?.counts.forEach((n, name) =>
        support.set(name, (support.get(name) ?? 0) + n / (row.total + 1)),
      );
    }
    return (name) =>
      this.config.weights.support *
      log(Math.min(1, SMOOTHING + (support.get(name) ?? 0) / FULL_SUPPORT_PROBABILITY));
  }

  /** `otherViolationCount` counts the grammar violations that `symbols` alone do not show. */
  scoreForm(utterance: Tokens, symbols: Tokens, otherViolationCount: number): RerankResult {
    const { weights } = this.config;
    const names = getContentNames(symbols);
    let [missing, surplus] = [0, 0];
    for (const [word, count] of countOccurrences(utterance)) {
      const requiredNames = this.required.get(word);
      if (!requiredNames) continue;
      const uses = names.filter((name) => requiredNames.includes(name)).length;
      missing += Number(uses === 0);
      surplus += Math.max(0, uses - count);
    }
    const branches = listBranches(symbols);
    const fault = this.grammar.countViolations(symbols, branches) + otherViolationCount;
    const channel = this.computeChannelLogProbability(utterance, names);
    const breach = this.countConstraintViolations(utterance, names);
    const unseenCounts = this.grammar.countUnseenStructures(symbols, branches);
    const features = { channel, missing, surplus, fault, breach, ...unseenCounts };
    const featureNames = Object.keys(features) as (keyof typeof features)[];
    const score = sum(featureNames.map((name) => weights[name] * features[name]));
    return { score, isValid: missing + fault === 0 };
  }

  private computeChannelLogProbability(utterance: Tokens, names: Tokens): number {
    const rows = [NULL_TOKEN, ...names].map((name) => this.wordsByName.get(name));
    const smoothedTotal = SMOOTHING * this.vocabularySize;
    const sumProbabilities = (word: string): number =>
      sum(
        rows.map(
          (row) => ((row?.counts.get(word) ?? 0) + SMOOTHING) / ((row?.total ?? 0) + smoothedTotal),
        ),
      );
    return sum(utterance.map((word) => log(sumProbabilities(word) / rows.length)));
  }
}
