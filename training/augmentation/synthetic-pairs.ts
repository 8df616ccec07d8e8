/** Synthetic training pairs (Ge et al., 2019, section 2.3), derived only from the given pairs. */
import { Random } from "../../common/random.js";
import {
  type EntityMention,
  type EntityRule,
  findEntityMentions,
  findEntitySpan,
  splitEntityWords,
} from "../../parser/notation/entity-mentions.js";
import type { Pair } from "../../parser/tokens.js";
import type { Settings } from "../settings.js";

/** Edits one mention of a pair. Returns undefined if the mention has no alternative. */
type PairGenerator = (pair: Pair, mention: EntityMention, random: Random) => Pair | undefined;

/** Samples a different value of `field` from the mentions that have the same key. */
function createAlternativeSampler(
  mentions: EntityMention[],
  getKey: (mention: EntityMention) => string,
  field: "entity" | "predicate",
): (mention: EntityMention, random: Random) => string | undefined {
  const values = new Map(
    [...Map.groupBy(mentions, getKey)].map(([key, group]) => [
      key,
      [...new Set(group.map((m) => m[field]))],
    ]),
  );
  return (mention, random) =>
    random.choice(values.get(getKey(mention))!.filter((value) => value !== mention[field]));
}

/** Replaces the entity with another of the same type, in both the utterance and the form. */
function createEntitySubstitution(mentions: EntityMention[]): PairGenerator {
  const sampleEntity = createAlternativeSampler(
    mentions,
    (m) => `${m.predicate} ${m.argumentPosition}`,
    "entity",
  );
  return ({ utterance, form }, mention, random) => {
    const span = findEntitySpan(mention.entity, utterance);
    const other = sampleEntity(mention, random);
    if (!span || !other || form.includes(other)) return undefined;
    return {
      utterance: utterance.toSpliced(span.start, span.end - span.start, ...splitEntityWords(other)),
      form: form.map((token) => (token === mention.entity ? other : token)),
    };
  };
}

/** Replaces the predicate with another type of the entity. The utterance is unchanged. */
function createPredicateSubstitution(mentions: EntityMention[]): PairGenerator {
  const samplePredicate = createAlternativeSampler(
    mentions,
    (m) => `${m.entity} ${m.argumentPosition}`,
    "predicate",
  );
  return ({ utterance, form }, mention, random) => {
    const other = samplePredicate(mention, random);
    return other ? { utterance, form: form.with(mention.predicateIndex, other) } : undefined;
  };
}

/** Generates at most one pair per kind and per entity of each input pair. */
export function generateSyntheticPairs(
  pairs: readonly Pair[],
  rule: EntityRule,
  kinds: Settings["synthetic"],
  seed: number,
): Pair[] {
  const mentions = pairs.map(({ form }) => findEntityMentions(form, rule));
  return Object.entries({
    entity: createEntitySubstitution,
    label: createPredicateSubstitution,
  }).flatMap(([kind, createGenerator]) => {
    if (kinds !== kind && kinds !== "both") return [];
    const generate = createGenerator(mentions.flat());
    const random = new Random(seed, "synthetic", kind);
    return pairs.flatMap((pair, index) =>
      [...Map.groupBy(mentions[index], ({ entity }) => entity).values()].flatMap(
        (group) => generate(pair, random.choice(group), random) ?? [],
      ),
    );
  });
}
