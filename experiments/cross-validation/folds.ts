/**
 * Derives datasets whose `test` is a dev set, a held-out split or a fold, never the real test set.
 */
import { sortBy, splitEvenly } from "../../common/collections.js";
import { InputError } from "../../common/errors.js";
import { hashKey, Random } from "../../common/random.js";
import type { Pair } from "../../parser/tokens.js";
import { normalizeUtterance } from "../../parser/values/words.js";
import type { EvalSplit } from "../../protocol/api/sweep.js";
import type { Dataset } from "../../training/dataset.js";
import { shuffleForSubset } from "../../training/prepare-run-input.js";
import type { RunSpecInput } from "../run-spec.js";

/** Holding out a fifth leaves enough training pairs for each of the paper's 13 settings. */
const HELD_OUT_FOLD_COUNT = 5;

export function selectEvalSplit(dataset: Dataset, split: EvalSplit): Dataset {
  if (split === "test") return dataset;
  if (split === "dev") {
    if (dataset.dev?.length) return { ...dataset, dev: undefined, test: dataset.dev };
    throw new InputError(
      `${dataset.name} has no development set. Choose on folds, or score on held-out pairs.`,
    );
  }
  // The same pairs for every seed, so that runs can be compared pair by pair.
  const [test, ...rest] = splitEvenly(
    new Random("held out").toShuffled(groupByUtterance(dataset.train, dataset)),
    HELD_OUT_FOLD_COUNT,
  );
  return { ...dataset, train: rest.flat(2), test: test.flat() };
}

const getPairKey = ({ utterance }: Pair): string => normalizeUtterance(utterance.join(" "));

export function countDistinctUtterances({ dataset, request }: RunSpecInput): number {
  const labeled = shuffleForSubset(dataset.train, request.seed).slice(0, request.labeled);
  return new Set(labeled.map(getPairKey)).size;
}

/**
 * Groups duplicate utterances, so that none leaks from training into evaluation. Benchmarks are not
 * grouped, since their published test sets are not deduplicated.
 */
function groupByUtterance(labeled: Pair[], { notation }: Dataset): Pair[][] {
  if (!notation) return labeled.map((pair) => [pair]);
  // By hash, so that every seed holds out the same pairs.
  const groups = sortBy([...Map.groupBy(labeled, getPairKey)], ([key]) => hashKey(key));
  return groups.map(([, group]) => group);
}

/**
 * Splits the labeled subset into `foldCount` folds, and returns inputs for the first `usedCount`.
 * Each trains on the other folds. Its own fold is also excluded from the corpus and the schema.
 */
export function createFolds(
  { dataset, request }: RunSpecInput,
  foldCount: number,
  usedCount = foldCount,
): RunSpecInput[] {
  const shuffled = shuffleForSubset(dataset.train, request.seed);
  const groups = groupByUtterance(shuffled.slice(0, request.labeled), dataset);
  if (foldCount > groups.length) {
    throw new InputError(`${groups.length} labeled pairs are too few for ${foldCount} folds.`);
  }
  const folds = splitEvenly(groups, foldCount).map((fold) => fold.flat());
  return folds.slice(0, usedCount).map((test, fold) => {
    const heldOut = new Set(dataset.notation ? test.map(getPairKey) : []);
    const others = shuffled.slice(request.labeled).filter((pair) => !heldOut.has(getPairKey(pair)));
    const ordered = [...folds.toSpliced(fold, 1).flat(), ...others];
    // A run shuffles its pairs by its seed, so apply the inverse permutation.
    const train = [...ordered];
    shuffleForSubset([...ordered.keys()], request.seed).forEach(
      (index, i) => (train[index] = ordered[i]),
    );
    return {
      dataset: { ...dataset, train, dev: undefined, test },
      request: { ...request, labeled: request.labeled - test.length },
    };
  });
}

/** Excluding a fold shrinks the corpus, so the `unlabeled` setting may exceed its size. */
export function clampUnlabeledCount({ dataset, request }: RunSpecInput): RunSpecInput {
  const set = { ...request.set };
  if (Number(set.unlabeled) > dataset.train.length) set.unlabeled = dataset.train.length;
  return { dataset, request: { ...request, set } };
}
