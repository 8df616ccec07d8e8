/** Runs one connection's tasks in order, times them, and reports each. */
import pLimit from "p-limit";
import type { Channel } from "../protocol/wire/channel.js";
import { FloatPool, isPoolable } from "../protocol/wire/float-pool.js";
import {
  countExamples,
  getTaskKind,
  type TaskMessage,
  type WorkerMessage,
} from "../protocol/wire/messages.js";
import { getErrorMessage } from "../common/errors.js";
import type { WorkerOptions } from "./worker-options.js";
import { executeTask, type TaskContext } from "./execute-task.js";
import { RunCache } from "./run-cache.js";

const PROGRESS_INTERVAL_MS = 1000;

export class TaskRunner {
  /** Capacity 1: the same buffer receives a task's input and then holds its output. */
  readonly floatPool = new FloatPool(1);
  private readonly queue = pLimit(1);
  /** Pooled buffers that are still being uploaded, by task id. */
  private readonly unacknowledgedResults = new Map<number, Float32Array>();
  private readonly cache: RunCache;
  private preemptedTaskId?: number;
  private isStopping = false;

  constructor(
    private readonly channel: Channel<WorkerMessage>,
    private readonly options: WorkerOptions,
  ) {
    this.cache = new RunCache(async (reproducible) =>
      reproducible ? options.createReproducibleEngine() : options.engine,
    );
  }

  /** If `floats` is an allocation error, the task fails when it reaches the head of the queue. */
  enqueueTask(task: TaskMessage, floats: Float32Array | Error): void {
    void this.queue(() => (this.isStopping ? undefined : this.runTask(task, floats)));
  }

  preemptTask(taskId: number): void {
    this.preemptedTaskId = taskId;
  }

  handleResultAck(taskId: number): void {
    const floats = this.unacknowledgedResults.get(taskId);
    if (floats) this.floatPool.release(floats);
    this.unacknowledgedResults.delete(taskId);
  }

  evictRun(run: number, scope: "state" | "run"): void {
    void this.queue(() => {
      this.cache.evictRun(run, scope);
      if (this.cache.isEmpty) this.floatPool.clear();
    });
  }

  /** Ends the current task early, reports it, and frees the engine's memory. */
  stop(): Promise<void> {
    this.isStopping = true;
    return this.queue(() => this.cache.clear());
  }

  private async runTask(task: TaskMessage, inputFloats: Float32Array | Error): Promise<void> {
    const { channel, options } = this;
    const startedAt = performance.now();
    let title = task.definition?.title ?? "a run";
    channel.send({ type: "started", task: task.id });
    try {
      if (inputFloats instanceof Error) throw inputFloats;
      const run = await this.cache.loadRun(task, inputFloats);
      this.floatPool.release(inputFloats);
      title = run.title;
      options.onEvent?.({ type: "task-started", kind: getTaskKind(task.spec.operation), title });
      const loadMs = performance.now() - startedAt;
      const context = this.createTaskContext(task);
      const result = await executeTask(task, run, context, this.floatPool);
      const { output, floats, computeMs = performance.now() - startedAt - loadMs } = result;
      const busyMs = loadMs + context.getBusyMs();
      if (floats && isPoolable(floats)) this.unacknowledgedResults.set(task.id, floats);
      const { numericClass } = run.engine;
      const memoryBytes = options.getMemoryBytes?.();
      channel.send({ type: "computed", task: task.id, busyMs, memoryBytes });
      channel.send(
        { type: "result", task: task.id, output, computeMs, numericClass },
        floats && [floats],
      );
      const examples = countExamples(output);
      options.onEvent?.({ type: "task-done", seconds: busyMs / 1000, examples });
      await context.yieldToEventLoop();
    } catch (error) {
      // A device loss stops the worker one tick after it fails the task, and must not count against the run.
      await options.yieldToEventLoop(0);
      if (this.isStopping) return;
      const reason = getErrorMessage(error);
      channel.send({ type: "failed", task: task.id, reason });
      options.onEvent?.({ type: "task-failed", title, reason });
      this.cache.evictRun(task.run, "run");
    }
  }

  private createTaskContext(task: TaskMessage): TaskContext & { getBusyMs(): number } {
    const startedAt = performance.now();
    let resumedAt = startedAt;
    let reportedAt = startedAt;
    let pausedMs = 0;
    return {
      yieldToEventLoop: async () => {
        // A decode task has no partial result and may take minutes, so it is aborted.
        if (this.isStopping && getTaskKind(task.spec.operation) === "decode")
          throw new Error("stopped");
        const now = performance.now();
        if (now - reportedAt >= PROGRESS_INTERVAL_MS) {
          reportedAt = now;
          this.channel.send({ type: "progress" });
        }
        await this.options.yieldToEventLoop(now - resumedAt);
        resumedAt = performance.now();
        pausedMs += resumedAt - now;
      },
      shouldStop: (budgetMs) =>
        this.isStopping || this.preemptedTaskId === task.id || resumedAt - startedAt >= budgetMs,
      getBusyMs: () => performance.now() - startedAt - pausedMs,
    };
  }
}
