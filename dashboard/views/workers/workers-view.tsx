import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { formatBytes, formatClockTime, formatInteger } from "../../../common/format.js";
import { sum } from "../../../common/math.js";
import {
  type EngineTotals,
  type RunStatus,
  type WorkerStatus,
  formatUtilization,
} from "../../../protocol/api/status.js";
import { EmptyState, PageHeading, StatList } from "../../components/page-elements.js";
import { type ClusterState, indexRunsById } from "../../data/cluster-state.js";
import { createHref } from "../../data/router.js";
import { JoinLinkCard } from "./join-link-card.js";
import { TASK_LABELS } from "./timeline-data.js";
import { Timeline } from "./timeline.js";

const COLUMN_FORMATTERS: Record<string, (worker: WorkerStatus) => string> = {
  "Examples/s": ({ examplesDone, busySeconds }) =>
    busySeconds > 0 ? formatInteger(examplesDone / busySeconds) : "-",
  Busy: formatUtilization,
  Tasks: ({ tasksDone }) => formatInteger(tasksDone),
  Sent: ({ bytesSent }) => formatBytes(bytesSent),
  Received: ({ bytesReceived }) => formatBytes(bytesReceived),
  Memory: ({ memoryBytes }) => (memoryBytes ? formatBytes(memoryBytes) : "-"),
  Faults: ({ faults }) => formatInteger(faults),
};

export function WorkersView({ cluster }: { cluster: ClusterState }): JSX.Element {
  const workers = [...cluster.workers.values()];
  const runs = useMemo(() => indexRunsById(cluster), [cluster.runs, cluster.previousRuns]);
  const sumTotals = (getValue: (totals: EngineTotals) => number): number =>
    sum(cluster.workerTotals.map(getValue));
  return (
    <>
      <PageHeading text="Workers" hidden />
      {workers.length === 0 && (
        <EmptyState title="No worker is connected">
          <p>Nothing trains without one. The link below makes a worker of any tab or machine.</p>
        </EmptyState>
      )}
      {(workers.length > 0 || cluster.spans.size > 0) && (
        <section class="card stack">
          <StatList
            stats={{
              connected: formatInteger(workers.length),
              computing: formatInteger(sumTotals(({ busy }) => busy)),
              tasks: formatInteger(sumTotals(({ tasksDone }) => tasksDone)),
              traffic: formatBytes(sumTotals((totals) => totals.bytesSent + totals.bytesReceived)),
            }}
          />
          <Timeline cluster={cluster} runs={runs} />
        </section>
      )}
      <div class="halves">
        <JoinLinkCard link={cluster.joinLink} />
        <FailureLog cluster={cluster} />
      </div>
      {workers.length > 0 && (
        <section class="card">
          <table class="worker-table" aria-label="Workers">
            <thead>
              <tr>
                <th>Worker</th>
                <th>Doing</th>
                {Object.keys(COLUMN_FORMATTERS).map((name) => (
                  <th class="number">{name}</th>
                ))}
              </tr>
            </thead>
            <tbody>
              {workers.map((worker) => (
                <WorkerRow key={worker.id} worker={worker} run={runs.get(worker.task?.run ?? "")} />
              ))}
            </tbody>
          </table>
        </section>
      )}
    </>
  );
}

function WorkerRow({ worker, run }: { worker: WorkerStatus; run?: RunStatus }): JSX.Element {
  const { name, engine, numericClass, task, setAside } = worker;
  const device = numericClass.startsWith(engine) ? numericClass.slice(engine.length) : numericClass;
  return (
    <tr>
      <td>
        <b>{name}</b>
        <p class="note">
          <span class="engine">{engine}</span> {device}
        </p>
      </td>
      <td>
        {setAside ? (
          <span class="dot failed">quarantined: {setAside}</span>
        ) : (
          <>
            <span class={task ? "dot running" : "dot"}>
              {task ? TASK_LABELS[task.kind] : "idle"}
            </span>
            <p class="note">{run && <a href={createHref(`runs/${run.id}`)}>{run.title}</a>}</p>
          </>
        )}
      </td>
      {Object.entries(COLUMN_FORMATTERS).map(([label, getValue]) => (
        <td class="number" data-label={label}>
          {getValue(worker)}
        </td>
      ))}
    </tr>
  );
}

function FailureLog({ cluster: { faults } }: { cluster: ClusterState }): JSX.Element {
  return (
    <section class="card stack">
      <h2>Faults</h2>
      {faults.length === 0 ? (
        <p class="quiet">None. If a worker fails or leaves, its task goes to another.</p>
      ) : (
        <ul class="faults" tabIndex={0} aria-label="The latest faults">
          {faults.toReversed().map(({ at, name, reason }) => (
            <li>
              <time class="quiet">{formatClockTime(at)}</time>
              <span>
                <b>{name}</b>: {reason}
              </span>
            </li>
          ))}
        </ul>
      )}
    </section>
  );
}
