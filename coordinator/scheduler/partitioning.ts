/** Selects a run's next operation and divides it into partitions. */
import { sortBy } from "../../common/collections.js";
import { type Range, getRangeLength } from "../../common/range.js";
import type { TaskOperation } from "../../protocol/wire/messages.js";
import { partitionShards } from "../../training/gradient-reduction-tree.js";
import type { Epoch } from "../../training/run-plan.js";
import { isBarrierEpoch } from "./barriers.js";
import { type CostModel, DEFAULT_LEASE_MS } from "./cost-model.js";
import type { WorkerAllocation } from "./fair-share.js";
import type { RunSchedulingState, TaskCost, WorkerState } from "./scheduler-state.js";
import { estimateTaskCost } from "./task-cost.js";

/** Batch costs vary, so critical-path runs use finer partitions for load balancing. */
const CRITICAL_PATH_PARTITIONS_PER_WORKER = 6;

interface Partitioning {
  operation: TaskOperation;
  /** Largest first, since the fastest workers are assigned first. */
  ranges: Range[];
}

/** `workerGroup` holds the workers allocated to the run, fastest first, out of `eligibleWorkerCount`. */
export function partitionTraining(
  allocation: WorkerAllocation,
  workerGroup: WorkerState[],
  eligibleWorkerCount: number,
  costModel: CostModel,
): Partitioning {
  const { plan, step, split } = allocation.run;
  const getPartitionCount = (epoch: Epoch): number =>
    split === "auto" ? costModel.getOptimalPartitionCount(allocation.run, epoch, workerGroup) : 1;
  const epoch = plan.getEpoch(step);
  const partitionCount = split === "always" ? eligibleWorkerCount : getPartitionCount(epoch);
  if (split === "always" || partitionCount > 1) {
    const subtrees = partitionShards(epoch.shardsPerStep, partitionCount);
    return {
      operation: { kind: "gradient" },
      ranges: sortBy(subtrees, (range) => -getRangeLength(range)),
    };
  }
  const nextBarrier = plan.epochs.find(
    (later) => later.steps.start > step && (isBarrierEpoch(later) || getPartitionCount(later) > 1),
  );
  return {
    operation: { kind: "train", budgetMs: DEFAULT_LEASE_MS },
    ranges: [{ start: step, end: nextBarrier?.steps.start ?? plan.totalSteps }],
  };
}

/** The whole of the next pending decode operation. */
export function getPendingDecodeTask(run: RunSchedulingState): {
  operation: TaskOperation;
  range: Range;
  taskCost: TaskCost;
} {
  const [operation] = run.pendingDecodeOperations;
  const batchCount =
    operation.kind === "parse"
      ? run.getParseBatchCount(operation.role)
      : run.plan.labelBatchSizes.length;
  const range = { start: 0, end: batchCount };
  return {
    operation,
    range,
    taskCost: estimateTaskCost(run.plan, { operation, step: run.step, range }),
  };
}

/** For up to `parallelism` workers. Partitions hold whole batches, since a row's rounding depends on its batch. */
export function partitionDecoding(
  { run, isOnCriticalPath, workerCount }: WorkerAllocation,
  parallelism: number,
  costModel: CostModel,
): Partitioning {
  const { operation, range, taskCost } = getPendingDecodeTask(run);
  const batchCount = getRangeLength(range);
  const targetCount = Math.max(
    Math.min(workerCount, parallelism) *
      (isOnCriticalPath && parallelism > 1 ? CRITICAL_PATH_PARTITIONS_PER_WORKER : 1),
    Math.ceil(costModel.flopsToMs(run, taskCost.key, taskCost.flops) / DEFAULT_LEASE_MS),
  );
  const ranges = subtractRanges(range, run.getDecodedRanges?.(operation) ?? []).flatMap((gap) => {
    const length = getRangeLength(gap);
    const count = Math.min(length, Math.ceil((targetCount * length) / batchCount)) || 1;
    const getBoundary = (index: number): number => gap.start + Math.floor((index * length) / count);
    return Array.from({ length: count }, (_, index) => ({
      start: getBoundary(index),
      end: getBoundary(index + 1),
    }));
  });
  // Later batches hold longer utterances.
  return { operation, ranges: ranges.reverse() };
}

/** True if the pending operation was completely decoded before a restart. */
export function isDecoded(run: RunSchedulingState): boolean {
  const { operation, range } = getPendingDecodeTask(run);
  return subtractRanges(range, run.getDecodedRanges?.(operation) ?? []).length === 0;
}

function subtractRanges(fullRange: Range, completed: Range[]): Range[] {
  if (completed.length === 0) return [fullRange];
  const starts = [fullRange.start, ...completed.map(({ end }) => end)];
  return starts
    .map((start, index) => ({ start, end: completed[index]?.start ?? fullRange.end }))
    .filter((gap) => getRangeLength(gap) > 0);
}
