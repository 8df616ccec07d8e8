/** The entity error categories of Ge et al. (2019), section 3.3. results.json stores the names. */
import { countOccurrences } from "../../common/collections.js";
import { type EntityRule, findEntityMentions, isEntity } from "../notation/entity-mentions.js";
import { type Pair, type Tokens, tokenSequencesEqual } from "../tokens.js";

const ENTITY_ERROR_CATEGORIES = [
  "wrong type, entity has several",
  "wrong type, entity seen once",
  "wrong type, entity not seen",
  "entity not recognized",
  "other",
] as const;

type EntityErrorCategory = (typeof ENTITY_ERROR_CATEGORIES)[number];

/** Classifies an incorrect prediction. An entity's known types are those in `labeled`. */
function createEntityErrorClassifier(
  labeled: readonly Pair[],
  rule: EntityRule,
): (predicted: Tokens, gold: Tokens) => EntityErrorCategory {
  const mentionsByEntity = Map.groupBy(
    labeled.flatMap((pair) =>
      findEntityMentions(pair.form, rule).map((mention) => ({ ...mention, pair })),
    ),
    ({ entity }) => entity,
  );
  return (predicted, gold) => {
    if (gold.some((token) => isEntity(token, rule) && !predicted.includes(token))) {
      return "entity not recognized";
    }
    const predictedMentions = findEntityMentions(predicted, rule);
    const mistyped = findEntityMentions(gold, rule).find(({ entity, predicate }) =>
      predictedMentions.every((other) => other.entity !== entity || other.predicate !== predicate),
    );
    if (!mistyped) return "other";
    const labeledMentions = mentionsByEntity.get(mistyped.entity);
    if (!labeledMentions) return "wrong type, entity not seen";
    if (labeledMentions.every(({ pair }) => pair === labeledMentions[0].pair))
      return "wrong type, entity seen once";
    const hasOneType = labeledMentions.every(
      ({ predicate }) => predicate === labeledMentions[0].predicate,
    );
    return hasOneType ? "other" : "wrong type, entity has several";
  };
}

/** Counts the predictions that are not exact matches, by category. */
export function countEntityErrors(
  predicted: readonly Tokens[],
  pairs: readonly Pair[],
  labeled: readonly Pair[],
  rule: EntityRule,
): Record<string, number> {
  const classifyError = createEntityErrorClassifier(labeled, rule);
  const counts = countOccurrences(
    pairs.flatMap(({ form }, i) =>
      tokenSequencesEqual(predicted[i], form) ? [] : classifyError(predicted[i], form),
    ),
  );
  return Object.fromEntries(ENTITY_ERROR_CATEGORIES.map((name) => [name, counts.get(name) ?? 0]));
}
