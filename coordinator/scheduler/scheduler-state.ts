/** The scheduler's internal state. `Result` is the caller's opaque task result type. */
import type { Range } from "../../common/range.js";
import type { SplitMode } from "../../protocol/api/sweep.js";
import type { TaskOperation, TaskSpec } from "../../protocol/wire/messages.js";
import type { SchedulablePlan } from "../../training/plan-queries.js";
import type { Epoch, ModelRole } from "../../training/run-plan.js";
import type { WorkerCacheMirror } from "./worker-cache-mirror.js";

export interface RunSchedulingSpec {
  title: string;
  plan: SchedulablePlan;
  split: SplitMode;
  getParseBatchCount(role: ModelRole): number;
  /** The sorted batch ranges that were decoded before a restart. They are not scheduled again. */
  getDecodedRanges?(operation: TaskOperation): Range[];
  /** If true, every worker computes it on plain SIMD, regardless of its own numeric class. */
  reproducible?: boolean;
  /** The numeric class that the run is bound to, from its first result. Unset if `reproducible`. */
  numericClass?: string;
  /**
   * Maps each worker instance with unverified results in this run to the id of its latest such
   * task. The scheduler updates the map, and the caller stores its keys in checkpoints.
   */
  unverifiedWorkers?: Map<string, number>;
}

/** A completed stage. The caller must apply it before the next `scheduleTasks` call. */
export interface StageCommit<Result> {
  run: number;
  operation: TaskOperation;
  /** Sorted by range. */
  partitions: { range: Range; result: Result }[];
}

/** A run's last commit, held until the run's workers are verified. */
interface PendingFinalCommit<Result> {
  commit: StageCommit<Result>;
  verification?: Verification<Result>;
  /** The errors of earlier inconclusive verifications. */
  errors: string[];
  retryAt: number;
}

export interface RunSchedulingState<Result = unknown> extends RunSchedulingSpec {
  id: number;
  step: number;
  /** The operations to complete at `step` before training continues. */
  pendingDecodeOperations: TaskOperation[];
  remainingFlops: number;
  /** Compute time received so far. Among runs off the critical path, the lowest goes first. */
  virtualRuntimeMs: number;
  /** By `TaskCost.key`, normalized to a slowdownFactor of 1. */
  msPerFlop: Map<string, number>;
  /** The connected workers that have completed a task of this run. */
  successfulWorkerIds: Set<number>;
  /** After a worker crash, shorter leases isolate the step that may have caused it. */
  reducedLease?: { leaseMs: number; untilVirtualRuntimeMs: number };
  /** The epoch that `auto` mode is splitting, and its maximum worker count. */
  activeSplit?: { epoch: Epoch; workers: number; since: number; lastCommitAt?: number };
  stage?: Stage<Result>;
  unverifiedWorkers: Map<string, number>;
  pendingFinalCommit?: PendingFinalCommit<Result>;
}

/** One operation on one committed state, divided into partitions. A run has at most one stage. */
export interface Stage<Result = unknown> {
  operation: TaskOperation;
  createdAt: number;
  partitions: Partition<Result>[];
}

export interface Partition<Result = unknown> {
  range: Range;
  taskCost: TaskCost;
  /** The attempts in flight that are not cancelled. The first result wins. */
  activeTasks: Set<AssignedTask<Result>>;
  attemptCount: number;
  failures: Map<WorkerState, { reason: string; at: number }>;
  /** Consecutive crashes of workers that were computing it. */
  crashes: WorkerCrash[];
  /** True if its latest attempt started while it was suspended as a poison task. */
  isProbed?: boolean;
  completion?: { result: Result; computeMs: number; linkMs: number };
}

export interface WorkerCrash {
  instance: string;
  at: number;
  /** Time from the start of the task to the crash. */
  survivedMs: number;
  /** True if the partition was already suspended, and the worker was selected for its uptime. */
  isProbe: boolean;
}

export interface TaskCost {
  /** Tasks with equal keys have the same time per FLOP. */
  key: string;
  flops: number;
  /** The longest step or batch, during which the worker reports no progress. */
  longestStepFlops: number;
  resultFloatCount: number;
}

/** One gradient, computed by workers and by the coordinator, and never committed. */
export interface Verification<Result = unknown> {
  run: RunSchedulingState<Result>;
  spec: TaskSpec;
  /** The baseline for the other participants' speed measurements. */
  referenceWorker?: WorkerState<Result>;
  results: Map<WorkerState<Result>, VerificationResult<Result>>;
  reference?: ReferenceOutcome<Result>;
}

export interface VerificationResult<Result> {
  taskId: number;
  result: Result;
  computeMs: number;
}

export interface AssignedTask<Result = unknown> {
  id: number;
  run: RunSchedulingState<Result>;
  spec: TaskSpec;
  taskCost: TaskCost;
  worker: WorkerState<Result>;
  /** A task has either a `verification`, or a `stage` and a `partition` until it is cancelled. */
  stage?: Stage<Result>;
  partition?: Partition<Result>;
  verification?: Verification<Result>;
  inputFloatCount: number;
  /** True if no other task shared the link, so that its transfer time measures the bandwidth. */
  hadExclusiveLink: boolean;
  assignedAt: number;
  startedAt?: number;
  computedAt?: number;
  isPreempted: boolean;
}

export interface WorkerState<Result = unknown> {
  id: number;
  /** Identifies the worker process across reconnects. */
  instance: string;
  numericClass: string;
  joinedAt: number;
  cacheMirror: WorkerCacheMirror;
  /** Assigned tasks whose result has not arrived. */
  tasks: Map<number, AssignedTask<Result>>;
  /** The subset of `tasks` that still occupies the worker, in execution order. */
  queue: AssignedTask<Result>[];
  lastTask?: AssignedTask<Result>;
  lastProgressAt: number;

  /** Compute time relative to the other workers. */
  slowdownFactor: number;
  /** When one of its training tasks last updated `slowdownFactor`. */
  measuredAt: number;
  roundTripMs: number;
  msPerFloat?: number;

  /** "verified" requires a passed verification and `isCompared`. A "disabled" worker gets no tasks. */
  verificationState: "unverified" | "verified" | "disabled";
  hasSucceeded: boolean;
  /** Consecutive tasks that it failed and another worker completed. */
  consecutiveFailureCount: number;
  lastFailedRunId?: number;
  pendingVerification?: Verification<Result>;
  nextVerificationAt: number;
  /** The earliest time at which a completed run may interrupt it with a verification. */
  earliestVerificationAt: number;
  /** True once a verification has measured its speed against another worker's. */
  isCompared: boolean;
  comparisonDueAt: number;
  passedVerificationCount: number;
  /** The runs that accepted its results since its last passed verification. */
  unverifiedRunIds: Set<number>;
}

/** The coordinator's own result for a verification, or the error that prevented it. */
export type ReferenceOutcome<Result> = { result: Result } | { error: string };
