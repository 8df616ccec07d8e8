/** Plans and validates all runs of a sweep before any of them trains. */
import type { Dataset } from "../training/dataset.js";
import { InputError } from "../common/errors.js";
import { sum } from "../common/math.js";
import { MAX_SWEEP_RUNS, type Sweep, type SweepEntry } from "../protocol/api/sweep.js";
import { selectEvalSplit } from "./cross-validation/folds.js";
import { planGridSearch, type GridSearch } from "./hyperparameter-search/grid-search.js";
import { CrossValidationPlanner } from "./cross-validation/planner.js";
import { RunPlanner, type RunSpec } from "./run-spec.js";

export interface SweepPlan {
  runs: RunSpec[];
  gridSearches: GridSearch[];
}

/** Throws `InputError` at the first run that cannot be trained. */
export async function planSweep(
  sweep: Sweep,
  datasets: Map<string, Dataset>,
  signal?: AbortSignal,
): Promise<SweepPlan> {
  validateGridSearches(sweep);
  const planner = new RunPlanner(sweep, signal);
  const crossValidation = new CrossValidationPlanner(planner, sweep.folds);
  const evalDatasets = new Map(
    [...datasets].map(([name, dataset]) => [
      name,
      selectEvalSplit({ ...dataset, codes: sweep.codes }, sweep.scoreOn),
    ]),
  );
  const plan: SweepPlan = { runs: [], gridSearches: [] };
  for (const { dataset: name, labeled: size, method, seed, set, choose } of sweep.runs) {
    const dataset = evalDatasets.get(name)!;
    const labeled = size === "all" ? dataset.train.length : size;
    if (sweep.scoreOn === "held-out" && labeled > dataset.train.length) {
      throw new InputError(
        `With ${dataset.test.length} pairs held out, ${name} has ${dataset.train.length} to label, not ${labeled}.`,
      );
    }
    const requested = { dataset, request: { labeled, method, seed, set } };
    const input = dataset.notation ? crossValidation.adaptInput(requested) : requested;
    const addTrials = async (run: RunSpec): Promise<RunSpec> =>
      dataset.notation ? crossValidation.addFoldTrials(run) : run;
    const gridSearch = choose && (await planGridSearch(planner, input, choose));
    for (const candidate of gridSearch?.candidates ?? [])
      candidate.finalRun = await addTrials(candidate.finalRun);
    if (!gridSearch) plan.runs.push(await addTrials(await planner.planRun(input)));
    else if (gridSearch.candidates.length > 1) plan.gridSearches.push(gridSearch);
    else plan.runs.push(gridSearch.candidates[0].finalRun);
  }
  return plan;
}

function validateGridSearches({ runs, scoreOn }: Sweep): void {
  if (sum(runs.map(countMaxRuns)) > MAX_SWEEP_RUNS) {
    throw new InputError(
      `With its trials, the sweep has more than ${MAX_SWEEP_RUNS} runs, which is the limit.`,
    );
  }
  for (const { set, choose } of runs) {
    if (choose?.on === "dev" && scoreOn === "dev") {
      throw new InputError("A sweep cannot be scored on the development set that it chooses on.");
    }
    const conflictingName = Object.keys(choose?.among ?? {}).find((name) =>
      Object.hasOwn(set, name),
    );
    if (conflictingName)
      throw new InputError(`${conflictingName} is both set and chosen. Keep one of the two.`);
  }
}

function countMaxRuns({ choose }: SweepEntry): number {
  if (!choose) return 1;
  const candidates = Object.values(choose.among).reduce((count, { length }) => count * length, 1);
  return 1 + candidates * (choose.on === "folds" ? choose.folds : 1);
}
