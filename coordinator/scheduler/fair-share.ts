/** Fair-share allocation of workers to runs. */
import type { RunSchedulingState } from "./scheduler-state.js";

/** Remaining FLOPs are estimates, so a share within this of a whole worker is rounded to it. */
const SHARE_TOLERANCE = 0.1;

export interface WorkerAllocation<Run = RunSchedulingState> {
  run: Run;
  /** True if delaying this run delays the sweep. */
  isOnCriticalPath: boolean;
  /** The maximum number of workers to split its steps over. */
  workerCount: number;
}

export interface ClusterCapacity {
  workerCount: number;
  /** Total capacity in units of the fastest worker. */
  effectiveWorkerCount: number;
  /** Total FLOPs of the runs that are not yet admitted. */
  queuedFlops: number;
  /** If true, the longest run gets at least two workers, since it may become the sweep's tail. */
  boostLongestRun: boolean;
}

/**
 * A run's fair share of the workers is its fraction of the remaining FLOPs. The longest run may
 * take its share from the others, which get additional workers only if some are spare.
 */
export function allocateWorkers<Run extends RunSchedulingState>(
  longestFirst: Run[],
  { workerCount, effectiveWorkerCount, queuedFlops, boostLongestRun }: ClusterCapacity,
): WorkerAllocation<Run>[] {
  let spareCount = workerCount - longestFirst.length;
  // Runs that await admission cannot use spare workers.
  const totalFlops = longestFirst.reduce(
    (sum, run) => sum + run.remainingFlops,
    spareCount > 0 ? 0 : queuedFlops,
  );
  return longestFirst.map((run, rank) => {
    const share =
      effectiveWorkerCount *
      (totalFlops > 0 ? run.remainingFlops / totalFlops : 1 / longestFirst.length);
    const fairShare = Math.ceil(share - SHARE_TOLERANCE);
    const requested =
      rank === 0
        ? Math.max(fairShare, boostLongestRun ? 2 : 1)
        : Math.min(fairShare, 1 + spareCount);
    const granted = Math.max(
      1,
      Math.min(workerCount, Math.max(requested, run.activeSplit?.workers ?? 1)),
    );
    spareCount -= granted - 1;
    const isOnCriticalPath = share >= 1 - SHARE_TOLERANCE || run.activeSplit !== undefined;
    return { run, isOnCriticalPath, workerCount: granted };
  });
}
