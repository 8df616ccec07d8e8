import { sum } from "../../common/math.js";
import { Stopwatch } from "../../common/stopwatch.js";

/** The time during which a directory had unfinished runs, by sweep name. */
export class WallTimeTracker {
  private readonly stopwatches: Map<string, Stopwatch>;
  private readonly secondsAtStart: number;

  constructor(pastSeconds: Record<string, number>) {
    this.stopwatches = new Map(
      Object.entries(pastSeconds).map(([sweep, seconds]) => [sweep, new Stopwatch(seconds)]),
    );
    this.secondsAtStart = this.totalSeconds;
  }

  get secondsBySweep(): Record<string, number> {
    return Object.fromEntries(
      [...this.stopwatches].map(([sweep, { elapsedSeconds }]) => [sweep, elapsedSeconds]),
    );
  }

  get totalSeconds(): number {
    return sum(Object.values(this.secondsBySweep));
  }

  get secondsSinceStart(): number {
    return this.totalSeconds - this.secondsAtStart;
  }

  /** Without `sweep`, stops all stopwatches. */
  setActiveSweep(sweep?: string): void {
    if (sweep && !this.stopwatches.has(sweep)) this.stopwatches.set(sweep, new Stopwatch());
    for (const [name, stopwatch] of this.stopwatches) stopwatch.setRunning(name === sweep);
  }
}
