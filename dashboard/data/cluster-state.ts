/** The client's copy of the cluster state. Unchanged rows keep their object identity. */
import {
  HISTORY_LIMITS,
  type RowChanges,
  type LiveUpdate,
  type TaskSpan,
  type WorkerLogEntry,
} from "../../protocol/api/live-feed.js";
import type { RunStatus, SweepStatus, WorkerStatus } from "../../protocol/api/status.js";

export interface ClusterState {
  /** A new object on each connection, so that hooks can depend on it to refetch. */
  coordinator: NonNullable<LiveUpdate["coordinator"]>;
  joinLink: string;
  unfinished: LiveUpdate["unfinished"];
  now: number;
  sweeps: Map<string, SweepStatus>;
  runs: Map<string, RunStatus>;
  workers: Map<string, WorkerStatus>;
  workerTotals: LiveUpdate["workerTotals"];
  /** Keyed by worker id and start time, oldest first. Mutated in place. */
  spans: Map<string, TaskSpan>;
  faults: WorkerLogEntry[];
  departures: WorkerLogEntry[];
  /** Runs that finished before the coordinator started. Undefined until fetched. */
  previousRuns?: RunStatus[];
}

export function applyLiveUpdate(
  previous: ClusterState | undefined,
  update: LiveUpdate,
): ClusterState {
  const base = update.coordinator ? undefined : previous;
  const spans = base?.spans ?? new Map<string, TaskSpan>();
  for (const span of update.spans) spans.set(`${span[0]} ${span[1]}`, span);
  for (const key of spans.keys()) {
    if (spans.size <= HISTORY_LIMITS.spans) break;
    spans.delete(key);
  }
  const mergeLog = (kind: "faults" | "departures"): WorkerLogEntry[] =>
    [...(base?.[kind] ?? []), ...update[kind]].slice(-HISTORY_LIMITS[kind]);
  return {
    coordinator: update.coordinator ?? previous!.coordinator,
    joinLink: update.joinLink,
    unfinished: update.unfinished,
    now: update.now,
    sweeps: applyRowChanges(base?.sweeps, update.sweeps),
    runs: applyRowChanges(base?.runs, update.runs),
    workers: applyRowChanges(base?.workers, update.workers),
    workerTotals: update.workerTotals,
    spans,
    faults: mergeLog("faults"),
    departures: mergeLog("departures"),
    previousRuns: previous?.previousRuns,
  };
}

function applyRowChanges<Row>(
  previous: Map<string, Row> | undefined,
  changed: RowChanges<Row>,
): Map<string, Row> {
  if (previous && changed.length === 0) return previous;
  const rows = new Map(previous);
  for (const [key, row] of changed) {
    if (row) rows.set(key, row);
    else rows.delete(key);
  }
  return rows;
}

/** If several sweeps contain a run, keeps the status with the most progress. */
export function indexRunsById({ runs, previousRuns = [] }: ClusterState): Map<string, RunStatus> {
  const byId = new Map<string, RunStatus>();
  for (const run of [...runs.values(), ...previousRuns]) {
    if (run.progress > (byId.get(run.id)?.progress ?? -1)) byId.set(run.id, run);
  }
  return byId;
}

export function hasModel({ state, trial }: RunStatus): boolean {
  return state === "done" && !trial;
}
