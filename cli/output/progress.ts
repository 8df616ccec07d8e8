/** Training progress on stderr: bars on a terminal, and plain lines otherwise. */
import { createLogUpdate } from "log-update";
import { formatAccuracy, formatPercent } from "../../common/format.js";
import { formatTable } from "../../common/text-table.js";
import type { RunStatus } from "../../protocol/api/status.js";
import { canRedraw, printStderr, sanitizeTerminalText } from "./print.js";

interface Progress {
  title: string;
  /** From 0 to 1. */
  fraction: number;
  details: string;
  runs: RunStatus[];
}

interface ProgressReporter {
  showProgress(progress: Progress): void;
  /** Prints a permanent line, above any bars. */
  printLine(text: string): void;
  clearBars(): void;
}

const BAR_WIDTH = 20;
const LINE_INTERVAL_MS = 10_000;

export function createProgressReporter(): ProgressReporter {
  return canRedraw(process.stderr) ? createBarReporter() : createLineReporter();
}

export function formatProgressBar(fraction: number): string {
  const filled = Math.floor(BAR_WIDTH * fraction);
  return `${"█".repeat(filled).padEnd(BAR_WIDTH, "░")} ${formatPercent(fraction).padStart(4)}`;
}

export function formatRunCells(run: RunStatus): string[] {
  return [run.title, formatProgressBar(run.progress), run.phase ?? ""];
}

function createBarReporter(): ProgressReporter {
  const draw = createLogUpdate(process.stderr, { showCursor: true });
  return {
    showProgress({ title, fraction, details, runs }) {
      const maxRows = Math.max(0, (process.stderr.rows || 24) - 8);
      const running = runs.filter((run) => run.state === "running").slice(0, maxRows);
      const total = [title, formatProgressBar(fraction), details];
      draw(sanitizeTerminalText(formatTable([...running.map(formatRunCells), total])));
    },
    printLine(text) {
      draw.clear();
      printStderr(text);
    },
    clearBars: draw.clear,
  };
}

function createLineReporter(): ProgressReporter {
  let reportedIds: Set<string> | undefined;
  let lastLineMs = Date.now();
  return {
    showProgress({ title, fraction, details, runs }) {
      const finished = runs.filter((run) => run.accuracy);
      // Runs that an earlier invocation finished are not reported.
      reportedIds ??= new Set(finished.map(({ id }) => id));
      for (const run of finished) {
        if (reportedIds.has(run.id)) continue;
        reportedIds.add(run.id);
        printStderr(`Finished ${run.title}: ${formatAccuracy(run.accuracy!.tree)}`);
      }
      if (Date.now() - lastLineMs < LINE_INTERVAL_MS) return;
      lastLineMs = Date.now();
      printStderr(`${title}: ${formatPercent(fraction)}, ${details}`);
    },
    printLine: printStderr,
    clearBars: () => undefined,
  };
}
