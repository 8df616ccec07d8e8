import { join } from "node:path";
import { OperationalError } from "../../common/errors.js";
import { formatCount, formatDuration } from "../../common/format.js";
import type { SweepFlags } from "../../experiments/sweep-file/flags.js";
import { type TrainOptions, type TrainOutcome, trainSweep } from "../../library/train.js";
import { formatUtilization, type SweepStatus } from "../../protocol/api/status.js";
import type { Sweep } from "../../protocol/api/sweep.js";
import { createShutdownSignal } from "../../worker-node/shutdown-signal.js";
import { loadSweepArgument } from "../hints/sweep-argument.js";
import { formatSweepSummary } from "../output/cost-summary.js";
import * as customModel from "../output/custom-model.js";
import { formatDashboardLink, formatJoinInstructions, formatLinkHint } from "../output/links.js";
import { InterruptedError, printStderr, printStdout } from "../output/print.js";
import { createProgressReporter } from "../output/progress.js";
import { type LinkFlag, shouldPrintLink } from "../output/token-redaction.js";

const STOPPED_MESSAGE = "Stopped. Progress is saved, and the same command resumes it.";

export async function run(
  source: string | undefined,
  { link, ...flags }: SweepFlags & Partial<TrainOptions> & LinkFlag,
): Promise<void> {
  const sweep = await loadSweepArgument(source, { ...flags, onNotice: printStderr });
  if (sweep.data) printStderr(customModel.formatDataSummary(sweep.data));
  const out = flags.out ?? join("runs", sweep.name);
  const outcome = await trainWithProgress(sweep, { ...flags, out }, { link });
  const { results, failed } = outcome;
  if (results.length > 0) {
    printStdout(
      sweep.data ? customModel.formatOutcome(outcome, sweep, out) : formatOutcome(outcome, out),
    );
  }
  if (failed.length > 0) {
    const heading = `${sweep.data ? "Training" : formatCount(failed.length, "run")} failed.`;
    const causes = failed.map((run) => `${customModel.getRunLabel(run, sweep)}: ${run.error}`);
    throw new OperationalError([heading, ...causes].join("\n"));
  }
  if (outcome.sweep.state === "cancelled") throw new InterruptedError("Training was cancelled.");
  if (outcome.sweep.state !== "done") throw new InterruptedError(STOPPED_MESSAGE);
}

async function trainWithProgress(
  sweep: Sweep,
  options: TrainOptions,
  linkFlag: LinkFlag,
): Promise<TrainOutcome> {
  // With no local workers, training cannot start until a remote worker uses the link.
  const showLink = shouldPrintLink(process.stderr, linkFlag, options.workers === 0);
  const { printLine, showProgress, clearBars } = createProgressReporter();
  const signal = createShutdownSignal();
  let phase: "starting" | "training" | "ended" = "starting";
  try {
    return await trainSweep(sweep, {
      ...options,
      signal,
      log: { info: () => undefined, warn: printLine, error: printLine },
      onNotice: printLine,
      onDashboard: (link) => printLine(formatDashboardLink(link, options.out, linkFlag)),
      onStatus({ sweeps, runs, workers, joinLink }) {
        if (phase === "ended") return;
        const status = sweeps.find(({ name }) => name === sweep.name)!;
        if (phase === "starting") {
          printLine(formatIntroduction(sweep, status));
          if (status.state === "running")
            printLine(showLink ? formatJoinInstructions(joinLink) : formatLinkHint(options.out));
        }
        phase = "training";
        const runCounts = sweep.data ? "" : `${status.finishedRuns}/${status.runs} runs, `;
        showProgress({
          title: sweep.data ? "Training" : sweep.name,
          fraction: status.progress,
          details: `${runCounts}${formatCount(workers.length, "worker")}, ${formatDuration(status.sinceStart.wallSeconds)}`,
          runs: runs
            .filter((run) => run.sweep === sweep.name)
            .map((run) => ({ ...run, title: customModel.getRunLabel(run, sweep) })),
        });
      },
    });
  } catch (error) {
    throw error === signal.reason ? new InterruptedError(STOPPED_MESSAGE) : error;
  } finally {
    phase = "ended";
    clearBars();
  }
}

function formatIntroduction(sweep: Sweep, { name, runs, finishedRuns }: SweepStatus): string {
  const finished = finishedRuns > 0 ? `, ${finishedRuns} already finished` : "";
  if (!sweep.data) return `Sweep ${name}: ${formatCount(runs, "run")}${finished}.`;
  const trialCount = runs - sweep.runs.length;
  const trials = trialCount > 0 ? ` and ${formatCount(trialCount, "trial")}${finished}` : finished;
  const explanation = trialCount > 0 ? " A trial holds out some pairs to measure accuracy." : "";
  return `Training ${formatCount(sweep.runs.length, "model")}${trials}.${explanation}`;
}

function formatOutcome({ sweep, results, workers }: TrainOutcome, out: string): string {
  const utilizations = workers.map(formatUtilization).join(", ");
  return [
    formatSweepSummary(sweep, results, "in this command"),
    ...(utilizations ? [`Workers were busy ${utilizations} of the time.`] : []),
    `Results are in ${join(out, "results.json")}, which names each model's directory.`,
  ].join("\n");
}
