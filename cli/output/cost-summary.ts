import { formatCount, formatDuration } from "../../common/format.js";
import { hasMixedNumericClasses, type RunResult } from "../../protocol/api/results.js";
import { formatRunTitle } from "../../protocol/api/run-title.js";
import type { SweepStatus } from "../../protocol/api/status.js";
import { formatResultsTable } from "./results-table.js";

/** `summary` and `sinceStart` sample a running clock at slightly different times. */
const CLOCK_TOLERANCE_SECONDS = 0.01;

function formatCostBreakdown(summary: SweepStatus["summary"]): string {
  return [
    `worker time ${formatDuration(summary.workerSeconds)}`,
    formatCount(summary.steps, "step"),
    formatCount(summary.aggregatedSteps, "aggregated step"),
    formatCount(summary.shardedLabels, "sharded label"),
  ].join(", ");
}

/** The totals over all invocations, as in `setnet tables`. */
export function formatTotalCosts(name: string, summary: SweepStatus["summary"]): string {
  return (
    `Wall time ${formatDuration(summary.wallSeconds)} over all starts of sweep ${name}. ` +
    `The runs that it finished: ${formatCostBreakdown(summary)}.`
  );
}

/** This process's costs, followed by the totals if the sweep was resumed. `period` completes the sentence. */
export function formatCosts({ name, summary, sinceStart }: SweepStatus, period: string): string {
  const current =
    sinceStart.wallSeconds > 0
      ? `Wall time ${formatDuration(sinceStart.wallSeconds)} of training ${period}: ${formatCostBreakdown(sinceStart)}.`
      : `Nothing was trained ${period}.`;
  const wasResumed = summary.wallSeconds - sinceStart.wallSeconds > CLOCK_TOLERANCE_SECONDS;
  return wasResumed ? `${current}\n${formatTotalCosts(name, summary)}` : current;
}

export function formatSweepSummary(sweep: SweepStatus, runs: RunResult[], period: string): string {
  return `${formatResultsTable(runs)}\n\n${formatCosts(sweep, period)}${formatMixedRuns(runs)}`;
}

/** Returns a paragraph with a leading newline, or "" if no run mixed numeric classes. */
export function formatMixedRuns(results: RunResult[]): string {
  const lines = results
    .filter(hasMixedNumericClasses)
    .map((run) => `\n  ${formatRunTitle(run)}: ${run.numericClasses.join(" + ")}`);
  if (lines.length === 0) return "";
  return `\n${formatCount(lines.length, "run")} mixed numeric classes, and will not repeat byte for byte:${lines.join("")}`;
}
