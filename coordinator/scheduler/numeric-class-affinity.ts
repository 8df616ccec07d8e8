/**
 * Keeps each run within one numeric class, so that the schedule does not change its weights. A run
 * moves only if its class has no workers left, or another class would clearly finish it sooner.
 */
import { sum } from "../../common/math.js";
import { RECONNECT_GRACE_MS } from "./failure-attribution.js";
import type { CostModel } from "./cost-model.js";
import type { RunSchedulingState, WorkerState } from "./scheduler-state.js";

/** Mixing classes breaks reproducibility, so a migration must gain this factor and margin. */
const MIN_MIGRATION_GAIN = { factor: 1.5, ms: 10_000 };

interface NumericClassLoad {
  /** Relative speeds of its usable workers, fastest first. A slowdownFactor of 1 has speed 1. */
  speeds: number[];
  capacity: number;
  /** Total of the runs bound to this class. */
  remainingFlops: number;
}

interface AvailableWorkers {
  responsiveWorkers: Iterable<WorkerState>;
  /** Each list is sorted fastest first. */
  usableByClass: Map<string, WorkerState[]>;
  getSlowdown(worker: WorkerState): number;
}

export class NumericClassAffinity {
  /** By numeric class, the last time that it had a responsive worker. */
  private readonly lastSeenAt = new Map<string, number>();
  private readonly startedAt: number;

  constructor(
    private readonly now: () => number,
    private readonly costModel: CostModel,
  ) {
    this.startedAt = now();
  }

  /** Migrates runs whose class has no workers or is significantly slower than another. */
  rebindRuns(
    longestFirst: RunSchedulingState[],
    queuedFlops: number,
    available: AvailableWorkers,
  ): void {
    const now = this.now();
    for (const { numericClass } of available.responsiveWorkers)
      this.lastSeenAt.set(numericClass, now);
    if (this.lastSeenAt.size === 1 && longestFirst.every((run) => this.hasSeenNumericClass(run)))
      return;
    const loads = computeClassLoads(longestFirst, available);
    const totalFlops = queuedFlops + sum(longestFirst.map((run) => run.remainingFlops));
    const sweepFlops = totalFlops / sum([...loads.values()].map((load) => load.capacity));
    for (const run of longestFirst) {
      const current = getRequiredNumericClass(run);
      if (current === undefined) continue;
      const currentLoad = loads.get(current);
      const hasClassLeft =
        now > (this.lastSeenAt.get(current) ?? this.startedAt) + RECONNECT_GRACE_MS;
      if (currentLoad ? loads.size === 1 : !hasClassLeft) continue;
      // Finishing a run before the rest of the sweep gains nothing.
      const estimateMs = (load: NumericClassLoad): number =>
        this.costModel.flopsToMs(
          run,
          "",
          Math.max(sweepFlops, estimateBacklogFlops(run, load, load === currentLoad)),
        );
      let limitMs = currentLoad
        ? (estimateMs(currentLoad) - MIN_MIGRATION_GAIN.ms) / MIN_MIGRATION_GAIN.factor
        : Infinity;
      for (const [numericClass, load] of loads) {
        const ms = estimateMs(load);
        if (ms < limitMs) [run.numericClass, limitMs] = [numericClass, ms];
      }
      const selectedLoad = loads.get(run.numericClass ?? current);
      if (currentLoad) currentLoad.remainingFlops -= run.remainingFlops;
      if (selectedLoad) selectedLoad.remainingFlops += run.remainingFlops;
    }
  }

  private hasSeenNumericClass({ numericClass }: RunSchedulingState): boolean {
    return numericClass === undefined || this.lastSeenAt.has(numericClass);
  }
}

/** Before the first result binds a run, the class of its active tasks applies. Undefined allows any class. */
export function getRequiredNumericClass(run: RunSchedulingState): string | undefined {
  if (run.reproducible || run.numericClass !== undefined) return run.numericClass;
  for (const { activeTasks } of run.stage?.partitions ?? [])
    for (const { worker } of activeTasks) return worker.numericClass;
  return undefined;
}

/**
 * The coordinator applies the optimizer in a split step. Only the CPU engines round identically, so
 * on other engines a split step differs from an unsplit one.
 */
export function sharesCoordinatorOptimizer(numericClass: string): boolean {
  return /^(wasm|blas) /.test(numericClass);
}

function computeClassLoads(
  runs: RunSchedulingState[],
  available: AvailableWorkers,
): Map<string, NumericClassLoad> {
  const loads = new Map<string, NumericClassLoad>();
  for (const [numericClass, workers] of available.usableByClass) {
    const speeds = workers.map((worker) => 1 / available.getSlowdown(worker));
    loads.set(numericClass, { speeds, capacity: sum(speeds), remainingFlops: 0 });
  }
  for (const run of runs) {
    const numericClass = getRequiredNumericClass(run);
    const load = numericClass === undefined ? undefined : loads.get(numericClass);
    if (load) load.remainingFlops += run.remainingFlops;
  }
  return loads;
}

/** Time for the class to finish `run` and its other runs, expressed as FLOPs at a slowdownFactor of 1. */
function estimateBacklogFlops(
  run: RunSchedulingState,
  load: NumericClassLoad,
  isBound: boolean,
): number {
  const { plan, step, split, remainingFlops } = run;
  const canSplit = split !== "never" && step < plan.totalSteps;
  const workerCount = canSplit ? plan.getEpoch(step).shardsPerStep : 1;
  const backlog = load.remainingFlops + (isBound ? 0 : remainingFlops);
  return Math.max(remainingFlops / sum(load.speeds.slice(0, workerCount)), backlog / load.capacity);
}
