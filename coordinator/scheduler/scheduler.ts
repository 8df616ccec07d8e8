/**
 * Assigns tasks to workers. A state machine without I/O: the caller reports events and executes the
 * commands that `scheduleTasks` returns. The clock is injected, and results are opaque.
 *
 * Tasks are pure, so a partition may have several attempts in flight. The first result wins.
 */
import type { TaskOperation, TaskSpec } from "../../protocol/wire/messages.js";
import { computeRemainingFlops } from "../../training/plan-queries.js";
import { getPendingDecodeOperations, type RunPosition } from "./barriers.js";
import type { SchedulerCommand } from "./commands.js";
import { CoordinatorLoad } from "./coordinator-load.js";
import { CostModel, estimateLinkDelayMs } from "./cost-model.js";
import { FailureTracker } from "./failure-attribution.js";
import { NumericClassAffinity } from "./numeric-class-affinity.js";
import { isDecoded } from "./partitioning.js";
import type {
  AssignedTask,
  RunSchedulingSpec,
  RunSchedulingState,
  Stage,
  StageCommit,
  Verification,
  WorkerState,
  ReferenceOutcome,
} from "./scheduler-state.js";
import { SchedulingPass } from "./scheduling-pass.js";
import { estimateTaskCost } from "./task-cost.js";
import { dequeueTask, TaskDispatcher } from "./task-dispatcher.js";
import { TaskPlacement } from "./task-placement.js";
import { WorkerCacheMirror } from "./worker-cache-mirror.js";
import { WorkerVerifier } from "./worker-verification.js";

/** Maximum fraction of compute time that may be lost to splitting the longest run early. */
const MAX_BOOST_OVERHEAD = 0.01;
/** A split reserves its workers until the end of the epoch, or for this long at most. */
const MAX_SPLIT_RESERVATION_MS = 5000;
/** A worker cannot send during a step, so with longer steps its next task waits for its result. */
const MAX_PIPELINED_STEP_MS = 500;
const MAX_CONSECUTIVE_FAILURES = 3;
/** A completed run fails after this many inconclusive verifications. */
const MAX_VERIFICATION_ERRORS = 3;

interface TaskCompletion<Result> {
  result: Result;
  computeMs: number;
  /** The step at which a `train` task stopped. */
  end?: number;
}

export class Scheduler<Result> {
  /** Total FLOPs of the runs that are not yet added. */
  queuedFlops = 0;
  private readonly runs = new Map<number, RunSchedulingState<Result>>();
  private readonly workers = new Map<number, WorkerState<Result>>();
  private readonly load: CoordinatorLoad;
  private readonly costModel: CostModel;
  private readonly affinity: NumericClassAffinity;
  private readonly failureTracker: FailureTracker<Result>;
  private readonly verifier: WorkerVerifier<Result>;
  private readonly commands: SchedulerCommand<Result>[] = [];
  private readonly dispatcher: TaskDispatcher<Result>;
  private totalComputeMs = 0;
  /** Total time that workers spent waiting during split steps. */
  private splitIdleMs = 0;

  /** `resultsMatch` compares two verification results. `busyMs` is the cumulative busy time of the caller's thread. */
  constructor(
    private readonly now: () => number,
    resultsMatch: (result: Result, other: Result) => boolean,
    busyMs = () => 0,
  ) {
    this.load = new CoordinatorLoad(now, busyMs);
    this.costModel = new CostModel(now, this.load);
    this.dispatcher = new TaskDispatcher(now, this.commands, this.load);
    this.failureTracker = new FailureTracker(now);
    this.affinity = new NumericClassAffinity(now, this.costModel);
    this.verifier = new WorkerVerifier(now, this.dispatcher, {
      resultsMatch,
      onTiming: (worker, ...times) => {
        // Its runs' msPerFlop values were derived from an incorrect slowdownFactor.
        if (!this.costModel.recordRelativeSpeed(worker, ...times)) return;
        for (const id of worker.unverifiedRunIds) this.runs.get(id)?.msPerFlop.clear();
      },
      requestReference: (verification) =>
        this.commands.push({ type: "compute-reference", verification }),
      markVerified: (worker, taskId) => this.markVerified(worker, taskId),
      onFaultyWorker: (worker) => this.handleFaultyWorker(worker),
    });
  }

  addRun(id: number, schedulingSpec: RunSchedulingSpec, position: RunPosition): void {
    let virtualRuntimeMs = this.runs.size > 0 ? Infinity : 0;
    for (const run of this.runs.values())
      virtualRuntimeMs = Math.min(virtualRuntimeMs, run.virtualRuntimeMs);
    const { title, plan, split, getParseBatchCount, getDecodedRanges, reproducible } =
      schedulingSpec;
    // One literal with every field keeps the object shape monomorphic in V8. Each pass reads all runs.
    const run: RunSchedulingState<Result> = {
      id,
      title,
      plan,
      split,
      getParseBatchCount,
      getDecodedRanges,
      reproducible,
      numericClass: reproducible ? undefined : schedulingSpec.numericClass,
      unverifiedWorkers: schedulingSpec.unverifiedWorkers ?? new Map(),
      step: position.step,
      pendingDecodeOperations: getPendingDecodeOperations(plan, position),
      remainingFlops: computeRemainingFlops(plan, position.step),
      msPerFlop: new Map(),
      successfulWorkerIds: new Set(),
      virtualRuntimeMs,
      reducedLease: undefined,
      activeSplit: undefined,
      stage: undefined,
      pendingFinalCommit: undefined,
    };
    this.runs.set(id, run);
    const [operation] = run.pendingDecodeOperations;
    if (operation && isFinalEvaluation(operation) && isDecoded(run))
      this.holdFinalCommit(run, { run: id, operation, partitions: [] });
  }

  /** Also called internally when a run finishes or fails. */
  removeRun(id: number): void {
    const run = this.runs.get(id);
    if (!run) return;
    this.closeStage(run);
    this.runs.delete(id);
    for (const worker of this.workers.values()) {
      if (worker.lastTask?.run === run) worker.lastTask = undefined;
      if (worker.cacheMirror.removeRun(id)) {
        this.commands.push({ type: "evict", worker: worker.id, run: id, scope: "run" });
      }
    }
  }

  addWorker(id: number, instance: string, numericClass: string): void {
    this.failureTracker.recordReconnect(instance);
    this.workers.set(id, {
      id,
      instance,
      numericClass,
      joinedAt: this.now(),
      cacheMirror: new WorkerCacheMirror(),
      tasks: new Map(),
      queue: [],
      lastProgressAt: this.now(),
      slowdownFactor: 1,
      measuredAt: -Infinity,
      roundTripMs: 0,
      verificationState: "unverified",
      hasSucceeded: false,
      consecutiveFailureCount: 0,
      nextVerificationAt: 0,
      earliestVerificationAt: 0,
      isCompared: false,
      comparisonDueAt: 0,
      passedVerificationCount: 0,
      unverifiedRunIds: new Set(),
    });
  }

  /** Stops assigning tasks to the worker. It may still complete its current ones. */
  drainWorker(id: number): void {
    const worker = this.workers.get(id);
    if (!worker) return;
    worker.verificationState = "disabled";
    this.failureTracker.recordDisconnect(worker, false);
  }

  removeWorker(id: number, hasCrashed: boolean): void {
    const worker = this.workers.get(id);
    if (!worker) return;
    this.failureTracker.recordDisconnect(
      worker,
      hasCrashed && worker.verificationState !== "disabled",
    );
    for (const task of worker.tasks.values()) this.dispatcher.removeTask(task);
    for (const run of this.runs.values()) run.successfulWorkerIds.delete(id);
    this.workers.delete(id);
  }

  recordProgress(workerId: number): void {
    const worker = this.workers.get(workerId);
    if (worker) worker.lastProgressAt = this.now();
  }

  /** Keeps the minimum, since a ping may queue behind a step or other messages. */
  recordRoundTrip(workerId: number, ms: number): void {
    const worker = this.workers.get(workerId);
    if (worker) worker.roundTripMs = Math.min(worker.roundTripMs || Infinity, ms);
  }

  /** `isNeeded` is true while the task's result can still be committed. */
  findAssignedTask(
    workerId: number,
    id: number,
  ): { run: number; spec: TaskSpec; isNeeded: boolean; assignedMs: number } | undefined {
    const task = this.workers.get(workerId)?.tasks.get(id);
    return (
      task && {
        run: task.run.id,
        spec: task.spec,
        isNeeded: task.partition !== undefined,
        assignedMs: this.now() - task.assignedAt,
      }
    );
  }

  getCurrentTask(
    workerId: number,
  ): { run: number; spec: TaskSpec; longestStepMs: number } | undefined {
    const task = this.workers.get(workerId)?.queue[0];
    return (
      task && {
        run: task.run.id,
        spec: task.spec,
        longestStepMs: this.costModel.estimateLongestStepMs(task),
      }
    );
  }

  /** The worker has received the whole task and starts computing. */
  handleTaskStarted(workerId: number, id: number): void {
    const task = this.getAssignedTask(workerId, id);
    task.startedAt ??= this.now();
    const ms = task.startedAt - task.assignedAt - task.worker.roundTripMs;
    if (task.hadExclusiveLink) this.costModel.recordLinkTime(task.worker, task.inputFloatCount, ms);
  }

  /** The worker has finished computing, and its result is in flight. */
  handleTaskComputed(workerId: number, id: number): void {
    const task = this.getAssignedTask(workerId, id);
    task.computedAt ??= this.now();
    const hasNoResultInFlight = task.worker.tasks.size === task.worker.queue.length;
    if (hasNoResultInFlight && this.costModel.estimateLongestStepMs(task) < MAX_PIPELINED_STEP_MS)
      dequeueTask(task);
  }

  handleTaskResult(
    workerId: number,
    id: number,
    completion: TaskCompletion<Result>,
  ): StageCommit<Result> | undefined {
    const task = this.getAssignedTask(workerId, id);
    const { run, stage, partition, verification, spec, taskCost, worker } = task;
    const { result, computeMs, end = spec.range.end } = completion;
    this.dispatcher.removeTask(task);
    // The verification before a worker's first task does not measure its speed.
    worker.hasSucceeded ||= verification?.referenceWorker !== worker;
    // The reconnect grace period of a draining worker starts at its last result.
    if (worker.verificationState === "disabled")
      this.failureTracker.recordDisconnect(worker, false);
    if (verification)
      return void this.verifier.handleResult(verification, worker, {
        taskId: id,
        result,
        computeMs,
      });

    const range = { start: spec.range.start, end };
    this.costModel.recordLinkTime(
      worker,
      taskCost.resultFloatCount,
      this.now() - (task.computedAt ?? this.now()),
    );
    // A superseded result is not validated, so `end` may be out of range.
    if (range.start < end && end <= spec.range.end) {
      this.costModel.recordComputeTime(
        task,
        estimateTaskCost(run.plan, { ...spec, range }),
        computeMs,
      );
    }
    if (!partition) return undefined;

    partition.completion = {
      result,
      computeMs,
      linkMs: 2 * estimateLinkDelayMs(worker, taskCost.resultFloatCount),
    };
    partition.range = range;
    for (const attempt of partition.activeTasks) this.dispatcher.cancelTask(attempt);
    for (const other of partition.failures.keys()) this.recordWorkerFailure(other.id, task, end);
    worker.consecutiveFailureCount = 0;
    worker.unverifiedRunIds.add(run.id);
    run.unverifiedWorkers.set(worker.instance, id);
    if (!run.reproducible) run.numericClass ??= worker.numericClass;
    run.successfulWorkerIds.add(workerId);
    run.virtualRuntimeMs += computeMs;
    this.totalComputeMs += computeMs;
    if (spec.operation.kind === "train") worker.cacheMirror.recordCommit(run.id, end);
    return stage!.partitions.every((other) => other.completion)
      ? this.commitStage(run, stage!)
      : undefined;
  }

  /** The task threw, or its result was invalid. In both cases the worker's cached run is evicted. */
  handleTaskFailure(workerId: number, id: number, reason: string): void {
    const task = this.getAssignedTask(workerId, id);
    this.failureTracker.recordTaskFailure(task, reason);
    if (task.verification) this.verifier.handleFailure(task.verification, task.worker, reason);
    this.dispatcher.removeTask(task);
    task.worker.lastTask = undefined;
    task.worker.cacheMirror.removeRun(task.run.id);
    // Its queued tasks of this run depend on the evicted cache, so their failures must not count.
    for (const later of task.worker.queue)
      if (later.run === task.run) this.dispatcher.cancelTask(later);
    this.commands.push({ type: "evict", worker: workerId, run: task.run.id, scope: "run" });
  }

  handleReferenceResult(
    verification: Verification<Result>,
    reference: ReferenceOutcome<Result>,
  ): void {
    this.verifier.handleReferenceResult(verification, reference);
  }

  /** Call after any event, and a few times a second while there are runs. */
  scheduleTasks(): SchedulerCommand<Result>[] {
    this.load.updateUtilization(this.runs.size, this.workers.size);
    const boostLongestRun = this.splitIdleMs <= MAX_BOOST_OVERHEAD * this.totalComputeMs;
    const demand = { queuedFlops: this.queuedFlops, boostLongestRun };
    const { affinity, costModel, failureTracker, verifier, dispatcher, workers, now } = this;
    const completed: RunSchedulingState<Result>[] = [];
    const training: RunSchedulingState<Result>[] = [];
    for (const run of this.runs.values()) (run.pendingFinalCommit ? completed : training).push(run);
    const pass = new SchedulingPass(
      training,
      workers.values(),
      demand,
      affinity,
      costModel,
      failureTracker,
      now(),
    );
    const failedRuns = failureTracker.getFailedRuns(() => this.getRetryCandidates(pass));
    for (const [run, reason] of failedRuns) {
      this.removeRun(run.id);
      this.commands.push({ type: "fail-run", run: run.id, reason });
    }
    const placement = new TaskPlacement(pass, failureTracker, verifier, dispatcher);
    placement.placeTasks(pass.allocations.filter(({ run }) => this.runs.has(run.id)));
    for (const run of completed) this.finishIfVerified(run, pass);
    return this.commands
      .splice(0)
      .filter((command) => !("worker" in command) || this.workers.has(command.worker));
  }

  /** Includes stalled workers, which may recover, and those that await a verification result. */
  private getRetryCandidates(pass: SchedulingPass<Result>): WorkerState[] {
    const usable = new Set(pass.usableWorkers);
    return [...this.workers.values()].filter(
      (other) =>
        usable.has(other) ||
        other.tasks.size > 0 ||
        (other.pendingVerification && other.verificationState !== "disabled"),
    );
  }

  private commitStage(
    run: RunSchedulingState<Result>,
    stage: Stage<Result>,
  ): StageCommit<Result> | undefined {
    const { operation, partitions } = stage;
    const results = partitions.map(({ range, completion }) => ({
      range,
      result: completion!.result,
    }));
    const commit = {
      run: run.id,
      operation,
      partitions: results.sort((a, b) => a.range.start - b.range.start),
    };
    if (operation.kind === "gradient") this.recordSplitTiming(run, stage);
    this.closeStage(run);
    if (isFinalEvaluation(operation)) return void this.holdFinalCommit(run, commit);
    if (operation.kind === "train") this.advanceRun(run, results[0].range.end);
    else if (operation.kind === "gradient") this.advanceRun(run, run.step + 1);
    else run.pendingDecodeOperations.shift();
    return commit;
  }

  private holdFinalCommit(run: RunSchedulingState<Result>, commit: StageCommit<Result>): void {
    run.pendingFinalCommit = { commit, errors: [], retryAt: 0 };
  }

  private finishIfVerified(
    run: RunSchedulingState<Result>,
    { responsiveWorkers }: SchedulingPass<Result>,
  ): void {
    const { commit, errors } = run.pendingFinalCommit!;
    if (errors.length >= MAX_VERIFICATION_ERRORS) {
      const reason = `its workers' results cannot be verified: ${errors.at(-1)}`;
      this.commands.push({ type: "fail-run", run: run.id, reason });
    } else if (this.verifier.verifyCompletedRun(run, responsiveWorkers)) {
      this.commands.push({ type: "finish-run", commit });
    } else return;
    this.removeRun(run.id);
  }

  private advanceRun(run: RunSchedulingState<Result>, step: number): void {
    const { activeSplit } = run;
    run.step = step;
    run.pendingDecodeOperations = getPendingDecodeOperations(run.plan, { step, teacherVersion: 0 });
    run.remainingFlops = computeRemainingFlops(run.plan, step);
    if (run.virtualRuntimeMs > (run.reducedLease?.untilVirtualRuntimeMs ?? 0))
      run.reducedLease = undefined;
    if (step === activeSplit?.epoch.steps.end) run.activeSplit = undefined;
    else if (activeSplit && this.now() > activeSplit.since + MAX_SPLIT_RESERVATION_MS)
      activeSplit.workers = 1;
  }

  private recordSplitTiming(
    { activeSplit }: RunSchedulingState<Result>,
    stage: Stage<Result>,
  ): void {
    if (!activeSplit) return;
    const completions = stage.partitions.map((partition) => partition.completion!);
    const stepMs = this.now() - (activeSplit.lastCommitAt ?? stage.createdAt);
    for (const { computeMs } of completions) this.splitIdleMs += Math.max(0, stepMs - computeMs);
    // Skips an epoch's first step, which also waits for preemptions and full state transfers.
    if (activeSplit.lastCommitAt !== undefined) {
      const longestMs = Math.max(...completions.map((other) => other.computeMs + other.linkMs));
      this.costModel.recordSplitOverhead(activeSplit.epoch, completions.length, stepMs - longestMs);
    }
    activeSplit.lastCommitAt = this.now();
  }

  /** Clears the completions, which `WorkerState.lastTask` would otherwise keep in memory. */
  private closeStage(run: RunSchedulingState<Result>): void {
    for (const partition of run.stage?.partitions ?? []) {
      for (const task of partition.activeTasks) this.dispatcher.cancelTask(task);
      partition.completion = undefined;
    }
    run.stage = undefined;
  }

  /** Counts a failure against a worker once another worker has completed the same partition. */
  private recordWorkerFailure(
    id: number,
    { run, spec, partition }: AssignedTask<Result>,
    end: number,
  ): void {
    const worker = this.workers.get(id);
    if (!worker) return;
    // A lease that ended early may not have reached a step at which every worker fails.
    if (end < spec.range.end && worker.hasSucceeded && worker.lastFailedRunId === run.id) return;
    worker.lastFailedRunId = run.id;
    if (++worker.consecutiveFailureCount < MAX_CONSECUTIVE_FAILURES) return;
    const { reason } = partition!.failures.get(worker)!;
    this.quarantineWorker(
      worker,
      `it failed at ${MAX_CONSECUTIVE_FAILURES} tasks in a row that others could do (${reason})`,
    );
  }

  private markVerified(
    { instance, unverifiedRunIds }: WorkerState,
    verificationTaskId: number,
  ): void {
    unverifiedRunIds.clear();
    for (const { id, unverifiedWorkers } of this.runs.values()) {
      if ((unverifiedWorkers.get(instance) ?? 0) < verificationTaskId)
        unverifiedWorkers.delete(instance);
      else unverifiedRunIds.add(id);
    }
  }

  /** Matches by instance: the worker may have disconnected or reconnected since its verification task. */
  private handleFaultyWorker({ instance }: WorkerState<Result>): void {
    this.commands.push({ type: "record-faulty-worker", instance });
    for (const { id, unverifiedWorkers } of this.runs.values()) {
      if (!unverifiedWorkers.has(instance)) continue;
      this.commands.push({ type: "taint-run", run: id });
      this.removeRun(id);
    }
    const reason = "its gradient differs from the one that the coordinator computed";
    for (const worker of this.workers.values())
      if (worker.instance === instance) this.quarantineWorker(worker, reason);
  }

  private quarantineWorker(worker: WorkerState<Result>, reason: string): void {
    if (worker.verificationState !== "disabled")
      this.commands.push({ type: "quarantine", worker: worker.id, reason });
    worker.verificationState = "disabled";
    for (const task of worker.tasks.values()) this.dispatcher.cancelTask(task);
  }

  private getAssignedTask(workerId: number, id: number): AssignedTask<Result> {
    const task = this.workers.get(workerId)?.tasks.get(id);
    if (!task) throw new Error(`Task ${id} is not assigned to worker ${workerId}.`);
    return task;
  }
}

function isFinalEvaluation(operation: TaskOperation): boolean {
  return operation.kind === "parse" && operation.role === "final";
}
