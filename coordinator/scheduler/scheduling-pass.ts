/** One scheduling pass: run priorities, usable workers, and the best worker for each pending partition. */
import { sortBy } from "../../common/collections.js";
import {
  getRequiredNumericClass,
  sharesCoordinatorOptimizer,
  type NumericClassAffinity,
} from "./numeric-class-affinity.js";
import type { FailureTracker } from "./failure-attribution.js";
import { allocateWorkers, type WorkerAllocation, type ClusterCapacity } from "./fair-share.js";
import { DEFAULT_LEASE_MS, type CostModel } from "./cost-model.js";
import { getPendingDecodeTask } from "./partitioning.js";
import type {
  Partition,
  RunSchedulingState,
  AssignedTask,
  WorkerState,
} from "./scheduler-state.js";
import {
  isSignificantlyFaster,
  isStraggler,
  SIGNIFICANT_SPEEDUP,
  type WorkerCandidate,
} from "./straggler-speculation.js";
import { CACHE_AFFINITY } from "./worker-cache-mirror.js";

/** A worker has stalled after this long without progress, plus STALL_GRACE_STEPS of its steps. */
export const STALL_TIMEOUT_MS = 10_000;
const STALL_GRACE_STEPS = 3;
/** Virtual-runtime credit of a run, indexed by the best cache affinity among the idle workers. */
const AFFINITY_BONUS_MS = [0, 3000, 6000, 6000];
const SLOW_WORKER_FACTOR = 3;

export class SchedulingPass<Result> {
  /** Critical-path runs by descending remaining FLOPs, then the others by ascending virtual runtime. */
  readonly allocations: WorkerAllocation<RunSchedulingState<Result>>[];
  /** Neither disabled nor stalled. */
  readonly responsiveWorkers: Set<WorkerState<Result>>;
  /** The responsive workers whose results may be committed, fastest first. */
  readonly usableWorkers: WorkerState<Result>[];
  private readonly slowdownByWorker = new Map<WorkerState, number>();
  private readonly criticalPathRuns = new Set<RunSchedulingState>();
  readonly idleWorkers: Set<WorkerState<Result>>;
  /** By run id, the idle worker with the highest cache affinity. */
  private readonly preferredWorkers = new Map<
    number,
    { worker: WorkerState<Result>; affinity: number }
  >();
  /** Usable workers in excess of one per run. */
  private readonly spareWorkerCount: number;
  private readonly maxRemainingFlops: number;
  private readonly maxConcurrency: number;
  private readonly usableByClass: Map<string, WorkerState<Result>[]>;
  private preemptibleTasks?: AssignedTask<Result>[];

  constructor(
    runs: Iterable<RunSchedulingState<Result>>,
    workers: Iterable<WorkerState<Result>>,
    demand: Pick<ClusterCapacity, "queuedFlops" | "boostLongestRun">,
    affinity: NumericClassAffinity,
    readonly costModel: CostModel,
    private readonly failureTracker: FailureTracker<Result>,
    readonly now: number,
  ) {
    const longestFirst = [...runs].sort((a, b) => b.remainingFlops - a.remainingFlops);
    const responsiveWorkers = [...workers].filter(
      (worker) => worker.verificationState !== "disabled" && !this.hasStalled(worker),
    );
    this.responsiveWorkers = new Set(responsiveWorkers);
    const floats = longestFirst[0]?.plan.stateSize ?? 0;
    for (const worker of responsiveWorkers)
      this.slowdownByWorker.set(worker, costModel.getEffectiveSlowdown(worker, floats));
    this.usableWorkers = sortBy(
      this.selectUsableWorkers(responsiveWorkers, longestFirst),
      (worker) => this.getSlowdown(worker),
    );
    this.idleWorkers = new Set(this.usableWorkers.filter((worker) => worker.queue.length === 0));
    this.usableByClass = Map.groupBy(this.usableWorkers, (worker) => worker.numericClass);
    affinity.rebindRuns(longestFirst, demand.queuedFlops, {
      responsiveWorkers,
      usableByClass: this.usableByClass,
      getSlowdown: (worker) => this.getSlowdown(worker),
    });

    this.maxRemainingFlops = longestFirst[0]?.remainingFlops ?? 0;
    const totalFlops = longestFirst.reduce(
      (sum, run) => sum + run.remainingFlops,
      demand.queuedFlops,
    );
    // With less concurrency than this ratio, the other runs would finish after the longest.
    this.maxConcurrency = Math.max(
      costModel.load.maxConcurrency,
      totalFlops / this.maxRemainingFlops,
    );
    this.spareWorkerCount = Math.max(0, this.usableWorkers.length - longestFirst.length);

    const fullSpeedSlowdown = SIGNIFICANT_SPEEDUP.factor * this.getSlowdown(this.usableWorkers[0]);
    const capacity = this.usableWorkers.reduce(
      (sum, worker) => sum + Math.min(1, fullSpeedSlowdown / this.getSlowdown(worker)),
      0,
    );
    const allocations = allocateWorkers(longestFirst, {
      ...demand,
      workerCount: this.usableWorkers.length,
      effectiveWorkerCount: capacity,
    });
    const critical = allocations.filter((allocation) => allocation.isOnCriticalPath);
    for (const { run } of critical) this.criticalPathRuns.add(run);
    this.allocations = [
      ...critical,
      ...this.sortByVirtualRuntime(
        allocations.filter((allocation) => !allocation.isOnCriticalPath),
      ),
    ];
  }

  get hasIdleWorker(): boolean {
    return this.idleWorkers.size > 0;
  }

  /** At maxConcurrency, defers runs with under half the remaining FLOPs of the longest. */
  shouldDeferRun(run: RunSchedulingState): boolean {
    const busyCount = this.usableWorkers.length - this.idleWorkers.size;
    return busyCount >= this.maxConcurrency && run.remainingFlops < this.maxRemainingFlops / 2;
  }

  /** True if another run took the worker whose cache affinity gave `run` its priority. */
  hasLostPreferredWorker(run: RunSchedulingState): boolean {
    const preferredWorker = this.preferredWorkers.get(run.id);
    return preferredWorker !== undefined && !this.idleWorkers.has(preferredWorker.worker);
  }

  isSlowWorker(worker: WorkerState): boolean {
    return this.getSlowdown(worker) > SLOW_WORKER_FACTOR * this.getSlowdown(this.usableWorkers[0]);
  }

  /** Excludes attempts on stalled workers. */
  getActiveAttempts(partition: Partition<Result>): AssignedTask<Result>[] {
    return [...partition.activeTasks].filter(({ worker }) => !this.hasStalled(worker));
  }

  /** The usable workers of the run's numeric class, fastest first. */
  getEligibleWorkers(run: RunSchedulingState): WorkerState<Result>[] {
    const numericClass = getRequiredNumericClass(run);
    return numericClass === undefined
      ? this.usableWorkers
      : (this.usableByClass.get(numericClass) ?? []);
  }

  /** The fastest workers among which the run's steps can be split without changing the result. */
  selectWorkerGroup({ run, workerCount }: WorkerAllocation): WorkerState[] {
    const workerGroup: WorkerState[] = [];
    const eligible = this.getEligibleWorkers(run);
    const isExact = ({ numericClass }: WorkerState): boolean =>
      numericClass === eligible[0].numericClass && sharesCoordinatorOptimizer(numericClass);
    for (const worker of run.reproducible || eligible.every(isExact) ? eligible : []) {
      if (workerGroup.length === workerCount) break;
      const owner =
        worker.queue.find((task) => task.partition)?.run ?? this.getReservingRun(worker);
      if (!owner || owner === run || this.hasLowerPriority(owner, run)) workerGroup.push(worker);
    }
    return workerGroup;
  }

  getDecodeParallelism({ run, workerCount }: WorkerAllocation): number {
    const { key, flops } = getPendingDecodeTask(run).taskCost;
    const best = this.costModel.getOptimalDecodeParallelism(
      run,
      this.costModel.flopsToMs(run, key, flops),
    );
    return Math.min(
      best,
      workerCount + this.spareWorkerCount,
      this.getEligibleWorkers(run).length || 1,
    );
  }

  /** The run's preferred worker, or else the idle worker with the shortest estimated turnaround. */
  findBestWorker(
    run: RunSchedulingState<Result>,
    partition: Partition<Result>,
    baseMs = this.estimateBaseMs(run, partition),
  ): WorkerCandidate<Result> | undefined {
    // After repeated crashes, prefer a worker known to have enough memory for this run.
    const needsProvenWorker =
      partition.crashes.length > 1 &&
      this.getEligibleWorkers(run).some(({ id }) => run.successfulWorkerIds.has(id));
    const assignedWorkers = [...partition.activeTasks].map((task) => task.worker);
    const isInClass = this.createClassFilter(run, partition);
    const mayAttempt = this.failureTracker.createAttemptFilter(partition);
    const canRunPartition = (worker: WorkerState<Result>): boolean =>
      isInClass(worker) &&
      mayAttempt(worker) &&
      (this.getReservingRun(worker) ?? run) === run &&
      !assignedWorkers.includes(worker) &&
      !partition.failures.has(worker) &&
      (!needsProvenWorker || run.successfulWorkerIds.has(worker.id));
    // Only runs off the critical path have a preferred worker, so its speed is irrelevant.
    const preferredWorker =
      partition.attemptCount === 0 ? this.preferredWorkers.get(run.id)?.worker : undefined;
    const candidates =
      preferredWorker && this.idleWorkers.has(preferredWorker) && canRunPartition(preferredWorker)
        ? [preferredWorker]
        : this.idleWorkers;
    let best: WorkerCandidate<Result> | undefined;
    let minMs = Infinity;
    for (const worker of candidates) {
      if (!canRunPartition(worker)) continue;
      const turnaroundMs = this.costModel.estimateTurnaroundMs(
        worker,
        run,
        partition.taskCost,
        baseMs,
      );
      const ms = turnaroundMs + this.estimateDisplacementMs(worker, run);
      if (ms < minMs) [best, minMs] = [{ worker, turnaroundMs }, ms];
    }
    return best;
  }

  markWorkerBusy(worker: WorkerState<Result>): void {
    this.idleWorkers.delete(worker);
  }

  /** A lower-priority lease whose preemption beats `candidate`. Returns each lease once per pass. */
  takeTaskToPreempt(
    run: RunSchedulingState<Result>,
    partition: Partition<Result>,
    candidate?: WorkerCandidate<Result>,
  ): AssignedTask<Result> | undefined {
    this.preemptibleTasks ??= this.usableWorkers
      .flatMap((worker) => (this.isSlowWorker(worker) ? [] : (worker.queue[0] ?? [])))
      .filter((task) => task.spec.operation.kind === "train")
      .sort(
        (a, b) =>
          Number(a.isPreempted) - Number(b.isPreempted) ||
          b.run.remainingFlops - a.run.remainingFlops,
      );
    const isInClass = this.createClassFilter(run, partition);
    const mayAttempt = this.failureTracker.createAttemptFilter(partition);
    const index = this.preemptibleTasks.findLastIndex(
      ({ worker }) => isInClass(worker) && mayAttempt(worker),
    );
    const lease: AssignedTask<Result> | undefined = this.preemptibleTasks[index];
    if (!lease || !(lease.isPreempted || this.hasLowerPriority(lease.run, run))) return undefined;
    const ms = this.costModel.estimateTurnaroundMs(
      lease.worker,
      run,
      partition.taskCost,
      this.estimateBaseMs(run, partition),
    );
    const waitMs = this.costModel.estimateLongestStepMs(lease);
    if (candidate && !isSignificantlyFaster(waitMs + ms, candidate.turnaroundMs)) return undefined;
    return this.preemptibleTasks.splice(index, 1)[0];
  }

  /** Excludes unverified workers, unless no verified worker of a required numeric class is available. */
  private selectUsableWorkers(
    responsiveWorkers: WorkerState<Result>[],
    runs: RunSchedulingState[],
  ): WorkerState<Result>[] {
    if (responsiveWorkers.every(({ verificationState }) => verificationState === "verified"))
      return responsiveWorkers;
    const isAvailable = ({ verificationState, queue }: WorkerState): boolean =>
      verificationState === "verified" && (!queue[0] || !isStraggler(queue[0], this));
    const servedClasses = new Set(
      responsiveWorkers.filter(isAvailable).map((worker) => worker.numericClass),
    );
    if (servedClasses.size === 0) return responsiveWorkers;
    const unservedClasses = new Set(runs.map(getRequiredNumericClass)).difference(servedClasses);
    return responsiveWorkers.filter(
      (worker) =>
        worker.verificationState === "verified" || unservedClasses.has(worker.numericClass),
    );
  }

  /** Any numeric class may take a partition once all workers of the run's class have failed it. */
  private createClassFilter(
    run: RunSchedulingState,
    { failures }: Partition,
  ): (worker: WorkerState) => boolean {
    const numericClass = getRequiredNumericClass(run);
    const eligible = this.getEligibleWorkers(run);
    const haveAllFailed = eligible.length > 0 && eligible.every((worker) => failures.has(worker));
    const allowsAnyClass = numericClass === undefined || haveAllFailed;
    return (worker) => allowsAnyClass || worker.numericClass === numericClass;
  }

  /** The factor of 2 keeps similar critical-path runs from preempting each other repeatedly. */
  private hasLowerPriority(run: RunSchedulingState, other: RunSchedulingState): boolean {
    return run.remainingFlops < other.remainingFlops / (this.criticalPathRuns.has(run) ? 2 : 1);
  }

  private estimateBaseMs(run: RunSchedulingState, { taskCost }: Partition): number {
    const toMs = (flops: number): number => this.costModel.flopsToMs(run, taskCost.key, flops);
    const leaseMs = DEFAULT_LEASE_MS / this.usableWorkers[0].slowdownFactor;
    return Math.min(toMs(taskCost.flops), Math.max(leaseMs, toMs(taskCost.longestStepFlops)));
  }

  /** The cost of migrating the worker's previous run if `run` displaces it. */
  private estimateDisplacementMs(
    { lastTask, tasks, cacheMirror }: WorkerState,
    run: RunSchedulingState,
  ): number {
    if (!lastTask || lastTask.run === run) return 0;
    const holdsLatestState =
      tasks.size > 0 ||
      cacheMirror.getCacheAffinity(lastTask.run.id, lastTask.run.step) ===
        CACHE_AFFINITY.currentState;
    return holdsLatestState
      ? this.costModel.load.getQueueingPenaltyMs(lastTask.run.plan.stateSize)
      : 0;
  }

  private getSlowdown(worker: WorkerState): number {
    return this.slowdownByWorker.get(worker) ?? 1;
  }

  private hasStalled({ tasks, queue, lastProgressAt }: WorkerState): boolean {
    const overdueMs = this.now - lastProgressAt - STALL_TIMEOUT_MS;
    if (tasks.size === 0 || overdueMs < 0) return false;
    return (
      !queue[0] || overdueMs >= STALL_GRACE_STEPS * this.costModel.estimateLongestStepMs(queue[0])
    );
  }

  /** The critical-path run for which an idle worker is reserved, because it is about to reuse its cache. */
  private getReservingRun(worker: WorkerState): RunSchedulingState | undefined {
    // Reserving the only worker would starve the other runs.
    if (this.usableWorkers.length === 1) return undefined;
    const { lastTask } = worker;
    if (
      !lastTask?.partition ||
      lastTask.run.stage !== lastTask.stage ||
      !this.criticalPathRuns.has(lastTask.run)
    )
      return undefined;
    const blocksRun =
      lastTask.run.activeSplit ||
      lastTask.spec.operation.kind === "train" ||
      worker.tasks.has(lastTask.id);
    return blocksRun && !this.isSlowWorker(worker) ? lastTask.run : undefined;
  }

  private sortByVirtualRuntime(
    allocations: WorkerAllocation<RunSchedulingState<Result>>[],
  ): WorkerAllocation<RunSchedulingState<Result>>[] {
    if (!this.hasIdleWorker) return [];
    const { preferredWorkers } = this;
    const steps = new Map<number, number>();
    for (const { run } of allocations) steps.set(run.id, run.step);
    for (const worker of this.idleWorkers) {
      for (const id of worker.cacheMirror.runIds) {
        const step = steps.get(id);
        const affinity = step === undefined ? 0 : worker.cacheMirror.getCacheAffinity(id, step);
        if (affinity > (preferredWorkers.get(id)?.affinity ?? 0))
          preferredWorkers.set(id, { worker, affinity });
      }
    }
    // Time slices grow with the cost of migrating a run.
    const bonusScale = 1 + this.costModel.load.queueingPenalty;
    const getBonusMs = ({ id }: RunSchedulingState): number =>
      bonusScale * AFFINITY_BONUS_MS[preferredWorkers.get(id)?.affinity ?? 0];
    return sortBy(allocations, ({ run }) => run.virtualRuntimeMs - getBonusMs(run));
  }
}
