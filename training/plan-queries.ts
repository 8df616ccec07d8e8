/** Pure queries over a range of steps of a run plan. */
import { type Range, getRangeLength } from "../common/range.js";
import type { Epoch, RunPlan } from "./run-plan.js";

export type SchedulablePlan = Pick<
  RunPlan,
  | "epochs"
  | "totalSteps"
  | "evaluatesAtEnd"
  | "stateSize"
  | "labelBatchSizes"
  | "pseudoLabelFlops"
  | "getEpoch"
  | "getStateRanges"
>;

export function getOverlappingEpochs(plan: SchedulablePlan, steps: Range): Epoch[] {
  return plan.epochs.filter((epoch) => getRangeLength(intersectRanges(epoch.steps, steps)) > 0);
}

/** Excludes pseudo-labeling. */
export function computeFlopsForSteps(plan: SchedulablePlan, steps: Range): number {
  return getOverlappingEpochs(plan, steps).reduce(
    (sum, epoch) => sum + getRangeLength(intersectRanges(epoch.steps, steps)) * epoch.stepFlops,
    0,
  );
}

/** FLOPs from `step` to the end of the run, including pseudo-labeling. */
export function computeRemainingFlops(plan: SchedulablePlan, step: number): number {
  const refreshes = plan.epochs.filter(
    (epoch) => epoch.refreshesPseudoLabels && epoch.steps.start >= step,
  );
  const steps = { start: step, end: plan.totalSteps };
  return computeFlopsForSteps(plan, steps) + refreshes.length * plan.pseudoLabelFlops;
}

/** The state ranges that `steps` update: sorted, disjoint and non-adjacent. */
export function getUpdatedRanges(plan: SchedulablePlan, steps: Range): Range[] {
  const updates = getOverlappingEpochs(plan, steps).flatMap((epoch) => epoch.updatedRanges);
  const merged: Range[] = [];
  for (const { start, end } of updates.sort((a, b) => a.start - b.start)) {
    const last = merged.at(-1);
    if (last && start <= last.end) last.end = Math.max(last.end, end);
    else merged.push({ start, end });
  }
  return merged;
}

function intersectRanges(a: Range, b: Range): Range {
  return { start: Math.max(a.start, b.start), end: Math.min(a.end, b.end) };
}
