/**
 * Connects the scheduler to real workers and runs: reports events to it and executes its commands.
 * Events are serialized, so a task is always sent with the committed state that it was scheduled
 * on.
 */
import { randomUUID } from "node:crypto";
import { performance } from "node:perf_hooks";
import pLimit from "p-limit";
import { getErrorMessage } from "../common/errors.js";
import type { Logger } from "../common/logger.js";
import { Stopwatch } from "../common/stopwatch.js";
import type { WorkerStatus } from "../protocol/api/status.js";
import { FloatPool, isPoolable } from "../protocol/wire/float-pool.js";
import { areSketchesClose, SKETCH_LENGTH } from "../protocol/wire/gradient-sketch.js";
import {
  countExamples,
  getTaskKind,
  type HelloMessage,
  type ResultMessage,
} from "../protocol/wire/messages.js";
import type { FaultyWorkerStore } from "../storage/faulty-worker-store.js";
import { ActivityLog } from "./activity-log.js";
import type { ChangeNotifier } from "./change-notifier.js";
import { ConnectedWorker } from "./connected-worker.js";
import { WorkerMetricsAggregator } from "./routes/worker-metrics.js";
import type { TaskResult } from "./runs/result-validation.js";
import type { RunExecution } from "./runs/run-execution.js";
import type { SchedulerCommand } from "./scheduler/commands.js";
import type { StageCommit, Verification } from "./scheduler/scheduler-state.js";
import { Scheduler } from "./scheduler/scheduler.js";
import {
  type WorkerConnection,
  type WorkerConnectionListener,
  type WorkerTaskMessage,
  CONNECTION_CLOSED_REASON,
  GRACEFUL_STOP_REASON,
} from "./worker-connection.js";

/** How often the scheduler looks for stalled and overdue tasks. */
const SCHEDULER_TICK_MS = 250;
/** In a large cluster, each scheduling pass is delayed by this multiple of the last one's duration, to batch events. */
const DISPATCH_DELAY_FACTOR = 2;
const MAX_DISPATCH_DELAY_MS = 10;
const LARGE_CLUSTER_SIZE = 100;
const FLOAT_POOL_SIZE = 8;

/** The run includes results of a faulty worker, so its whole state is invalid. */
export class TaintedRunError extends Error {}

interface ScheduledExecution {
  execution: RunExecution;
  settle(failure?: Error): void;
}

type CommandOfType<Type> = Extract<SchedulerCommand<TaskResult>, { type: Type }>;

export class Cluster {
  readonly activityLog = new ActivityLog();
  readonly workerTotals = new WorkerMetricsAggregator();
  readonly floatPool = new FloatPool(FLOAT_POOL_SIZE);
  private readonly scheduler = new Scheduler<TaskResult>(
    () => performance.now(),
    (result, other) => areSketchesClose(result.floats, other.floats),
    () => performance.eventLoopUtilization().active,
  );
  private readonly eventQueue = pLimit(1);
  private readonly workers = new Map<number, ConnectedWorker>();
  private readonly runs = new Map<number, ScheduledExecution>();
  private readonly referenceTasks = new WeakMap<Verification, () => Promise<TaskResult>>();
  private readonly demandStopwatch = new Stopwatch();
  private tickTimer?: NodeJS.Timeout;
  private isDispatchScheduled = false;
  private lastDispatchMs = 0;
  private nextWorkerId = 1;
  private nextRunId = 1;

  constructor(
    private readonly log: Logger,
    private readonly changeNotifier: ChangeNotifier,
    private readonly faultyWorkers: FaultyWorkerStore,
    /** Called once `faultyWorkers` includes a new instance. */
    private readonly onFaultyWorker: () => void,
  ) {}

  get workerCount(): number {
    return this.workers.size;
  }

  /** Total FLOPs of the runs that are not yet admitted. */
  set queuedFlops(flops: number) {
    this.scheduler.queuedFlops = flops;
  }

  /** Schedules `run` until it is evaluated or `signal` aborts. Rejects if the run fails. */
  scheduleRun(run: RunExecution, signal: AbortSignal): Promise<void> {
    const runId = this.nextRunId++;
    return new Promise((resolve, reject) => {
      const stop = (): void => this.handleEvent(() => this.removeRun(runId));
      signal.addEventListener("abort", stop);
      const settle = (failure?: Error): void => {
        signal.removeEventListener("abort", stop);
        if (failure) reject(failure);
        else resolve();
      };
      this.handleEvent(() => {
        if (signal.aborted) return settle();
        if (run.unverifiedWorkers.keys().some((instance) => this.faultyWorkers.has(instance)))
          return settle(new TaintedRunError());
        this.runs.set(runId, { execution: run, settle });
        this.scheduler.addRun(runId, run.schedulingSpec, run.position);
        this.updateDemand();
      });
    });
  }

  /** Serializes `action` with events. Required to read a run's state or to use the coordinator's engine. */
  runExclusive<Result>(action: () => Result | Promise<Result>): Promise<Result> {
    return this.eventQueue(action);
  }

  registerWorker(connection: WorkerConnection, hello: HelloMessage): WorkerConnectionListener {
    const { scheduler } = this;
    const id = this.nextWorkerId++;
    const worker = new ConnectedWorker(id, connection, hello, this.demandStopwatch);
    this.handleEvent(() => {
      this.workers.set(id, worker);
      scheduler.addWorker(id, hello.instance ?? randomUUID(), hello.numericClass);
      if (worker.quarantineReason) scheduler.drainWorker(id);
      this.log.info(`Worker ${hello.name} joined, on ${hello.engine}.`, worker.logFields);
    });
    return {
      onProgress: () => scheduler.recordProgress(id),
      onRoundTrip: (ms) => this.handleEvent(() => scheduler.recordRoundTrip(id, ms)),
      onDraining: () => this.handleEvent(() => scheduler.drainWorker(id)),
      onTaskMessage: (message, floats) =>
        this.handleEvent(() => this.handleTaskMessage(worker, message, floats)),
      onClose: (reason) => this.handleEvent(() => this.handleDisconnect(worker, reason)),
      getMaxResultFloats: () => worker.maxResultFloats,
      getLongestStepMs: () => scheduler.getCurrentTask(id)?.longestStepMs ?? 0,
      allocateFloats: (length) => this.floatPool.acquire(length),
    };
  }

  getWorkerStatuses(): WorkerStatus[] {
    return [...this.workers.values()].map((worker) => {
      const task = this.scheduler.getCurrentTask(worker.id);
      const run = task && this.runs.get(task.run)?.execution;
      return worker.getStatus(run && { kind: getTaskKind(task.spec.operation), run: run.spec.id });
    });
  }

  private handleEvent(event: () => void): void {
    this.enqueueEvent(() => {
      event();
      this.scheduleDispatch();
    });
  }

  /** An error here is a bug, and crashes the process. A restart resumes from the checkpoints. */
  private enqueueEvent(action: () => void | Promise<void>): void {
    this.eventQueue(action).catch((error: unknown) =>
      queueMicrotask(() => {
        throw error;
      }),
    );
  }

  /** Coalesces all pending socket events into one scheduling pass. */
  private scheduleDispatch(): void {
    if (this.isDispatchScheduled) return;
    this.isDispatchScheduled = true;
    const dispatch = (): void => this.enqueueEvent(() => this.dispatchCommands());
    const delayMs = Math.min(MAX_DISPATCH_DELAY_MS, DISPATCH_DELAY_FACTOR * this.lastDispatchMs);
    if (this.workers.size < LARGE_CLUSTER_SIZE) setImmediate(dispatch);
    else setTimeout(dispatch, delayMs);
  }

  private async dispatchCommands(): Promise<void> {
    this.isDispatchScheduled = false;
    const startedAt = performance.now();
    const commands = this.scheduler.scheduleTasks();
    this.lastDispatchMs = performance.now() - startedAt;
    for (const command of commands) await this.executeCommand(command);
    this.changeNotifier.scheduleNotification();
  }

  private handleDisconnect(worker: ConnectedWorker, reason: string): void {
    const { id, activityFields } = worker;
    if (this.scheduler.getCurrentTask(id) && reason !== GRACEFUL_STOP_REASON)
      this.activityLog.recordFailure(activityFields, `it left in the middle of a task: ${reason}`);
    this.activityLog.recordDisconnect(activityFields, reason);
    this.workerTotals.updateMetrics(this.getWorkerStatuses());
    this.workers.delete(id);
    this.scheduler.removeWorker(id, reason === CONNECTION_CLOSED_REASON);
    this.log.info(`Worker ${activityFields.name} left: ${reason}.`, worker.logFields);
  }

  private handleTaskMessage(
    worker: ConnectedWorker,
    message: WorkerTaskMessage,
    floats: Float32Array,
  ): void {
    const { scheduler } = this;
    const task = scheduler.findAssignedTask(worker.id, message.task);
    if (!task) return worker.connection.terminate(`it reported unassigned task ${message.task}`);
    worker.stateRefsByTask.get(message.task)?.release();
    worker.stateRefsByTask.delete(message.task);
    const run = this.runs.get(task.run)?.execution;
    switch (message.type) {
      case "started":
        return scheduler.handleTaskStarted(worker.id, message.task);
      case "computed":
        worker.completedTaskCount++;
        worker.busyMs += message.busyMs;
        if (run) {
          run.progress.workerSeconds += message.busyMs / 1000;
          const kind = getTaskKind(task.spec.operation);
          this.activityLog.recordTask(worker.id, kind, run.spec.id, task.assignedMs);
        }
        return scheduler.handleTaskComputed(worker.id, message.task);
      case "failed":
        return this.handleTaskFailure(worker, message.task, run, message.reason);
      case "result": {
        if (isPoolable(floats))
          worker.connection.channel.send({ type: "result-ack", task: message.task });
        const result = { output: message.output, floats, numericClass: message.numericClass };
        const validationError = task.isNeeded ? run?.validateResult(task.spec, result) : undefined;
        if (validationError)
          return this.handleTaskFailure(worker, message.task, run, validationError);
        if (task.isNeeded) run?.recordDecodedPartition(task.spec, result);
        return this.acceptResult(worker, message, result);
      }
    }
  }

  private handleTaskFailure(
    worker: ConnectedWorker,
    task: number,
    run: RunExecution | undefined,
    reason: string,
  ): void {
    this.scheduler.handleTaskFailure(worker.id, task, reason);
    worker.failedTaskCount++;
    this.activityLog.recordFailure(worker.activityFields, reason);
    if (!run) return;
    const fields = { ...worker.logFields, run: run.spec.id };
    this.log.warn(`A task of ${run.spec.title} failed on ${worker.info.name}: ${reason}.`, fields);
  }

  private acceptResult(
    worker: ConnectedWorker,
    { task, output, computeMs }: ResultMessage,
    result: TaskResult,
  ): void {
    worker.processedExampleCount += countExamples(output);
    const end = output.kind === "train" ? output.end : undefined;
    const commit = this.scheduler.handleTaskResult(worker.id, task, { result, computeMs, end });
    if (commit) this.applyCommit(commit);
  }

  private applyCommit(commit: StageCommit<TaskResult>): void {
    const { execution } = this.runs.get(commit.run)!;
    try {
      execution.applyCommit(commit);
      if (execution.isEvaluated) this.removeRun(commit.run);
    } catch (error) {
      this.removeRun(commit.run, new Error(getErrorMessage(error)));
    }
  }

  private async executeCommand(command: SchedulerCommand<TaskResult>): Promise<void> {
    switch (command.type) {
      case "task":
        return this.sendTask(command);
      case "preempt":
        return this.getConnection(command).channel.send({ type: "preempt", task: command.task });
      case "evict": {
        const { run, scope } = command;
        return this.getConnection(command).channel.send({ type: "evict", run, scope });
      }
      case "compute-reference":
        // Not awaited, so that events are handled while the reference gradient is computed.
        return void this.resolveVerification(command.verification);
      case "record-faulty-worker":
        return this.recordFaultyWorker(command.instance);
      case "finish-run":
        return this.applyCommit(command.commit);
      case "quarantine":
        return this.quarantineWorker(command);
      case "taint-run":
        return this.removeRun(command.run, new TaintedRunError());
      case "fail-run":
        return this.removeRun(command.run, new Error(command.reason));
    }
  }

  private async recordFaultyWorker(instance: string): Promise<void> {
    const saving = this.faultyWorkers.add(instance);
    this.onFaultyWorker();
    await saving.catch((error: unknown) =>
      this.log.error(`A faulty worker cannot be recorded on disk: ${getErrorMessage(error)}.`),
    );
  }

  private async resolveVerification(verification: Verification<TaskResult>): Promise<void> {
    const reference = await this.referenceTasks.get(verification)!().then(
      (result) => ({ result }),
      (error: unknown) => ({ error: getErrorMessage(error) }),
    );
    if ("error" in reference) {
      this.log.warn(
        `The reference gradient of ${verification.run.title} failed, so the verification will be repeated: ${reference.error}.`,
      );
    }
    this.handleEvent(() => this.scheduler.handleReferenceResult(verification, reference));
  }

  private getConnection({ worker }: { worker: number }): WorkerConnection {
    return this.workers.get(worker)!.connection;
  }

  private async sendTask(command: CommandOfType<"task">): Promise<void> {
    const { id, spec, verification } = command;
    const worker = this.workers.get(command.worker)!;
    const { execution } = this.runs.get(command.run)!;
    if (command.isRetry) execution.progress.retriedTasks++;
    if (verification && !this.referenceTasks.has(verification))
      this.referenceTasks.set(verification, await execution.createReferenceTask(spec));
    worker.maxResultFloats = Math.max(
      worker.maxResultFloats,
      execution.spec.stateSize,
      SKETCH_LENGTH,
    );
    const { messageFields, stateRef } = await execution.createTaskPayload(spec, command.cacheDelta);
    worker.stateRefsByTask.set(id, stateRef);
    worker.connection.channel.send(
      { type: "task", id, run: command.run, spec, ...messageFields },
      stateRef.floats,
    );
  }

  private quarantineWorker({ worker: id, reason }: CommandOfType<"quarantine">): void {
    const worker = this.workers.get(id)!;
    worker.quarantineReason = reason;
    worker.connection.channel.send({ type: "quarantine", reason });
    this.activityLog.recordFailure(worker.activityFields, `it is quarantined: ${reason}`);
    this.log.error(
      `Worker ${worker.info.name}, on ${worker.info.engine}, is quarantined until it is started again: ${reason}.`,
      worker.logFields,
    );
  }

  private removeRun(runId: number, failure?: Error): void {
    this.scheduler.removeRun(runId);
    this.runs.get(runId)?.settle(failure);
    this.runs.delete(runId);
    this.updateDemand();
  }

  private updateDemand(): void {
    const hasRuns = this.runs.size > 0;
    this.demandStopwatch.setRunning(hasRuns);
    if (hasRuns) this.tickTimer ??= setInterval(() => this.handleTick(), SCHEDULER_TICK_MS);
    else {
      clearInterval(this.tickTimer);
      this.tickTimer = undefined;
    }
  }

  private handleTick(): void {
    if (this.workers.size > 0) this.scheduleDispatch();
  }
}
