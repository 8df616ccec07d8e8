/** Aggregation of run costs, shared by every command that reports them. */
import { sum } from "../common/math.js";
import type { RunResult, SweepSummary } from "../protocol/api/results.js";
import type { RunProgress } from "./checkpoint-store.js";

export type RunCost = Omit<SweepSummary, "wallSeconds">;

function createRunCost(getField: (name: keyof RunCost) => number): RunCost {
  return {
    workerSeconds: getField("workerSeconds"),
    steps: getField("steps"),
    aggregatedSteps: getField("aggregatedSteps"),
    shardedLabels: getField("shardedLabels"),
  };
}

export function getCostFromProgress(progress: RunProgress): RunCost {
  return createRunCost((name) => progress[name === "steps" ? "step" : name]);
}

export function computeCostDelta(earlier: RunCost, later: RunCost): RunCost {
  return createRunCost((name) => later[name] - earlier[name]);
}

export function summarizeCosts(costs: RunCost[], wallSeconds: number): SweepSummary {
  return { wallSeconds, ...createRunCost((name) => sum(costs.map((cost) => cost[name]))) };
}

/** A run shared by several sweeps is attributed to the one that trained it. */
export function summarizeSweepCosts(
  name: string,
  finished: RunResult[],
  wallSeconds: Record<string, number>,
): SweepSummary {
  const sweepRuns = finished.filter((run) => run.sweep === name);
  return summarizeCosts(sweepRuns, new Map(Object.entries(wallSeconds)).get(name) ?? 0);
}
