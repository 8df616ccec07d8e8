/**
 * A count-based reranker for forms with literal entities. Most predicates have only a few labeled
 * pairs, from which smoothed counts generalize better than a network.
 */
import { memoize } from "../../common/collections.js";
import { log, sum } from "../../common/math.js";
import {
  type EntityMention,
  type EntityRule,
  findEntityMentions,
  findEntitySpan,
  isEntity,
  isPredicate,
  splitEntityWords,
} from "../notation/entity-mentions.js";
import {
  extractStems,
  getPredicateStems,
  parsePredicateName,
} from "../notation/predicate-names.js";
import type { Pair } from "../tokens.js";

/** The beam search score has weight 1. Fitted on pairs held out of MSParS's training split. */
const FEATURE_WEIGHTS = {
  /** Log lift of each non-entity word, given the predicate that maximizes it. */
  contextLift: 0.65,
  /** Log lift of each word of a predicate's name that occurs in the utterance. */
  nameOverlap: 0.4,
  /** Log lift of each entity's type, given the entity and given each of its words. */
  typeLift: 0.45,
  /** Log-probability of each word's inside/outside entity tag. */
  entityTagging: 0.65,
  /** Predicate bigrams that no labeled form has. */
  unseenBigrams: -2.6,
  /** (Form skeleton, position, predicate) triples that no labeled form has. */
  unseenPositions: -1.8,
};

/** The strength of the prior in additive smoothing. */
const PRIOR_PSEUDO_COUNT = 2;
/** An out-of-vocabulary word is nearly always part of an entity. */
const OOV_ENTITY_PRIOR = 0.9;

interface PairFeatures {
  /** For each word. */
  isInEntity: boolean[];
  /** The stems of the non-entity words. */
  context: Set<string>;
  predicates: string[];
  /** The stems of the predicates' names. */
  names: string[];
  predicateBigrams: string[];
  predicatePositions: string[];
  entityTypes: [entityOrWord: string, type: string][];
}

class CooccurrenceCounts {
  private readonly marginalCounts = new Map<string, number>();
  private readonly jointCounts = new Map<string, Map<string, number>>();

  add(given: string, others: Iterable<string> = []): void {
    this.marginalCounts.set(given, this.getCount(given) + 1);
    const row = this.jointCounts.get(given) ?? new Map<string, number>();
    for (const other of others) row.set(other, (row.get(other) ?? 0) + 1);
    this.jointCounts.set(given, row);
  }

  getCount(given: string): number {
    return this.marginalCounts.get(given) ?? 0;
  }

  /** P(`other` | `given`), smoothed toward `prior`. */
  estimateProbability(
    given: string,
    other: string,
    prior: number,
    pseudoCount = PRIOR_PSEUDO_COUNT,
  ): number {
    const jointCount = this.jointCounts.get(given)?.get(other) ?? 0;
    return (jointCount + pseudoCount * prior) / (this.getCount(given) + pseudoCount);
  }

  /** P(`other` | `given`) / P(`other`) */
  computeLift(given: string, other: string): number {
    const marginal = this.estimateProbability(MARGINAL_KEY, other, 0.5);
    return this.estimateProbability(given, other, marginal) / marginal;
  }
}

const MARGINAL_KEY = "";
const IN_ENTITY_KEY = "in an entity";

export class CountReranker {
  /** Context stems, given a predicate or a stem of its name. */
  private readonly contextCounts = new CooccurrenceCounts();
  private readonly typeCounts = new CooccurrenceCounts();
  private readonly wordCounts = new CooccurrenceCounts();
  private readonly seenStructures = new Set<string>();
  private readonly analyzePredicate = memoize((predicate: string) => {
    const { namespace, path } = parsePredicateName(predicate);
    return { type: namespace + path.join("."), stems: getPredicateStems(predicate) };
  });

  constructor(
    labeled: readonly Pair[],
    private readonly rule: EntityRule,
  ) {
    for (const pair of labeled) {
      const features = this.extractFeatures(pair);
      for (const given of [MARGINAL_KEY, ...features.predicates, ...features.names])
        this.contextCounts.add(given, features.context);
      for (const [given, type] of features.entityTypes)
        for (const key of [MARGINAL_KEY, given]) this.typeCounts.add(key, [type]);
      pair.utterance.forEach((word, index) =>
        this.wordCounts.add(word, features.isInEntity[index] ? [IN_ENTITY_KEY] : []),
      );
      for (const structure of [...features.predicateBigrams, ...features.predicatePositions])
        this.seenStructures.add(structure);
    }
  }

  scoreForm(pair: Pair): number {
    const scores = this.computeFeatureScores(pair);
    const names = Object.keys(FEATURE_WEIGHTS) as (keyof typeof FEATURE_WEIGHTS)[];
    return sum(names.map((name) => FEATURE_WEIGHTS[name] * scores[name]));
  }

  private computeFeatureScores(pair: Pair): typeof FEATURE_WEIGHTS {
    const features = this.extractFeatures(pair);
    const { isInEntity, context, predicates, names, entityTypes } = features;
    const { contextCounts, typeCounts, wordCounts, seenStructures } = this;
    const givens = [...predicates, ...names];
    const logSum = (factors: number[]): number => sum(factors.map(log));
    const countUnseen = (keys: string[]): number =>
      keys.filter((key) => !seenStructures.has(key)).length;
    return {
      contextLift: logSum(
        [...context].map((stem) =>
          Math.max(1, ...givens.map((given) => contextCounts.computeLift(given, stem))),
        ),
      ),
      nameOverlap: logSum(
        names
          .filter((stem) => context.has(stem))
          .map(
            (stem) =>
              contextCounts.estimateProbability(stem, stem, 0.5) /
              contextCounts.estimateProbability(MARGINAL_KEY, stem, 0.5),
          ),
      ),
      typeLift: logSum(entityTypes.map(([given, type]) => typeCounts.computeLift(given, type))),
      entityTagging: logSum(
        pair.utterance.map((word, index) => {
          const inside = wordCounts.estimateProbability(word, IN_ENTITY_KEY, OOV_ENTITY_PRIOR, 1);
          return isInEntity[index] ? inside : 1 - inside;
        }),
      ),
      unseenBigrams: countUnseen(features.predicateBigrams),
      unseenPositions: countUnseen(features.predicatePositions),
    };
  }

  private extractFeatures({ utterance, form }: Pair): PairFeatures {
    const { rule } = this;
    const spans = form.flatMap(
      (token) => (isEntity(token, rule) && findEntitySpan(token, utterance)) || [],
    );
    const isInEntity = utterance.map((_, index) =>
      spans.some(({ start, end }) => start <= index && index < end),
    );
    const predicates = form.filter((token) => isPredicate(token, rule));
    const skeleton = form.filter((token) => rule.operators.includes(token)).join("");
    return {
      isInEntity,
      context: new Set(extractStems(utterance.filter((_, index) => !isInEntity[index]).join(" "))),
      predicates,
      names: [...new Set(predicates.flatMap((name) => this.analyzePredicate(name).stems))],
      predicateBigrams: predicates.slice(1).map((name, index) => `${predicates[index]} ${name}`),
      predicatePositions: predicates.map((predicate, index) => `${skeleton} ${index} ${predicate}`),
      entityTypes: findEntityMentions(form, rule).flatMap((mention) =>
        [` ${mention.entity}`, ...splitEntityWords(mention.entity)].map(
          (given): [string, string] => [given, this.getMentionType(mention)],
        ),
      ),
    };
  }

  /** A predicate's path is the type of its subject only. */
  private getMentionType({ predicate, argumentPosition }: EntityMention): string {
    const isSubject = argumentPosition === 1 && predicate.startsWith(this.rule.namespaces[0]);
    return isSubject ? this.analyzePredicate(predicate).type : `${predicate} ${argumentPosition}`;
  }
}
