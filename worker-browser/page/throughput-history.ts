/** Examples processed in each second of the last minute. */
import type { TaskKind } from "../../protocol/api/status.js";

const HISTORY_SECONDS = 60;
/** Spans several tasks, because examples are counted only when a task ends. */
const THROUGHPUT_WINDOW_SECONDS = 10;

export type ThroughputBucket = Record<TaskKind, number>;

export class ThroughputHistory {
  private readonly buckets = new Map<number, ThroughputBucket>();
  private busySince = 0;
  private lastEnd = -Infinity;

  /** Distributes `examples` evenly over `start` to `end`, which are in seconds. */
  recordTask(kind: TaskKind, examples: number, start: number, end: number): void {
    const oldest = Math.floor(end) - HISTORY_SECONDS;
    for (let second = Math.max(oldest, Math.floor(start)); second <= end; second++) {
      const overlap = Math.min(end, second + 1) - Math.max(start, second);
      const counts = this.getBucket(second);
      counts[kind] += end > start ? (examples * overlap) / (end - start) : examples;
      this.buckets.set(second, counts);
    }
    for (const second of this.buckets.keys()) if (second < oldest) this.buckets.delete(second);
    if (start - this.lastEnd > THROUGHPUT_WINDOW_SECONDS) this.busySince = start;
    this.lastEnd = end;
  }

  /** Returns one bucket per second up to `now`, oldest first. */
  getBuckets(now: number): ThroughputBucket[] {
    const first = Math.floor(now) - HISTORY_SECONDS + 1;
    return Array.from({ length: HISTORY_SECONDS }, (_, index) => this.getBucket(first + index));
  }

  /** Throughput up to the end of the last task, including sleep and idle time. */
  get examplesPerSecond(): number {
    const from = Math.max(this.busySince, Math.floor(this.lastEnd) - THROUGHPUT_WINDOW_SECONDS);
    if (this.lastEnd <= from) return 0;
    const recent = [...this.buckets].filter(([second]) => second >= Math.floor(from));
    return recent.reduce((sum, [, counts]) => sum + sumBucket(counts), 0) / (this.lastEnd - from);
  }

  private getBucket(second: number): ThroughputBucket {
    return this.buckets.get(second) ?? { train: 0, gradient: 0, decode: 0 };
  }
}

export function sumBucket({ train, gradient, decode }: ThroughputBucket): number {
  return train + gradient + decode;
}
