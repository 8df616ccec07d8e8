/** Failure attribution: distinguishes a run that cannot be computed from workers that fail or crash by chance. */
import { sum } from "../../common/math.js";
import { MAX_CACHED_FLOATS } from "./worker-cache-mirror.js";
import type {
  WorkerCrash,
  Partition,
  RunSchedulingState,
  AssignedTask,
  WorkerState,
} from "./scheduler-state.js";

/** Exceeds a worker's reconnect time. */
export const RECONNECT_GRACE_MS = 6000;
/** Failures per partition that fail the run, by workers that have completed a task of this run or of any run. */
const MAX_FAILURES = { sameRun: 2, anyRun: 5 };
/** Consecutive worker crashes that make a partition a poison task. */
const CRASH_LIMIT = { min: 3, max: 8 };
/** The limit grows by one per this many unrelated crashes, and per this much survival time. */
const CRASH_ALLOWANCE = { unrelatedCrashes: 2, survivedMs: 3000 };
/**
 * A poison task is suspended, then probed only on a worker whose uptime exceeds the crashed
 * workers' survival time by this factor. Workers that are killed externally at short intervals
 * never qualify, so they fail no run.
 */
const PROBE_UPTIME_FACTOR = 3;
/** The run fails after this many crashed probes. */
const MAX_PROBE_CRASHES = 2;
const CRASH_HISTORY_MS = 60_000;
/** Divides the lease duration after a worker crash. */
const REDUCED_LEASE_DIVISOR = 16;

export class FailureTracker<Result> {
  private readonly partitionsWithFailures = new Map<
    Partition<Result>,
    RunSchedulingState<Result>
  >();
  private recentCrashes: WorkerCrash[] = [];
  private lastDisconnectAt = -Infinity;

  constructor(private readonly now: () => number) {}

  recordTaskFailure({ run, partition, worker }: AssignedTask<Result>, reason: string): void {
    if (!partition) return;
    partition.failures.set(worker, { reason, at: this.now() });
    this.partitionsWithFailures.set(partition, run);
  }

  /** `hasCrashed` means that the socket closed without either side initiating it. */
  recordDisconnect({ instance, queue }: WorkerState<Result>, hasCrashed: boolean): void {
    this.lastDisconnectAt = this.now();
    if (!hasCrashed) return;
    const [task, next] = queue;
    // A verification that precedes a task uses the same run, so a crash during it counts for that task.
    const { run, partition, spec } =
      (task?.verification && next?.run === task.run ? next : task) ?? {};
    const startTime = task && getTaskStartTime(task);
    const crash = {
      instance,
      at: this.now(),
      survivedMs: this.now() - (startTime ?? this.now()),
      isProbe: partition?.isProbed ?? false,
    };
    const isRecent = ({ at }: WorkerCrash): boolean => at > crash.at - CRASH_HISTORY_MS;
    this.recentCrashes = [...this.recentCrashes.filter(isRecent), crash].slice(
      -2 * CRASH_LIMIT.max,
    );
    // Workers on one machine crash together, so only attempts that started after the last crash count.
    if (
      !partition ||
      startTime === undefined ||
      partition.crashes.some(({ at }) => at >= startTime)
    )
      return;
    partition.crashes.push(crash);
    this.partitionsWithFailures.set(partition, run);
    if (spec.operation.kind !== "train") return;
    const { budgetMs } = spec.operation;
    run.reducedLease = {
      leaseMs: budgetMs / REDUCED_LEASE_DIVISOR,
      untilVirtualRuntimeMs: run.virtualRuntimeMs + budgetMs,
    };
  }

  /** An instance that reconnects did not crash, so its crash records are removed. */
  recordReconnect(instance: string): void {
    const isOther = (crash: WorkerCrash): boolean => crash.instance !== instance;
    for (const [partition, run] of this.partitionsWithFailures) {
      partition.crashes = partition.crashes.filter(isOther);
      if (partition.crashes.length === 0) run.reducedLease = undefined;
    }
  }

  /** Returns a predicate for the workers that may attempt `partition`, given its crashes. */
  createAttemptFilter(partition: Partition): (worker: WorkerState) => boolean {
    if (!this.isPoisonTask(partition)) return () => true;
    if (isCrashConfirmed(partition)) return () => false;
    const { crashes } = partition;
    const survivedMs = Math.max(...crashes.map((crash) => crash.survivedMs));
    const latestStart = this.now() - Math.max(RECONNECT_GRACE_MS, PROBE_UPTIME_FACTOR * survivedMs);
    return ({ joinedAt }) => Math.max(joinedAt, crashes.at(-1)!.at) <= latestStart;
  }

  isPoisonTask({ crashes }: Partition): boolean {
    if (crashes.some(({ isProbe }) => isProbe)) return true;
    if (crashes.length < CRASH_LIMIT.min) return false;
    const unrelatedCount = this.recentCrashes.filter((crash) => !crashes.includes(crash)).length;
    const survivedMs = sum(crashes.map((crash) => crash.survivedMs));
    const allowance = Math.floor(
      unrelatedCount / CRASH_ALLOWANCE.unrelatedCrashes + survivedMs / CRASH_ALLOWANCE.survivedMs,
    );
    return crashes.length >= Math.min(CRASH_LIMIT.min + allowance, CRASH_LIMIT.max);
  }

  /** Maps each run that must fail to its reason. `getRetryCandidates` returns the workers that could still retry. */
  getFailedRuns(getRetryCandidates: () => WorkerState[]): Map<RunSchedulingState<Result>, string> {
    const failedRuns = new Map<RunSchedulingState<Result>, string>();
    for (const [partition, run] of this.partitionsWithFailures) {
      if (partition.completion || !run.stage?.partitions.includes(partition))
        this.partitionsWithFailures.delete(partition);
      else if (this.hasExhaustedRetries(run, partition, getRetryCandidates)) {
        // Workers may have failed for different reasons.
        const reasons = new Set([...partition.failures.values()].map(({ reason }) => reason));
        failedRuns.set(run, [...reasons].slice(-MAX_FAILURES.anyRun).join("; "));
      } else if (
        isCrashConfirmed(partition) &&
        this.now() > partition.crashes.at(-1)!.at + RECONNECT_GRACE_MS
      ) {
        failedRuns.set(
          run,
          `${partition.crashes.length} workers in a row died at its step ${run.step}, most likely for lack of memory. Try a smaller model or shardSize`,
        );
      }
    }
    return failedRuns;
  }

  private hasExhaustedRetries(
    run: RunSchedulingState,
    { failures, activeTasks }: Partition,
    getRetryCandidates: () => WorkerState[],
  ): boolean {
    if (failures.size === 0 || activeTasks.size > 0) return false;
    const healthyWorkers = [...failures.keys()].filter((worker) => worker.hasSucceeded);
    const successfulWorkers = healthyWorkers.filter(({ id }) => run.successfulWorkerIds.has(id));
    if (
      successfulWorkers.length >= MAX_FAILURES.sameRun ||
      healthyWorkers.length >= MAX_FAILURES.anyRun
    )
      return true;
    // Wait for the grace period: a healthy worker may reconnect, and workers without any success may be
    // faulty.
    const [first] = failures.values();
    const graceStart = Math.max(
      this.lastDisconnectAt,
      healthyWorkers.length === 0 ? first.at : -Infinity,
    );
    if (this.now() < graceStart + RECONNECT_GRACE_MS) return false;
    const candidates = getRetryCandidates();
    return candidates.length > 0 && candidates.every((worker) => failures.has(worker));
  }
}

function isCrashConfirmed({ crashes }: Partition): boolean {
  return crashes.filter(({ isProbe }) => isProbe).length >= MAX_PROBE_CRASHES;
}

/** A large state may exhaust a worker's memory as it arrives, before the worker can start on it. */
function getTaskStartTime({
  startedAt,
  assignedAt,
  inputFloatCount,
  worker,
}: AssignedTask): number | undefined {
  const isArriving = inputFloatCount > MAX_CACHED_FLOATS && worker.lastProgressAt > assignedAt;
  return startedAt ?? (isArriving ? assignedAt : undefined);
}
