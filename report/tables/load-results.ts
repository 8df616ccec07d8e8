/** Loads the stored results of a directory's sweeps. Takes no lock, so they may be running. */
import { readPredictions } from "../../storage/run-artifacts.js";
import { readSweepSnapshots, listUnfinishedSweeps } from "../../storage/sweep-snapshots.js";
import { summarizeSweepCosts } from "../../storage/run-costs.js";
import { InputError } from "../../common/errors.js";
import { quoteShellArgument } from "../../common/shell-quote.js";
import type { RunResult } from "../../protocol/api/results.js";
import type { UnfinishedSweep } from "../../protocol/api/status.js";
import type { AccuracyMetric } from "./table-types.js";

export interface ScoredRunResult extends RunResult {
  /** The run's paths are relative to this directory. */
  sweepDirectory: string;
  /** Accuracy by the requested metric. */
  score: number;
  unseenScore?: number;
  /** Correctness on each test pair. Undefined if the predictions file is missing. */
  correctMask?: boolean[];
}

export interface SweepTiming {
  name: string;
  runs: number;
  wallSeconds?: number;
  workerSeconds: number;
}

export interface LoadedResults {
  /** Oldest first within each sweep directory. */
  runs: ScoredRunResult[];
  sweeps: SweepTiming[];
  unfinished: UnfinishedSweep[];
}

/** Throws `InputError` if no run has finished. */
export async function loadResults(root: string, metric: AccuracyMetric): Promise<LoadedResults> {
  const snapshots = await readSweepSnapshots(root);
  const loaded: LoadedResults = {
    runs: [],
    sweeps: [],
    unfinished: snapshots.flatMap(listUnfinishedSweeps),
  };
  for (const { directory, runs, trials, wallSeconds } of snapshots) {
    for (const run of runs) {
      // Cross-validation pairs differ by size and seed, so they allow no paired comparison.
      const predictions = run.estimate ? undefined : await readPredictions(directory, run);
      loaded.runs.push({
        ...run,
        sweepDirectory: directory,
        score: run.accuracy[metric],
        unseenScore: run.accuracyUnseen?.[metric],
        correctMask: predictions?.map((prediction) => prediction[metric]),
      });
    }
    for (const [name, sweepRuns] of Map.groupBy([...runs, ...trials], (run) => run.sweep)) {
      const summary = summarizeSweepCosts(name, sweepRuns, wallSeconds);
      loaded.sweeps.push({
        name,
        runs: sweepRuns.length,
        wallSeconds: summary.wallSeconds || undefined,
        workerSeconds: summary.workerSeconds,
      });
    }
  }
  if (loaded.runs.length > 0) return loaded;
  throw new InputError(
    loaded.unfinished.length > 0
      ? `No run in ${root} has finished yet. \`setnet status --out ${quoteShellArgument(root)}\` shows how far they are.`
      : `${root} holds no finished run. Name a sweep's directory, such as runs/demo.`,
  );
}
