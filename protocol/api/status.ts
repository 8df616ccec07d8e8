/** Types of `GET /api/status` and `setnet status --json`. */
import { formatCount, formatPercent } from "../../common/format.js";
import type { RunResult, SweepSummary } from "./results.js";
import type { SplitMode } from "./sweep.js";

export const RUN_STATES = ["queued", "running", "paused", "done", "failed", "cancelled"] as const;
export type RunState = (typeof RUN_STATES)[number];

export interface RunStatus extends Pick<
  RunResult,
  | "id"
  | "dataset"
  | "labeled"
  | "method"
  | "seed"
  | "set"
  | "choice"
  | "scoredOn"
  | "trial"
  | "aggregatedSteps"
  | "shardedLabels"
  | "retriedTasks"
> {
  /** Absent from the unfinished runs of a sweep that version 0.1.0 cancelled. */
  dataHash?: string;
  /** Includes the setting overrides. Unique within the sweep. */
  title: string;
  sweep: string;
  state: RunState;
  /** While it runs: "waiting" for its first worker, its epoch's objective, "labelling" or "scoring". */
  phase?: string;
  step: number;
  totalSteps: number;
  /** From 0 to 1, weighted by FLOPs rather than by steps. */
  progress: number;
  /** While running: the ETA at the throughput of the last minute. */
  secondsLeft?: number;
  accuracy?: RunResult["accuracy"];
  /** The error message of a failed run. */
  error?: string;
}

/** A sweep is `waiting` while its data is unavailable, and `failed` if it ends with a failed run. */
export const SWEEP_STATES = [
  "waiting",
  "running",
  "paused",
  "done",
  "failed",
  "cancelled",
] as const;
export type SweepState = (typeof SWEEP_STATES)[number];

export function hasSweepEnded({ state }: { state: SweepState }): boolean {
  return state === "done" || state === "failed" || state === "cancelled";
}

export interface SweepStatus {
  name: string;
  /** Absolute, on the coordinator's machine. */
  folder: string;
  state: SweepState;
  /** The reason for waiting, with a hint. */
  problem?: string;
  split: SplitMode;
  runs: number;
  finishedRuns: number;
  /** From 0 to 1, weighted by FLOPs. */
  progress: number;
  /** While running: the ETA at the throughput of the last minute. */
  secondsLeft?: number;
  /** Totals for this sweep name over all coordinator starts, as in `setnet tables`. */
  summary: SweepSummary;
  /** Totals for this coordinator process only, including unfinished runs. */
  sinceStart: SweepSummary;
}

export type TaskKind = "train" | "gradient" | "decode";

export interface WorkerStatus {
  /** Unique per connection. */
  id: number;
  name: string;
  engine: string;
  numericClass: string;
  /** The current task. */
  task?: { kind: TaskKind; run: string };
  tasksDone: number;
  /** Examples trained on or decoded. */
  examplesDone: number;
  /** Number of tasks that threw or whose results were rejected. */
  faults: number;
  /** The quarantine reason, after a failed verification or repeated task failures. */
  setAside?: string;
  connectedSeconds: number;
  /** Time spent computing. */
  busySeconds: number;
  /** The part of `connectedSeconds` during which some run was unfinished. */
  neededSeconds: number;
  memoryBytes?: number;
  bytesSent: number;
  bytesReceived: number;
}

/** Totals of one engine's workers. Counters include workers that have disconnected. */
export interface EngineTotals extends Pick<
  WorkerStatus,
  "engine" | "tasksDone" | "faults" | "examplesDone" | "busySeconds" | "bytesSent" | "bytesReceived"
> {
  connected: number;
  busy: number;
  memoryBytes: number;
}

export interface CoordinatorStatus {
  runs: RunStatus[];
  workers: WorkerStatus[];
  workerTotals: EngineTotals[];
  joinLink: string;
  sweeps: SweepStatus[];
  /**
   * Sweeps that `setnet train` or `setnet coordinator SWEEP` left unfinished and that are not
   * loaded.
   */
  unfinished: UnfinishedSweep[];
  coordinator: { pid: number; memoryBytes: number; uptimeSeconds: number };
}

export interface RunFailure {
  title: string;
  error: string;
}

/** The remaining runs of a sweep when it last ran. */
export interface UnfinishedSweep {
  sweep: string;
  folder: string;
  runs: number;
  /** The remaining runs that had failed. */
  failed: RunFailure[];
}

export function formatRunFailure({ title, error }: { title: string; error?: string }): string {
  return `${title} failed: ${error}`;
}

export function formatRemainingRuns({ sweep, runs }: UnfinishedSweep): string {
  return `Sweep ${sweep} has ${formatCount(runs, "run")} left.`;
}

/** For an unfinished sweep that the running coordinator has not loaded. */
export function formatStoppedSweep(unfinished: UnfinishedSweep): string {
  return `${formatRemainingRuns(unfinished)} It is stopped: submit it again, and it resumes.`;
}

/** The worker's compute time as a percentage of the time during which runs were unfinished. */
export function formatUtilization({ busySeconds, neededSeconds }: WorkerStatus): string {
  return neededSeconds > 0 ? formatPercent(Math.min(1, busySeconds / neededSeconds)) : "-";
}
