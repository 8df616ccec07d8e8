/** Accumulates elapsed time across starts and stops. */
export class Stopwatch {
  private startedAt?: number;

  constructor(private accumulatedSeconds = 0) {}

  get isRunning(): boolean {
    return this.startedAt !== undefined;
  }

  get elapsedSeconds(): number {
    const intervalMs = this.startedAt === undefined ? 0 : performance.now() - this.startedAt;
    return this.accumulatedSeconds + intervalMs / 1000;
  }

  setRunning(isRunning: boolean): void {
    this.accumulatedSeconds = this.elapsedSeconds;
    this.startedAt = isRunning ? performance.now() : undefined;
  }
}
