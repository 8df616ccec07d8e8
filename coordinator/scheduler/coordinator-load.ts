/** Event-loop utilization of the coordinator. All state transfers share its single thread. */

/** Approximate event-loop time per float transferred, as measured on a loopback socket. */
export const COORDINATOR_MS_PER_FLOAT = 1e-5;
/** Time constant of the exponential moving average. */
const UTILIZATION_WINDOW_MS = 1000;
const SATURATED_UTILIZATION = 0.9;
/** Queueing delay grows steeply above this. */
const TARGET_UTILIZATION = 0.75;
/** Similar runs request workers simultaneously, before the utilization average reflects it. */
const SATURATED_BACKLOG_MS = 100;
/** If fewer workers saturate the thread, the load has another cause, such as loading runs. */
const MIN_CONCURRENCY = 16;

export class CoordinatorLoad {
  /** From 0 to 1. */
  utilization = 0;
  /** The number of busy workers that it can serve without long queueing delays. */
  maxConcurrency = Infinity;
  /** The number of other runs that one run's transfers can delay. */
  private competingRunCount = 0;
  /** Estimated time to send the tasks already dispatched. */
  private backlogMs = 0;
  private lastSample: { at: number; busyMs: number };

  /** `busyMs` returns the thread's cumulative busy time. */
  constructor(
    private readonly now: () => number,
    private readonly busyMs: () => number,
  ) {
    this.lastSample = { at: now(), busyMs: busyMs() };
  }

  /** If true, late tasks are caused by queueing here rather than by slow workers. */
  get isSaturated(): boolean {
    return (
      this.competingRunCount > 0 &&
      (this.utilization > SATURATED_UTILIZATION || this.backlogMs > SATURATED_BACKLOG_MS)
    );
  }

  /** Total delay imposed on other runs per millisecond of coordinator time. */
  get queueingPenalty(): number {
    const utilization = Math.max(
      this.utilization,
      this.backlogMs / (this.backlogMs + SATURATED_BACKLOG_MS),
    );
    // The marginal waiting time of an M/M/1 queue.
    return Math.min(this.competingRunCount, utilization / (1 - utilization) ** 2);
  }

  /** Total delay that transferring `floatCount` floats imposes on other runs. */
  getQueueingPenaltyMs(floatCount: number): number {
    return floatCount * COORDINATOR_MS_PER_FLOAT * this.queueingPenalty;
  }

  recordTransfer(floatCount: number): void {
    this.backlogMs += floatCount * COORDINATOR_MS_PER_FLOAT;
  }

  updateUtilization(runCount: number, workerCount: number): void {
    // A run that distributes its work occupies two workers itself.
    this.competingRunCount = Math.max(0, Math.min(runCount - 1, workerCount - 2));
    const { lastSample } = this;
    const at = this.now();
    const elapsedMs = at - lastSample.at;
    if (elapsedMs <= 0) return;
    this.lastSample = { at, busyMs: this.busyMs() };
    const utilization = Math.min(1, (this.lastSample.busyMs - lastSample.busyMs) / elapsedMs);
    const decay = Math.exp(-elapsedMs / UTILIZATION_WINDOW_MS);
    this.utilization = decay * this.utilization + (1 - decay) * utilization;
    // The decay bounds the backlog on a machine that is faster than COORDINATOR_MS_PER_FLOAT.
    this.backlogMs = Math.max(0, decay * this.backlogMs - elapsedMs);
    const growth = Math.exp(
      ((TARGET_UTILIZATION - this.utilization) * elapsedMs) / UTILIZATION_WINDOW_MS,
    );
    const concurrency = Math.min(this.maxConcurrency, workerCount) * growth;
    this.maxConcurrency =
      concurrency < workerCount ? Math.max(MIN_CONCURRENCY, concurrency) : Infinity;
  }
}
