/** Assigns, preempts and cancels tasks, and emits the corresponding commands. */
import { sumRangeLengths } from "../../common/range.js";
import type { SchedulerCommand } from "./commands.js";
import type { CoordinatorLoad } from "./coordinator-load.js";
import type { AssignedTask, WorkerState } from "./scheduler-state.js";

type TaskAssignment<Result> = Pick<
  AssignedTask<Result>,
  "run" | "spec" | "taskCost" | "stage" | "partition" | "verification"
>;

export class TaskDispatcher<Result> {
  private nextTaskId = 1;

  constructor(
    private readonly now: () => number,
    private readonly commands: SchedulerCommand<Result>[],
    private readonly load: CoordinatorLoad,
  ) {}

  dispatchTask(
    worker: WorkerState<Result>,
    assignment: TaskAssignment<Result>,
  ): AssignedTask<Result> {
    const { run, spec, taskCost, stage, partition, verification } = assignment;
    const cacheDelta = worker.cacheMirror.recordAssignment(run.id, run.plan, spec);
    const task: AssignedTask<Result> = {
      run,
      spec,
      taskCost,
      stage,
      partition,
      verification,
      id: this.nextTaskId++,
      worker,
      inputFloatCount: sumRangeLengths(cacheDelta.ranges),
      hadExclusiveLink: worker.tasks.size === 0,
      assignedAt: this.now(),
      isPreempted: false,
    };
    this.load.recordTransfer(task.inputFloatCount);
    if (worker.queue.length === 0) worker.lastProgressAt = task.assignedAt;
    worker.tasks.set(task.id, task);
    worker.queue.push(task);
    for (const eviction of worker.cacheMirror.evictExcessEntries()) {
      this.commands.push({ type: "evict", worker: worker.id, ...eviction });
    }
    const isRetry = (partition?.attemptCount ?? 0) > 0;
    this.commands.push({
      type: "task",
      worker: worker.id,
      id: task.id,
      run: run.id,
      spec,
      cacheDelta,
      isRetry,
      verification,
    });
    return task;
  }

  preemptTask(task: AssignedTask<Result>): void {
    if (task.isPreempted || task.spec.operation.kind !== "train") return;
    task.isPreempted = true;
    this.commands.push({ type: "preempt", worker: task.worker.id, task: task.id });
  }

  /** The worker still returns a result, which is ignored. */
  cancelTask(task: AssignedTask<Result>): void {
    task.partition?.activeTasks.delete(task);
    task.partition = task.stage = undefined;
    this.preemptTask(task);
  }

  removeTask(task: AssignedTask<Result>): void {
    task.partition?.activeTasks.delete(task);
    task.worker.tasks.delete(task.id);
    dequeueTask(task);
  }
}

export function dequeueTask(task: AssignedTask): void {
  task.worker.queue = task.worker.queue.filter((other) => other !== task);
}
