/** Measured compute and transfer costs. They affect scheduling only, never results. */
import { clamp } from "../../common/math.js";
import { getRangeLength, sumRangeLengths } from "../../common/range.js";
import { partitionShards } from "../../training/gradient-reduction-tree.js";
import type { Epoch } from "../../training/run-plan.js";
import { COORDINATOR_MS_PER_FLOAT, type CoordinatorLoad } from "./coordinator-load.js";
import type { AssignedTask, RunSchedulingState, TaskCost, WorkerState } from "./scheduler-state.js";
import { CACHE_AFFINITY } from "./worker-cache-mirror.js";

/** The time budget of a `train` task, which bounds the work lost in a crash. */
export const DEFAULT_LEASE_MS = 2000;
/** Leases grow with the state's transfer time, up to this limit. */
const MAX_LEASE_MS = 5000;
const LEASE_TO_TRANSFER_RATIO = 4;
/** The short lease of a worker whose speed is unknown. */
const INITIAL_LEASE_MS = 250;

/** The initial estimate: 30 GFLOP/s. */
const INITIAL_MS_PER_FLOP = 1 / 30e6;
/** 200 MB/s and 5 ms. On a faster link, the coordinator's shared thread dominates the transfer time. */
const BASELINE_MS_PER_FLOAT = 2e-5;
const BASELINE_ROUND_TRIP_MS = 5;
/** The fixed cost of a round trip, as an equivalent float count. */
const ROUND_TRIP_FLOATS = 50_000;
/** Time to build a run on a worker that has not cached it. */
const RUN_SETUP_MS = 100;
/** A run migrates from the worker that caches it only to one that is faster by this fraction. */
const CACHE_MISS_PENALTY = 0.25;
/** Measurements expire, so that an option that they ruled out is tried again. */
const MEASUREMENT_TTL_MS = 15_000;
/** Minimum fraction of the step time that a split must save, since starting one transfers full states. */
const MIN_SPLIT_SAVING = 0.1;
/** JIT compilation and garbage collection distort timings below this, so they get less weight. */
const TIMING_NOISE_MS = 500;
/** The tolerated slowdown of a verification task, which may run on cold caches. */
const VERIFICATION_NOISE_FACTOR = { first: 2, later: 1.3 };

export class CostModel {
  private msPerFlop = INITIAL_MS_PER_FLOP;
  private transferMeasurement?: { msPerFloat: number; measuredAt: number };

  constructor(
    private readonly now: () => number,
    readonly load: CoordinatorLoad,
  ) {}

  /** For a worker with a slowdownFactor of 1. */
  flopsToMs(run: RunSchedulingState, key: string, flops: number): number {
    return flops * (run.msPerFlop.get(key) ?? run.msPerFlop.get("") ?? this.msPerFlop);
  }

  /** The longest expected interval without progress messages during the task. */
  estimateLongestStepMs({ run, taskCost, worker }: AssignedTask): number {
    return this.flopsToMs(run, taskCost.key, taskCost.longestStepFlops) * worker.slowdownFactor;
  }

  estimateComputeMs(task: AssignedTask): number {
    const { run, taskCost, worker, spec } = task;
    const totalMs = this.flopsToMs(run, taskCost.key, taskCost.flops) * worker.slowdownFactor;
    if (spec.operation.kind !== "train") return totalMs;
    return Math.min(totalMs, Math.max(spec.operation.budgetMs, this.estimateLongestStepMs(task)));
  }

  /** The estimated arrival time of the task's result. */
  estimateCompletionTime(task: AssignedTask): number {
    const { worker, taskCost, assignedAt, startedAt, computedAt, inputFloatCount } = task;
    const previous = worker.queue[worker.queue.indexOf(task) - 1];
    const arrivesAt = assignedAt + this.estimateTransferMs(worker, inputFloatCount);
    const start =
      startedAt ?? Math.max(arrivesAt, previous ? this.estimateCompletionTime(previous) : 0);
    return (
      (computedAt ?? start + this.estimateComputeMs(task)) +
      this.estimateTransferMs(worker, taskCost.resultFloatCount)
    );
  }

  /** Time until `worker` would return a result, including the queueing penalty. `baseMs` is at slowdownFactor 1. */
  estimateTurnaroundMs(
    worker: WorkerState,
    run: RunSchedulingState,
    taskCost: TaskCost,
    baseMs: number,
  ): number {
    const { resultFloatCount, key, longestStepFlops } = taskCost;
    const affinity = worker.cacheMirror.getCacheAffinity(run.id, run.step);
    const isCached = affinity >= CACHE_AFFINITY.recentState;
    const missingFloatCount = isCached ? resultFloatCount : run.plan.stateSize;
    const inputFloatCount = affinity === CACHE_AFFINITY.currentState ? 0 : missingFloatCount;
    const computeMs = baseMs * worker.slowdownFactor * (isCached ? 1 : 1 + CACHE_MISS_PENALTY);
    const transferMs =
      this.estimateTransferMs(worker, inputFloatCount) +
      this.estimateTransferMs(worker, resultFloatCount);
    const lastTask = worker.queue.at(-1);
    // A verification precedes a worker's first task.
    const verificationMs = worker.hasSucceeded
      ? 0
      : this.flopsToMs(run, key, longestStepFlops) * worker.slowdownFactor;
    const waitMs =
      verificationMs +
      (lastTask ? Math.max(0, this.estimateCompletionTime(lastTask) - this.now()) : 0);
    return (
      waitMs +
      (affinity === CACHE_AFFINITY.none ? RUN_SETUP_MS : 0) +
      computeMs +
      transferMs +
      this.load.getQueueingPenaltyMs(inputFloatCount)
    );
  }

  /** The best worker count for `ms` of decoding, given that each worker must receive the weights. */
  getOptimalDecodeParallelism({ plan }: RunSchedulingState, ms: number): number {
    const floatCount = sumRangeLengths(plan.getStateRanges("teacher"));
    // With many competing runs, an additional worker is unlikely to have this run cached.
    const buildMs = RUN_SETUP_MS * Math.min(1, this.load.queueingPenalty);
    const copyMs =
      buildMs + floatCount * COORDINATOR_MS_PER_FLOAT + this.load.getQueueingPenaltyMs(floatCount);
    // Minimizes ms / workerCount + workerCount * copyMs.
    return Math.max(1, Math.round(Math.sqrt(ms / copyMs)));
  }

  /** The worker's slowdownFactor, plus the link delay per lease for a state of `floatCount` floats. */
  getEffectiveSlowdown(worker: WorkerState, floatCount: number): number {
    return worker.slowdownFactor * (1 + estimateLinkDelayMs(worker, floatCount) / DEFAULT_LEASE_MS);
  }

  getLeaseMs(worker: WorkerState, run: RunSchedulingState, workerCount: number): number {
    const isUnknown =
      !worker.hasSucceeded || (workerCount > 1 && worker.verificationState === "unverified");
    const { stateSize } = run.plan;
    // Every worker's states pass through the one coordinator.
    const sharedMs = workerCount * stateSize * this.getMsPerFloat();
    const targetMs = LEASE_TO_TRANSFER_RATIO * (estimateLinkDelayMs(worker, stateSize) + sharedMs);
    const ms = isUnknown ? INITIAL_LEASE_MS : clamp(targetMs, DEFAULT_LEASE_MS, MAX_LEASE_MS);
    return Math.min(ms, run.reducedLease?.leaseMs ?? Infinity);
  }

  recordComputeTime(
    { run, worker, spec }: AssignedTask,
    { key, flops }: TaskCost,
    computeMs: number,
  ): void {
    if (flops <= 0 || computeMs <= 0) return;
    const measured = computeMs / flops / worker.slowdownFactor;
    const estimate = run.msPerFlop.get(key) ?? measured;
    run.msPerFlop.set(key, estimate * computeSmoothingFactor(measured / estimate, 0.1));
    // Decoding batches vary too much to measure a worker's speed.
    if (spec.operation.kind !== "train" && spec.operation.kind !== "gradient") return;
    this.msPerFlop = run.msPerFlop.get(key)!;
    worker.slowdownFactor *= computeSmoothingFactor(
      measured / estimate,
      Math.min(0.5, computeMs / (computeMs + TIMING_NOISE_MS)),
    );
    worker.measuredAt = this.now();
  }

  /** Takes both workers' times for one task. Returns true if the slowdownFactor changed substantially. */
  recordRelativeSpeed(
    worker: WorkerState,
    ms: number,
    referenceWorker: WorkerState,
    referenceMs: number,
  ): boolean {
    if (
      worker.verificationState === "verified" &&
      this.now() - worker.measuredAt < MEASUREMENT_TTL_MS
    )
      return false;
    const ratio = (ms + 1) / (referenceMs + 1);
    const previous = worker.slowdownFactor;
    const noise =
      worker.verificationState === "unverified"
        ? VERIFICATION_NOISE_FACTOR.first
        : VERIFICATION_NOISE_FACTOR.later;
    worker.slowdownFactor =
      referenceWorker.slowdownFactor * (ratio < 1 / noise ? ratio : Math.max(1, ratio / noise));
    return (
      Math.max(previous / worker.slowdownFactor, worker.slowdownFactor / previous) >
      VERIFICATION_NOISE_FACTOR.first
    );
  }

  /** Load inflates transfer times, so this discounts the coordinator's utilization and favors the minimum. */
  recordLinkTime(worker: WorkerState, floatCount: number, ms: number): void {
    if (floatCount < ROUND_TRIP_FLOATS) return;
    const measured = Math.max(
      BASELINE_MS_PER_FLOAT,
      (ms * (1 - this.load.utilization)) / floatCount,
    );
    const estimate = worker.msPerFloat ?? measured;
    worker.msPerFloat =
      measured < estimate ? measured : estimate * computeSmoothingFactor(measured / estimate, 0.25);
  }

  /** `overheadMs` is the duration of a split step minus that of its slowest partition. */
  recordSplitOverhead(epoch: Epoch, partitionCount: number, overheadMs: number): void {
    const estimate = this.getMsPerFloat();
    const measured = overheadMs / (partitionCount * getFloatsPerPartition(epoch));
    this.transferMeasurement = {
      msPerFloat: estimate * computeSmoothingFactor(measured / estimate, 0.1),
      measuredAt: this.now(),
    };
  }

  /** The best partition count for `workerGroup` (fastest first). Returns 1 if splitting is not faster. */
  getOptimalPartitionCount(
    run: RunSchedulingState,
    epoch: Epoch,
    workerGroup: WorkerState[],
  ): number {
    const maxPartitions = Math.min(workerGroup.length, epoch.shardsPerStep);
    if (maxPartitions < 2) return 1;
    const stepMs = this.flopsToMs(run, epoch.objective, epoch.stepFlops);
    const floatCount = sumRangeLengths(epoch.updatedRanges);
    const partitionMs =
      getFloatsPerPartition(epoch) * this.getMsPerFloat() +
      this.load.getQueueingPenaltyMs(2 * floatCount);
    let best = {
      partitionCount: 1,
      ms: stepMs * workerGroup[0].slowdownFactor * (1 - MIN_SPLIT_SAVING),
    };
    for (let partitionCount = 1; partitionCount < maxPartitions;) {
      partitionCount = Math.min(2 * partitionCount, maxPartitions);
      const sizes = partitionShards(epoch.shardsPerStep, partitionCount).map(getRangeLength);
      const times = sizes
        .sort((a, b) => b - a)
        .map((shards, index) => {
          const computeMs =
            (stepMs * workerGroup[index].slowdownFactor * shards) / epoch.shardsPerStep;
          return computeMs + 2 * estimateLinkDelayMs(workerGroup[index], floatCount);
        });
      const ms = Math.max(...times) + partitionCount * partitionMs;
      if (ms < best.ms) best = { partitionCount, ms };
    }
    return best.partitionCount;
  }

  private estimateTransferMs(worker: WorkerState, floatCount: number): number {
    return estimateLinkDelayMs(worker, floatCount) + (floatCount * this.getMsPerFloat()) / 2;
  }

  private getMsPerFloat(): number {
    const { transferMeasurement } = this;
    const isFresh =
      transferMeasurement && this.now() - transferMeasurement.measuredAt < MEASUREMENT_TTL_MS;
    return isFresh ? transferMeasurement.msPerFloat : COORDINATOR_MS_PER_FLOAT;
  }
}

/** One-way delay of the worker's link in excess of the baseline. */
export function estimateLinkDelayMs(
  { roundTripMs, msPerFloat }: WorkerState,
  floatCount: number,
): number {
  const latencyMs = Math.max(0, roundTripMs - BASELINE_ROUND_TRIP_MS) / 2;
  return latencyMs + floatCount * ((msPerFloat ?? BASELINE_MS_PER_FLOAT) - BASELINE_MS_PER_FLOAT);
}

function getFloatsPerPartition(epoch: Epoch): number {
  return sumRangeLengths(epoch.updatedRanges) + ROUND_TRIP_FLOATS;
}

/** A multiplicative update toward `ratio`, clamped against outliers. */
function computeSmoothingFactor(ratio: number, weight: number): number {
  return clamp(ratio, 1 / 8, 8) ** weight;
}
