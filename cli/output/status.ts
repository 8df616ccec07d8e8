import { toExcerpt, toSingleLine } from "../../common/escape.js";
import { formatCount, formatDuration, formatPercent } from "../../common/format.js";
import { formatTable } from "../../common/text-table.js";
import {
  type CoordinatorStatus,
  type RunStatus,
  type SweepStatus,
  type WorkerStatus,
  formatRunFailure,
  formatUtilization,
} from "../../protocol/api/status.js";
import { formatCosts } from "./cost-summary.js";
import { formatProgressBar, formatRunCells } from "./progress.js";
import { formatResultsTable } from "./results-table.js";

const MIN_TITLE_WIDTH = 20;
const NO_SWEEPS_MESSAGE = "No sweeps. `setnet submit demo` starts one.";

/** `joinInstructions` is the join link, or the command that prints it. */
export function formatStatus(status: CoordinatorStatus, joinInstructions: string): string {
  const sweeps = status.sweeps.map((sweep) => formatSweep(sweep, getSweepRuns(sweep, status)));
  return [
    `${formatCoordinator(status)}\n${joinInstructions}`,
    formatWorkers(status.workers),
    ...(sweeps.length > 0 ? sweeps : [NO_SWEEPS_MESSAGE]),
  ].join("\n\n");
}

/** The sections of a `--watch` frame. It omits the join link, since it stays on screen or is logged. */
export function formatStatusSections(status: CoordinatorStatus, width?: number): string[] {
  const { sweeps, runs, workers } = status;
  const bars = sweeps.map((sweep) => [
    sweep.name,
    formatProgressBar(sweep.progress),
    `${sweep.state}, ${formatRunCounts(sweep)}`,
  ]);
  const last = sweeps.at(-1);
  return [
    `${formatCoordinator(status)}, ${formatCount(workers.length, "worker")}`,
    last ? formatTable(bars) : NO_SWEEPS_MESSAGE,
    [...sweeps.flatMap(({ problem }) => problem ?? []), ...formatRunFailures(runs)].join("\n"),
    formatRunningRuns(runs, width) || formatFinishedRuns(last ? getSweepRuns(last, status) : []),
    formatWorkers(workers),
  ].filter(Boolean);
}

function getSweepRuns(sweep: SweepStatus, { runs }: CoordinatorStatus): RunStatus[] {
  return runs.filter((run) => run.sweep === sweep.name);
}

function formatCoordinator({ coordinator }: CoordinatorStatus): string {
  const { pid, uptimeSeconds, memoryBytes } = coordinator;
  return `Coordinator: process ${pid}, up ${formatDuration(uptimeSeconds)}, ${formatMegabytes(memoryBytes)}`;
}

function formatWorkers(workers: WorkerStatus[]): string {
  if (workers.length === 0) return "No workers. `setnet worker` starts one.";
  return formatTable([
    ["worker", "engine", "tasks", "busy", "memory", "task"],
    ...workers.map((worker) => [
      toSingleLine(worker.name),
      toSingleLine(worker.engine),
      String(worker.tasksDone),
      formatUtilization(worker),
      worker.memoryBytes ? formatMegabytes(worker.memoryBytes) : "-",
      worker.setAside
        ? `quarantined: ${toSingleLine(worker.setAside)}`
        : (worker.task?.kind ?? "idle"),
    ]),
  ]);
}

function formatSweep(sweep: SweepStatus, runs: RunStatus[]): string {
  const title = `Sweep ${sweep.name} (${sweep.folder}): ${sweep.state}`;
  if (sweep.state === "waiting") return `${title}\n${sweep.problem}`;
  return [
    `${title}, ${formatPercent(sweep.progress)}, ${formatRunCounts(sweep)}\n` +
      formatCosts(sweep, "since the coordinator started"),
    sweep.problem,
    ...formatRunFailures(runs),
    formatRunningRuns(runs),
    formatFinishedRuns(runs),
  ]
    .filter(Boolean)
    .join("\n\n");
}

function formatRunCounts(sweep: SweepStatus): string {
  return [`${sweep.finishedRuns}/${sweep.runs} runs`, formatRemainingTime(sweep)]
    .filter(Boolean)
    .join(", ");
}

function formatRemainingTime({ secondsLeft }: { secondsLeft?: number }): string {
  return secondsLeft === undefined ? "" : `${formatDuration(secondsLeft)} left`;
}

function formatRunFailures(runs: RunStatus[]): string[] {
  return runs.filter((run) => run.error).map(formatRunFailure);
}

/** To fit `width`, drops the bars first and then truncates the titles. */
function formatRunningRuns(runs: RunStatus[], width = Infinity): string {
  const running = runs.filter((run) => run.state === "running");
  if (running.length === 0) return "";
  const measureWidth = (table: string): number =>
    Math.max(...table.split("\n").map(({ length }) => length));
  const full = formatTable(
    running.map((run) => [...formatRunCells(run), formatRemainingTime(run)]),
  );
  if (measureWidth(full) <= width) return full;
  const formatCompact = (getTitle: (run: RunStatus) => string): string =>
    formatTable(
      running.map((run) => [
        getTitle(run),
        formatPercent(run.progress),
        run.phase ?? "",
        formatRemainingTime(run),
      ]),
      ["left", "right"],
    );
  const titleWidth = Math.max(MIN_TITLE_WIDTH, width - measureWidth(formatCompact(() => "…")));
  return formatCompact(({ title }) => toExcerpt(title, titleWidth));
}

function formatFinishedRuns(runs: RunStatus[]): string {
  const finished = runs.flatMap(({ accuracy, ...run }) =>
    accuracy && !run.trial ? { ...run, accuracy } : [],
  );
  return finished.length > 0 ? formatResultsTable(finished) : "";
}

function formatMegabytes(bytes: number): string {
  return `${Math.round(bytes / 1e6)} MB`;
}
