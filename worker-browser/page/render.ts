/** Renders a `PageState`. Titles and reasons are untrusted, so they are set only as textContent. */
import type { TaskKind } from "../../protocol/api/status.js";
import type { PageState, WorkerPhase } from "./page-state.js";
import { sumBucket, type ThroughputBucket } from "./throughput-history.js";

const TASK_LABELS: Record<TaskKind, string> = {
  train: "Training",
  gradient: "Computing gradients",
  decode: "Parsing utterances",
};
const TASK_KINDS = Object.keys(TASK_LABELS) as TaskKind[];

/** The state label, headline and detail line of each phase. */
const PHASE_TEXTS: Record<Exclude<WorkerPhase, "working">, [string, string, string]> = {
  starting: ["Starting", "Getting ready", "Checking what this device can do."],
  offline: [
    "Offline",
    "No coordinator",
    "It has finished or is restarting. This tab keeps trying.",
  ],
  waiting: ["Connected", "Waiting for work", "The cluster has no task for this tab just now."],
  stopping: ["Stopping", "Handing back work", "Nothing that this tab has done is lost."],
  stopped: ["Stopped", "Not working", "The cluster carries on without this tab."],
  failed: ["Stopped", "This tab cannot work", ""],
};

const integerFormat = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const compactFormat = new Intl.NumberFormat("en", {
  notation: "compact",
  maximumSignificantDigits: 3,
});

export function getElement<Kind extends Element = HTMLElement>(id: string): Kind {
  return document.querySelector<Kind>(`#${id}`)!;
}

export function renderPage(pageState: PageState, now: number): void {
  const { session, engine, task, throughput } = pageState;
  const phase = pageState.getPhase(now);
  const [state, headline, detail] =
    phase === "working" ? ["Working", TASK_LABELS[task!.kind], task!.title] : PHASE_TEXTS[phase];
  document.body.dataset.phase = phase;
  document.title = `${state} · setnet`;
  const textsByElementId = {
    state,
    headline,
    detail,
    problem: pageState.errorMessage,
    toggle: pageState.isRunning ? "Stop" : "Start",
    speed: formatCompactCount(phase === "working" ? throughput.examplesPerSecond : 0),
    tasks: formatCompactCount(session.tasks),
    examples: formatCompactCount(session.examples),
    time: formatBusyTime(session.busySeconds),
    "effort-value": `${session.effortPercent}%`,
    engine: engine?.name ?? "none yet",
    "engine-reason": engine?.reason ?? "",
  };
  for (const [id, text] of Object.entries(textsByElementId)) {
    // Rewriting equal text would clear the selection and make screen readers repeat it.
    if (getElement(id).textContent !== text) getElement(id).textContent = text;
  }
  renderChart(throughput.getBuckets(now));
}

/** Stacked bars with one path per task kind. The viewBox is 1 unit per second by 100 units. */
function renderChart(history: ThroughputBucket[]): void {
  const peak = Math.max(...history.map(sumBucket)) || 1;
  const tops = history.map(() => 100);
  for (const kind of TASK_KINDS) {
    const bars = history.map((bucket, x) => {
      const height = (100 * bucket[kind]) / peak;
      tops[x] -= height;
      return height > 0 ? `M${x + 0.12} ${tops[x]}h.76v${height}h-.76z` : "";
    });
    getElement(`bars-${kind}`).setAttribute("d", bars.join(""));
  }
}

function formatCompactCount(count: number): string {
  return (count < 100_000 ? integerFormat : compactFormat).format(count);
}

function formatBusyTime(seconds: number): string {
  if (seconds < 100) return `${Math.floor(seconds)} s`;
  return seconds < 6000 ? `${Math.floor(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}
