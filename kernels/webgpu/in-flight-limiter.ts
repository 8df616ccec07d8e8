/**
 * Bounds the number of steps queued on the device. A fast device needs several to hide the latency
 * of completion events. A slow one needs few, or the next read blocks the worker's progress
 * messages. So the limit adapts to the number of steps completed in the last `RATE_WINDOW_MS`.
 */
const MAX_IN_FLIGHT_STEPS = 8;
const RATE_WINDOW_MS = 250;

export class InFlightLimiter {
  /** Oldest first. */
  private readonly inFlight: Promise<void>[] = [];
  private finishedAt: number[] = [];

  constructor(private readonly now = (): number => performance.now()) {}

  /** Resolves when another step may be queued. Rejects if an earlier step failed. */
  async addAndWait(step: Promise<void>): Promise<void> {
    this.inFlight.push(step);
    step.then(
      () => (this.finishedAt = [...this.finishedAt, this.now()].slice(1 - MAX_IN_FLIGHT_STEPS)),
      // The error surfaces in the `await` below, or in a read.
      () => {},
    );
    const recentSteps = this.finishedAt.filter((time) => this.now() - time < RATE_WINDOW_MS);
    await Promise.all(this.inFlight.splice(0, this.inFlight.length - 1 - recentSteps.length));
  }
}
