/** Grid search: trials that score each candidate, followed by a final run of the best one. */
import { sum } from "../../common/math.js";
import type { RunRequest } from "../../training/run-plan.js";
import type { RunResult } from "../../protocol/api/results.js";
import type { GridSearchSpace, SettingValues } from "../../protocol/api/sweep.js";
import {
  withGridSearchResult,
  type RunSpec,
  type RunSpecInput,
  type RunPlanner,
} from "../run-spec.js";
import { createFolds, selectEvalSplit, clampUnlabeledCount } from "../cross-validation/folds.js";

interface SearchCandidate {
  set: SettingValues;
  trials: RunSpec[];
  /** Uses the whole labeled subset. Trained only if this candidate is selected. */
  finalRun: RunSpec;
}

export interface GridSearch {
  searchSpace: GridSearchSpace;
  candidates: SearchCandidate[];
}

/** Candidates that resolve to the same run are merged. A single candidate needs no trials. */
export async function planGridSearch(
  planner: RunPlanner,
  searchInput: RunSpecInput,
  searchSpace: GridSearchSpace,
): Promise<GridSearch> {
  const candidates = new Map<string, SearchCandidate>();
  for (const values of enumerateCombinations(searchSpace.among)) {
    const createRequest = (set: SettingValues): RunRequest => ({
      ...searchInput.request,
      set: { ...searchInput.request.set, ...set },
    });
    const run = await planner.planRun({ ...searchInput, request: createRequest(values) });
    if (candidates.has(run.id)) continue;
    const set = Object.fromEntries(Object.entries(values).filter(([name]) => name in run.settings));
    candidates.set(run.id, { set, trials: [], finalRun: { ...run, request: createRequest(set) } });
  }
  const trialInputs = candidates.size > 1 ? createTrialInputs(searchInput, searchSpace) : [];
  for (const [trial, { dataset, request }] of trialInputs) {
    for (const { trials, finalRun } of candidates.values()) {
      const input = { dataset, request: { ...request, set: finalRun.request.set } };
      trials.push(await planner.planRun(clampUnlabeledCount(input), trial));
    }
  }
  return { searchSpace: searchSpace, candidates: [...candidates.values()] };
}

function createTrialInputs(
  searchInput: RunSpecInput,
  searchSpace: GridSearchSpace,
): [name: string, task: RunSpecInput][] {
  if (searchSpace.on === "dev")
    return [["dev", { ...searchInput, dataset: selectEvalSplit(searchInput.dataset, "dev") }]];
  return createFolds(searchInput, searchSpace.folds).map((fold, i) => [
    `fold ${i + 1} of ${searchSpace.folds}`,
    fold,
  ]);
}

function enumerateCombinations(among: GridSearchSpace["among"]): SettingValues[] {
  return Object.entries(among).reduce<SettingValues[]>(
    (sets, [name, values]) =>
      sets.flatMap((set) => values.map((value) => ({ ...set, [name]: value }))),
    [{}],
  );
}

export function listTrials({ candidates }: GridSearch): RunSpec[] {
  return candidates.flatMap(({ trials }) => trials);
}

/**
 * Returns the final run of the candidate with the highest tree accuracy (the first, in a tie), or
 * undefined until every trial has a result.
 */
export function selectBestCandidate(
  gridSearch: GridSearch,
  getResult: (trial: RunSpec) => RunResult | undefined,
): RunSpec | undefined {
  if (!listTrials(gridSearch).every(getResult)) return undefined;
  const { searchSpace, candidates } = gridSearch;
  const scores = candidates.map(({ set, trials }) => {
    const testSizes = trials.map(({ dataset }) => dataset.test.length);
    // Integer counts, so that rounding cannot break a tie.
    const correctCounts = trials.map((trial, i) =>
      Math.round((getResult(trial)!.accuracy.tree * testSizes[i]) / 100),
    );
    return {
      set,
      tree: (100 * sum(correctCounts)) / sum(testSizes),
      trials: trials.map(({ id }) => id),
    };
  });
  const best = Math.max(...scores.map(({ tree }) => tree));
  const { set: chosen, finalRun } = candidates[scores.findIndex(({ tree }) => tree === best)];
  return withGridSearchResult(finalRun, { choose: searchSpace, chosen, scores });
}
