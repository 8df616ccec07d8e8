/** Forms with literal entities: utterance words joined by `_`, in place of placeholders. */
import { z } from "zod";
import type { Range } from "../../common/range.js";
import type { Tokens } from "../tokens.js";

/** Classifies tokens. A token that is neither a predicate nor an operator is an entity. */
export const entityRuleSchema = z.object({
  /** Predicate prefixes. The first is that of non-reversed predicates. */
  namespaces: z.array(z.string()),
  operators: z.array(z.string()),
});

export type EntityRule = z.infer<typeof entityRuleSchema>;

export const ENTITY_WORD_SEPARATOR = "_";

export function isPredicate(token: string, { namespaces }: EntityRule): boolean {
  return namespaces.some((namespace) => token.startsWith(namespace));
}

/** Always false without a `rule`. */
export function isEntity(token: string, rule: EntityRule | undefined): boolean {
  return rule !== undefined && !rule.operators.includes(token) && !isPredicate(token, rule);
}

/** A leading, trailing or doubled `_` stays in its word, so the split is lossless. */
export function splitEntityWords(entity: string): string[] {
  return entity.split(/(?<=[^_])_(?=[^_])/);
}

/** The first span of `utterance` whose words join to `entity`. */
export function findEntitySpan(entity: string, utterance: Tokens): Range | undefined {
  for (let start = 0; start < utterance.length; start++) {
    let text = utterance[start];
    for (let end = start + 1; entity.startsWith(text); end++) {
      if (text === entity) return { start, end };
      if (end === utterance.length) break;
      text += ENTITY_WORD_SEPARATOR + utterance[end];
    }
  }
  return undefined;
}

/** An entity as an argument of a predicate, which Ge et al. (2019) call its type. */
export interface EntityMention {
  entity: string;
  predicate: string;
  /** The predicate's token index in the form. */
  predicateIndex: number;
  /** 1-based. */
  argumentPosition: number;
}

export function findEntityMentions(form: Tokens, rule: EntityRule): EntityMention[] {
  return form.flatMap((predicate, predicateIndex) => {
    if (!isPredicate(predicate, rule)) return [];
    const mentions: EntityMention[] = [];
    for (let index = predicateIndex + 1; index < form.length; index++) {
      if (/^[()]$/.test(form[index])) break;
      if (!isEntity(form[index], rule)) continue;
      const argumentPosition = index - predicateIndex;
      mentions.push({ entity: form[index], predicate, predicateIndex, argumentPosition });
    }
    return mentions;
  });
}
