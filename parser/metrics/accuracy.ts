import { arange, sortBy } from "../../common/collections.js";
import { computePercentTrue } from "../../common/math.js";
import type { Language } from "../notation/language.js";
import { type Pair, type Tokens, tokenSequencesEqual } from "../tokens.js";

/** In percent. */
export interface Accuracy {
  exact: number;
  tree: number;
}

export function computeAccuracy(
  predicted: readonly Tokens[],
  gold: readonly Tokens[],
  language: Pick<Language, "treesEqual">,
): Accuracy {
  return {
    exact: computePercentTrue(gold.map((form, i) => tokenSequencesEqual(predicted[i], form))),
    tree: computePercentTrue(gold.map((form, i) => language.treesEqual(predicted[i], form))),
  };
}

interface TypeAccuracy extends Accuracy {
  type: string;
  examples: number;
}

/** Sorted by descending frequency of the question type. Undefined if `pairs` have no types. */
export function computeAccuracyByType(
  predicted: readonly Tokens[],
  pairs: readonly Pair[],
  language: Pick<Language, "treesEqual">,
): TypeAccuracy[] | undefined {
  const rows = [...Map.groupBy(arange(pairs.length), (index) => pairs[index].type)].flatMap(
    ([type, indices]) => {
      if (type === undefined) return [];
      const forms = indices.map((index) => predicted[index]);
      const gold = indices.map((index) => pairs[index].form);
      return { type, examples: indices.length, ...computeAccuracy(forms, gold, language) };
    },
  );
  return rows.length > 0 ? sortBy(rows, ({ examples }) => -examples) : undefined;
}
