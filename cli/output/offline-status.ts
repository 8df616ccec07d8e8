/** The output of `setnet status` for a directory with no running coordinator. */
import { PM2_HINT } from "../../coordinator/admin-client.js";
import { listUnfinishedSweeps, type SweepSnapshot } from "../../storage/sweep-snapshots.js";
import { summarizeSweepCosts } from "../../storage/run-costs.js";
import { quoteShellArgument } from "../../common/shell-quote.js";
import {
  formatRunFailure,
  formatRemainingRuns,
  type UnfinishedSweep,
} from "../../protocol/api/status.js";
import { formatResultsTable } from "./results-table.js";
import { formatTotalCosts } from "./cost-summary.js";

export function formatOfflineStatusSections(root: string, stored: SweepSnapshot[]): string[] {
  const unfinished = stored.flatMap((snapshot) => {
    const hint = `To resume, ${getResumeHint(root, snapshot)}.`;
    return listUnfinishedSweeps(snapshot).map((sweep) =>
      appendRunFailures(`${formatRemainingRuns(sweep)} ${hint}`, sweep),
    );
  });
  return [
    `No coordinator is running on ${root}. ${PM2_HINT}`,
    ...stored.filter(({ runs }) => runs.length > 0).map(formatFinishedRuns),
    ...unfinished,
  ];
}

export function appendRunFailures(line: string, { failed }: UnfinishedSweep): string {
  return [line, ...failed.map(formatRunFailure)].join("\n");
}

function getResumeHint(root: string, { directory, submitted }: SweepSnapshot): string {
  if (submitted.length > 0)
    return `run \`setnet coordinator --out ${quoteShellArgument(root)}\`, or \`pm2 start setnet\``;
  return directory === root
    ? "repeat its `setnet train` or `setnet coordinator` command, or run `pm2 start setnet`"
    : "start the coordinator and submit it again, since it was cancelled";
}

function formatFinishedRuns({ directory, runs, trials, wallSeconds }: SweepSnapshot): string {
  const allRuns = [...runs, ...trials];
  const totals = [...new Set(allRuns.map((run) => run.sweep))].map((name) =>
    formatTotalCosts(name, summarizeSweepCosts(name, allRuns, wallSeconds)),
  );
  return `Finished in ${directory}:\n${formatResultsTable(runs)}\n\n${totals.join("\n")}`;
}
