/** Assigns the tasks of one scheduling pass: pending partitions, speculative copies and verifications. */
import type { FailureTracker } from "./failure-attribution.js";
import { canVerify, type WorkerVerifier } from "./worker-verification.js";
import type { WorkerAllocation } from "./fair-share.js";
import { estimateTaskCost } from "./task-cost.js";
import type { SchedulingPass } from "./scheduling-pass.js";
import { partitionDecoding, partitionTraining } from "./partitioning.js";
import type { Partition, RunSchedulingState, WorkerState } from "./scheduler-state.js";
import { planSpeculation } from "./straggler-speculation.js";
import type { TaskDispatcher } from "./task-dispatcher.js";

export class TaskPlacement<Result> {
  private workersDueForVerification: WorkerState<Result>[];

  constructor(
    private readonly pass: SchedulingPass<Result>,
    private readonly failureTracker: FailureTracker<Result>,
    private readonly verifier: WorkerVerifier<Result>,
    private readonly dispatcher: TaskDispatcher<Result>,
  ) {
    this.workersDueForVerification = verifier.getDueWorkers(pass);
  }

  placeTasks(allocations: WorkerAllocation<RunSchedulingState<Result>>[]): void {
    const { pass } = this;
    const deferred: typeof allocations = [];
    for (const allocation of pass.usableWorkers.length > 0 ? allocations : []) {
      if (!allocation.isOnCriticalPath && !pass.hasIdleWorker) break;
      if (pass.hasLostPreferredWorker(allocation.run)) deferred.push(allocation);
      else this.placePendingPartitions(allocation);
      // Duplicating a lease discards its steps, so that is left to workers that remain idle afterwards.
      if (allocation.isOnCriticalPath && allocation.run.stage?.operation.kind !== "train")
        this.speculateStragglers(allocation.run);
    }
    for (const allocation of deferred)
      if (pass.hasIdleWorker) this.placePendingPartitions(allocation);
    for (const { run } of pass.hasIdleWorker ? allocations : []) this.speculateStragglers(run);
  }

  private placePendingPartitions(allocation: WorkerAllocation<RunSchedulingState<Result>>): void {
    const { run } = allocation;
    if (!run.stage && this.pass.shouldDeferRun(run)) return;
    if (!run.stage && this.pass.hasIdleWorker) this.createStage(allocation);
    if (!run.stage) return;
    const pending = run.stage.partitions.filter((partition) => !partition.completion);
    // A partition that may be crashing workers runs on one worker at a time.
    const suspect = pending.find((partition) => partition.crashes.length > 1);
    const unassigned = (suspect ? [suspect] : pending).filter(
      (partition) => this.pass.getActiveAttempts(partition).length === 0,
    );
    if (unassigned.length === 0) return;
    const activeCount = pending.length - unassigned.length;
    const parallelism =
      run.pendingDecodeOperations.length > 0
        ? this.pass.getDecodeParallelism(allocation)
        : Infinity;
    let deficit = allocation.isOnCriticalPath ? allocation.workerCount - activeCount : 0;
    let availableSlots = suspect ? 1 : parallelism - activeCount;
    let isWaiting = false;
    for (const partition of unassigned) {
      if (availableSlots <= 0) break;
      const candidate = this.pass.findBestWorker(run, partition);
      const lease =
        deficit-- > 0 ? this.pass.takeTaskToPreempt(run, partition, candidate) : undefined;
      if (lease) this.dispatcher.preemptTask(lease);
      else if (candidate) this.assignPartition(run, partition, candidate.worker);
      else if (!this.pass.hasIdleWorker) break;
      if (lease || candidate) availableSlots--;
      isWaiting ||= lease !== undefined;
    }
    // An unstarted stage is partitioned again in a later pass, for the workers available then.
    if (!isWaiting && run.stage.partitions.every((partition) => partition.attemptCount === 0))
      run.stage = undefined;
  }

  private speculateStragglers(run: RunSchedulingState<Result>): void {
    if (!this.pass.hasIdleWorker || this.pass.costModel.load.isSaturated) return;
    for (const partition of run.stage?.partitions ?? []) {
      const { worker, taskToCancel } = planSpeculation(partition, this.pass);
      if (taskToCancel) this.dispatcher.cancelTask(taskToCancel);
      if (worker) this.assignPartition(run, partition, worker);
    }
  }

  private createStage(allocation: WorkerAllocation<RunSchedulingState<Result>>): void {
    const { run, workerCount } = allocation;
    const { plan, step } = run;
    const { pass } = this;
    const { costModel, now } = pass;
    const { operation, ranges } =
      run.pendingDecodeOperations.length > 0
        ? partitionDecoding(allocation, pass.getDecodeParallelism(allocation), costModel)
        : partitionTraining(
            allocation,
            workerCount > 1 ? pass.selectWorkerGroup(allocation) : [],
            pass.getEligibleWorkers(run).length,
            costModel,
          );
    const isSplit = operation.kind === "gradient" && run.split === "auto";
    run.activeSplit = isSplit
      ? { since: now, ...run.activeSplit, epoch: plan.getEpoch(step), workers: workerCount }
      : undefined;
    run.stage = {
      operation,
      createdAt: now,
      partitions: ranges.map((range) => ({
        range,
        taskCost: estimateTaskCost(plan, { operation, step, range }),
        activeTasks: new Set(),
        attemptCount: 0,
        failures: new Map(),
        crashes: [],
      })),
    };
  }

  private assignPartition(
    run: RunSchedulingState<Result>,
    partition: Partition<Result>,
    worker: WorkerState<Result>,
  ): void {
    const stage = run.stage!;
    this.pass.markWorkerBusy(worker);
    const { verifier } = this;
    // Until a worker has survived this run, do not send it to several at once.
    const mayAddParticipants =
      run.successfulWorkerIds.size > 0 &&
      partition.attemptCount === 0 &&
      !this.pass.isSlowWorker(worker);
    const mayVerify = worker.tasks.size <= 1 && canVerify(worker, run);
    const participants =
      mayVerify && mayAddParticipants
        ? verifier.selectParticipants(worker, run, this.workersDueForVerification)
        : [];
    const shouldVerify = participants.length > 0 || (mayVerify && verifier.isDue(worker));
    const verification = shouldVerify ? verifier.startVerification(run, worker) : undefined;
    if (verification) verifier.sendVerificationTask(verification, worker);
    if (participants.length > 0) this.workersDueForVerification = [];
    const operation = { ...stage.operation };
    if (operation.kind === "train")
      operation.budgetMs = this.pass.costModel.getLeaseMs(
        worker,
        run,
        this.pass.responsiveWorkers.size,
      );
    const spec = { operation, step: run.step, range: partition.range };
    worker.lastTask = this.dispatcher.dispatchTask(worker, {
      run,
      spec,
      taskCost: partition.taskCost,
      stage,
      partition,
    });
    partition.activeTasks.add(worker.lastTask);
    partition.attemptCount++;
    partition.isProbed = this.failureTracker.isPoisonTask(partition);
    // Sent last, so that the run's own task does not queue behind these weight transfers.
    if (verification)
      for (const participant of participants)
        verifier.sendVerificationTask(verification, participant);
  }
}
