/** Speculative execution: an idle worker duplicates a straggler's task, and the first result wins. */
import type { CostModel } from "./cost-model.js";
import type { AssignedTask, Partition, WorkerState } from "./scheduler-state.js";

/** A task is a straggler after twice its estimated duration plus this grace period. */
const STRAGGLER_GRACE_MS = 1000;
/** Scales the allowed delay of a worker whose speed has not been measured. */
const UNMEASURED_TIMEOUT_FACTOR = 0.15;
const MAX_SPECULATIVE_COPIES = 3;
/** Estimates are noisy, so a speedup counts only beyond this factor and margin. */
export const SIGNIFICANT_SPEEDUP = { factor: 1.5, ms: 20 };

export interface WorkerCandidate<Result> {
  worker: WorkerState<Result>;
  turnaroundMs: number;
}

/** The part of `SchedulingPass` that speculation reads. */
interface SpeculationContext<Result> {
  now: number;
  costModel: CostModel;
  /** Fastest first. */
  idleWorkers: ReadonlySet<WorkerState<Result>>;
  isSlowWorker(worker: WorkerState): boolean;
  getActiveAttempts(partition: Partition<Result>): AssignedTask<Result>[];
  findBestWorker(
    run: AssignedTask<Result>["run"],
    partition: Partition<Result>,
    baseMs?: number,
  ): WorkerCandidate<Result> | undefined;
}

/** The worker that should duplicate `partition`, if any, and the task to cancel in its favor. */
export function planSpeculation<Result>(
  partition: Partition<Result>,
  context: SpeculationContext<Result>,
): { worker?: WorkerState<Result>; taskToCancel?: AssignedTask<Result> } {
  if (partition.activeTasks.size >= MAX_SPECULATIVE_COPIES || partition.crashes.length > 1)
    return {};
  const attempts = context.getActiveAttempts(partition);
  const [task] = attempts;
  if (!task) return {};
  const worker = attempts.length === 1 ? findFasterWorker(task, context) : undefined;
  // Leases end on a time budget, so the slower one would otherwise win with fewer steps.
  if (worker)
    return { worker, taskToCancel: task.spec.operation.kind === "train" ? task : undefined };
  if (!attempts.every((attempt) => isStraggler(attempt, context))) return {};
  return { worker: context.findBestWorker(task.run, partition)?.worker };
}

export function isStraggler(
  task: AssignedTask,
  { now, costModel }: { now: number; costModel: CostModel },
): boolean {
  const dueAt = costModel.estimateCompletionTime(task);
  const timeoutFactor = task.worker.hasSucceeded ? 1 : UNMEASURED_TIMEOUT_FACTOR;
  return now > dueAt + timeoutFactor * (STRAGGLER_GRACE_MS + (dueAt - task.assignedAt));
}

export function isSignificantlyFaster(ms: number, otherMs: number): boolean {
  return SIGNIFICANT_SPEEDUP.factor * ms + SIGNIFICANT_SPEEDUP.ms < otherMs;
}

/** An idle worker that would complete `task` significantly sooner than its current worker. */
function findFasterWorker<Result>(
  task: AssignedTask<Result>,
  context: SpeculationContext<Result>,
): WorkerState<Result> | undefined {
  const { costModel, idleWorkers, now } = context;
  const [fastest] = idleWorkers;
  const baseMs = costModel.estimateComputeMs(task) / task.worker.slowdownFactor;
  const dueAt = costModel.estimateCompletionTime(task);
  let remainingMs = dueAt - now;
  // A lease's steps are never discarded on these two guesses.
  if (task.spec.operation.kind !== "train") {
    // An overdue task is assumed to need its current delay again.
    remainingMs = Math.abs(remainingMs);
    // A slow worker's progress is ignored: without that worker, another would compute the whole task.
    if (context.isSlowWorker(task.worker))
      remainingMs = Math.max(remainingMs, dueAt - task.assignedAt);
  }
  if (!fastest || !isSignificantlyFaster(baseMs * fastest.slowdownFactor, remainingMs))
    return undefined;
  const candidate = context.findBestWorker(task.run, task.partition!, baseMs);
  return candidate && isSignificantlyFaster(candidate.turnaroundMs, remainingMs)
    ? candidate.worker
    : undefined;
}
