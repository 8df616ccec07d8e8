import { resolve } from "node:path";
import { quoteShellArgument } from "../../common/shell-quote.js";
import { bootstrapCoordinator, type ClusterOptions } from "../../coordinator/bootstrap.js";
import type { Coordinator } from "../../coordinator/coordinator-api.js";
import { hasSweepFlags, type SweepFlags } from "../../experiments/sweep-file/flags.js";
import { loadSweepFromSource } from "../../experiments/sweep-file/load-sweep.js";
import type { RunResult } from "../../protocol/api/results.js";
import { type SweepStatus, formatStoppedSweep } from "../../protocol/api/status.js";
import type { Sweep } from "../../protocol/api/sweep.js";
import { createShutdownSignal, waitForAbort } from "../../worker-node/shutdown-signal.js";
import { loadSweepArgument } from "../hints/sweep-argument.js";
import { formatSweepSummary } from "../output/cost-summary.js";
import { formatDashboardLink } from "../output/links.js";
import { isJsonLog, log } from "../output/logger.js";
import { printStdout } from "../output/print.js";
import type { LinkFlag } from "../output/token-redaction.js";

export async function run(
  source: string | undefined,
  { link, ...flags }: SweepFlags & ClusterOptions & LinkFlag,
): Promise<void> {
  const signal = createShutdownSignal();
  const stopped = waitForAbort(signal);
  const hasSweep = source !== undefined || hasSweepFlags(flags);
  const sweep = hasSweep
    ? await loadSweepArgument(source, { ...flags, onNotice: (message) => log.info(message) })
    : undefined;

  const coordinator = await bootstrapCoordinator(
    { ...flags, log, signal },
    { resumeSubmitted: true },
  );
  try {
    const out = resolve(flags.out);
    const command = `setnet status --out ${quoteShellArgument(out)}`;
    log.info(`\`${command}\` shows progress, and with --link the join link.`);
    if (link) log.info(`Join link: ${coordinator.joinLink}`);
    const linkFlag = { link: isJsonLog() ? false : link };
    log.info(formatDashboardLink(coordinator.dashboardLink, out, linkFlag));
    printResultsOnSweepEnd(coordinator);
    if (sweep) await Promise.race([startSweep(coordinator, sweep), stopped]);
    else coordinator.getStatus().unfinished.forEach((entry) => log.warn(formatStoppedSweep(entry)));
    await stopped;
  } finally {
    await coordinator.close();
  }
  log.info("Stopped. All progress is saved.");
}

async function startSweep(coordinator: Coordinator, sweep: Sweep): Promise<void> {
  const { state } = await coordinator.submitSweep(sweep, { isMainSweep: true, waitForData: true });
  if (state !== "waiting" || sweep.name === "demo") return;
  const { folder } = await coordinator.submitSweep(await loadSweepFromSource("demo"));
  log.info(`Running the synthetic demo meanwhile, in ${folder}.`);
}

function printResultsOnSweepEnd(coordinator: Coordinator): void {
  const printedNames = new Set<string>();
  coordinator.onChange(() => {
    for (const sweep of coordinator.getStatus().sweeps) {
      const { name, state } = sweep;
      if (state !== "done") printedNames.delete(name);
      else if (!printedNames.has(name)) {
        printedNames.add(name);
        printResults(sweep, coordinator.getResults(name).runs);
      }
    }
  });
}

function printResults(sweep: SweepStatus, runs: RunResult[]): void {
  const { name, folder, summary } = sweep;
  const title = `Sweep ${name} is done.`;
  // A log collector also reads stdout, and cannot parse a table.
  if (isJsonLog()) return log.info(title, { sweep: name, folder, runs: sweep.runs, ...summary });
  printStdout(`${title}\n${formatSweepSummary(sweep, runs, "since the coordinator started")}`);
}
