/** Finds a plan's finished runs that must be retrained: those with corrupt files or tainted results. */
import { join } from "node:path";
import type { Logger } from "../../common/logger.js";
import {
  listTrials,
  selectBestCandidate,
} from "../../experiments/hyperparameter-search/grid-search.js";
import type { RunSpec } from "../../experiments/run-spec.js";
import type { SweepPlan } from "../../experiments/sweep-plan.js";
import { isReadable } from "../../storage/atomic-files.js";
import { isModelReadable } from "../../storage/model-store.js";
import { readPredictions } from "../../storage/run-artifacts.js";
import type { SweepStore } from "./sweep-store.js";

/** The part of a plan that must be trained again because of tainted results. */
export function selectTaintedRuns({ runs, gridSearches }: SweepPlan, store: SweepStore): SweepPlan {
  const isTainted = ({ id, trials = [] }: RunSpec): boolean =>
    store.taintedResults.has(id) || trials.some(isTainted);
  return {
    runs: runs.filter(isTainted),
    gridSearches: gridSearches.filter(
      (search) =>
        listTrials(search).some(isTainted) ||
        search.candidates.some(({ finalRun }) => isTainted(finalRun)),
    ),
  };
}

export async function invalidateCorruptRuns(
  { runs, gridSearches }: SweepPlan,
  store: SweepStore,
  log: Logger,
): Promise<void> {
  const invalidate = ({ id, title }: RunSpec, file: string): void => {
    store.invalidateRun(id);
    log.warn(`${join(store.directory, file)} is missing or damaged, so ${title} is trained again.`);
  };
  const selectedRuns = gridSearches.flatMap(
    (search) => selectBestCandidate(search, ({ id }) => store.getResult(id)) ?? [],
  );
  for (const run of [...runs, ...selectedRuns]) {
    // A run is calibrated on its trials' predictions.
    if (run.trials?.some(({ id }) => store.taintedResults.has(id))) store.invalidateRun(run.id);
    const result = store.getResult(run.id);
    if (result && (await isModelReadable(join(store.directory, result.model)))) continue;
    if (result) invalidate(run, result.model);
    // A trial stores no model, but the run to be trained needs its predictions for calibration.
    for (const trial of run.trials ?? []) {
      const trialResult = store.getResult(trial.id);
      if (trialResult && !(await isReadable(readPredictions(store.directory, trialResult))))
        invalidate(trial, trialResult.predictions);
    }
  }
}
