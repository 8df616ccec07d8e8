/** Soft co-occurrence and ordering constraints, learned from the labeled pairs. */
import { z } from "zod";
import { countOccurrences } from "../../common/collections.js";
import { power, sum } from "../../common/math.js";
import type { CompactPair } from "../notation/compact-form.js";
import { getContentNames, getNameType } from "../notation/symbol-types.js";
import { type Tokens, isPlaceholder } from "../tokens.js";

export const constraintsSchema = z.object({
  /** Required co-occurrences of a name or placeholder type, such as a column's table. */
  companions: z.array(z.tuple([z.string(), z.array(z.string())])),
  /** Whether placeholders have the same order in forms as in utterances. */
  keepsOrder: z.boolean(),
});

export type ConstraintsConfig = z.infer<typeof constraintsSchema>;

/** p-value threshold for accepting a co-occurrence constraint. */
const MAX_P_VALUE = 0.001;
const MIN_COOCCURRENCE_COUNT = 4;
/** The fraction of pairs that may violate the order, as annotation noise. */
const MAX_VIOLATION_RATE = 0.02;
const MIN_ORDERED_PAIR_COUNT = 20;

function getNameClasses(names: Tokens): Set<string> {
  return new Set(names.map((name) => (isPlaceholder(name) ? `${getNameType(name)}#` : name)));
}

function countInversions(words: Tokens, names: Tokens): number {
  const positions = names.filter(isPlaceholder).map((name) => words.indexOf(name));
  return positions.filter((position, i) => position < positions[i - 1]).length;
}

export function learnConstraints(pairs: readonly CompactPair[]): ConstraintsConfig {
  const bags = pairs.map(({ words, symbols }) => ({ words, names: getContentNames(symbols) }));
  const forms = bags.map(({ names }) => getNameClasses(names));
  const counts = countOccurrences(forms.flatMap((form) => [...form]));
  const uses = Map.groupBy(
    forms.flatMap((form) => [...form].map((nameClass) => ({ nameClass, form }))),
    (use) => use.nameClass,
  );
  const companions = [...uses].flatMap(
    ([nameClass, occurrences]): ConstraintsConfig["companions"] => {
      const alwaysCooccurs = (other: string): boolean =>
        other !== nameClass &&
        power(counts.get(other)! / forms.length, occurrences.length - 1) < MAX_P_VALUE &&
        occurrences.every(({ form }) => form.has(other));
      const required =
        occurrences.length < MIN_COOCCURRENCE_COUNT
          ? []
          : [...occurrences[0].form].filter(alwaysCooccurs);
      return required.length > 0 ? [[nameClass, required]] : [];
    },
  );
  const multiValuePairs = bags.filter(({ names }) => names.filter(isPlaceholder).length > 1);
  const violations = multiValuePairs.filter(
    ({ words, names }) => countInversions(words, names) > 0,
  );
  return {
    companions,
    keepsOrder:
      multiValuePairs.length >= MIN_ORDERED_PAIR_COUNT &&
      violations.length <= MAX_VIOLATION_RATE * multiValuePairs.length,
  };
}

/** Returns a function that counts a pair's constraint violations. */
export function createViolationCounter({
  companions,
  keepsOrder,
}: ConstraintsConfig): (words: Tokens, names: Tokens) => number {
  const requiredCooccurrences = new Map(companions);
  return (words, names) => {
    const nameClasses = getNameClasses(names);
    const violations = [...nameClasses].map((nameClass) =>
      Number(
        requiredCooccurrences.get(nameClass)?.some((other) => !nameClasses.has(other)) ?? false,
      ),
    );
    return sum(violations) + (keepsOrder ? countInversions(words, names) : 0);
  };
}
