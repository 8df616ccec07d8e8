import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { sortBy } from "../../../common/collections.js";
import { formatCount, formatDuration, formatEta, formatPercent } from "../../../common/format.js";
import {
  formatStoppedSweep,
  hasSweepEnded,
  type RunStatus,
  type SweepStatus,
} from "../../../protocol/api/status.js";
import {
  EmptyState,
  Notice,
  PageHeading,
  ShellCommand,
  StatList,
} from "../../components/page-elements.js";
import type { ClusterState } from "../../data/cluster-state.js";
import { createHref } from "../../data/router.js";
import { AccuracyCharts } from "./accuracy-charts.js";
import { RunTable } from "./run-table.js";
import { SweepControls } from "./sweep-controls.js";

export function SweepsView({ cluster }: { cluster: ClusterState }): JSX.Element {
  const { coordinator, workers } = cluster;
  // Newest first, with ended sweeps last.
  const sweeps = sortBy([...cluster.sweeps.values()].reverse(), (sweep) =>
    Number(hasSweepEnded(sweep)),
  );
  const [runs, previousRuns] = useMemo(() => {
    // Only a run of the same sweep and id supersedes a previous run.
    const others =
      cluster.previousRuns?.filter(({ sweep, id }) => !cluster.runs.has(`${sweep}/${id}`)) ?? [];
    return [cluster.runs.values(), others].map((group) => Map.groupBy(group, ({ sweep }) => sweep));
  }, [cluster.runs, cluster.previousRuns]);

  return (
    <>
      <PageHeading text="Sweeps" hidden />
      {workers.size === 0 && sweeps.some(({ state }) => state === "running") && (
        <Notice severity="warning" title="No worker has joined, so nothing trains">
          Open <a href={createHref("workers")}>the join link</a> in any browser, or run{" "}
          <ShellCommand words={["setnet", "worker", "--out", coordinator.directory]} />
        </Notice>
      )}
      <Notice severity="warning">{cluster.unfinished.map(formatStoppedSweep).join(" ")}</Notice>
      {sweeps.length === 0 && cluster.previousRuns && (
        <EmptyState title={previousRuns.size > 0 ? "No sweep is running" : "No sweep yet"}>
          <p>
            Start one here, or with{" "}
            <ShellCommand words={["setnet", "submit", "demo", "--out", coordinator.directory]} />
          </p>
          <a class="button primary" href={createHref("new")}>
            Start a sweep
          </a>
        </EmptyState>
      )}
      {sweeps.map((sweep) => (
        <SweepCard
          key={sweep.folder}
          sweep={sweep}
          runs={runs.get(sweep.name) ?? []}
          workerCount={workers.size}
        />
      ))}
      {[...previousRuns].map(([name, finished]) => (
        <section key={name} class="card stack">
          <header class="row">
            <h2>{name}</h2>
            <span class="pill">{formatCount(finished.length, "earlier run")}</span>
          </header>
          <SweepRuns name={`earlier ${name}`} runs={finished} />
        </section>
      ))}
    </>
  );
}

interface SweepCardProps {
  sweep: SweepStatus;
  runs: RunStatus[];
  workerCount: number;
}

function SweepCard({ sweep, runs, workerCount }: SweepCardProps): JSX.Element {
  const { name, state, problem, progress, secondsLeft, summary } = sweep;
  const isRunning = state === "running";

  // Restore the focus when an ended sweep loses its buttons or moves down the page.
  const section = useRef<HTMLElement>(null);
  const hasFocus = (): boolean | undefined => section.current?.contains(document.activeElement);
  const hadFocus = hasFocus();
  useLayoutEffect(() => {
    if (hadFocus && !hasFocus()) section.current?.focus();
  });

  return (
    <section ref={section} tabIndex={-1} class="card stack" aria-label={`Sweep ${name}`}>
      <header class="row">
        <h2>{name}</h2>
        <span class={`pill ${state}`}>{state}</span>
        <SweepControls sweep={sweep} />
      </header>
      {state === "waiting" ? (
        <Notice severity="warning" title="Its dataset is unavailable">
          {problem} The coordinator tries again every half minute.
        </Notice>
      ) : (
        <>
          <Notice severity="error">{problem}</Notice>
          <StatList
            stats={{
              "of the work": formatPercent(progress),
              "runs done": `${sweep.finishedRuns} / ${sweep.runs}`,
              "wall time": formatDuration(summary.wallSeconds),
              "time left": isRunning && (secondsLeft ? formatEta(secondsLeft) : "–"),
              [workerCount === 1 ? "worker" : "workers"]: isRunning && String(workerCount),
            }}
          />
          <progress class={state} value={progress} aria-label={`Progress of ${name}`} />
        </>
      )}
      {runs.length > 0 && <SweepRuns name={name} runs={runs} />}
    </section>
  );
}

function SweepRuns(props: { name: string; runs: RunStatus[] }): JSX.Element {
  return (
    <div class="runs">
      <RunTable {...props} />
      <AccuracyCharts runs={props.runs} />
    </div>
  );
}
