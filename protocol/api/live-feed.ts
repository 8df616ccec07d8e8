/** JSON messages of the dashboard's WebSocket feed. Times are Unix milliseconds. */
import type {
  EngineTotals,
  RunStatus,
  SweepStatus,
  TaskKind,
  UnfinishedSweep,
  WorkerStatus,
} from "./status.js";

export const LIVE_FEED_PATH = "/api/live";
/** Updates double as heartbeats: a longer silence means a dead connection. */
export const MAX_UPDATE_INTERVAL_MS = 10_000;

/** Number of most recent entries that the coordinator and the dashboard retain. */
export const HISTORY_LIMITS = { spans: 10_000, faults: 50, departures: 50 };

/** One task on a worker, or consecutive tasks of the same kind and run. */
export type TaskSpan = [worker: number, start: number, end: number, kind: TaskKind, run: string];

export interface WorkerLogEntry {
  at: number;
  worker: number;
  name: string;
  reason: string;
}

export interface ActivityEvents {
  /** An extended span is sent again with the same worker and start. */
  spans: TaskSpan[];
  faults: WorkerLogEntry[];
  departures: WorkerLogEntry[];
}

/** New and changed rows by key; null marks a deleted row. */
export type RowChanges<Row> = [key: string, row: Row | null][];

export interface LiveUpdate extends ActivityEvents {
  now: number;
  joinLink: string;
  unfinished: UnfinishedSweep[];
  sweeps: RowChanges<SweepStatus>;
  runs: RowChanges<RunStatus>;
  workers: RowChanges<WorkerStatus>;
  workerTotals: EngineTotals[];
  /** Only in a connection's first update, which holds every row. */
  coordinator?: { buildHash: string; directory: string };
}
