const RATE_WINDOW_MS = 60_000;
const SAMPLE_INTERVAL_MS = 2000;

/** Estimates the remaining time from the throughput of about the last minute. It samples on each call. */
export class EtaEstimator {
  private readonly samples: { atMs: number; completedFlops: number }[];

  constructor(
    completedFlops: number,
    private readonly now = () => performance.now(),
  ) {
    this.samples = [{ atMs: now(), completedFlops }];
  }

  /** Returns undefined while the throughput is zero. */
  estimateRemainingSeconds(remainingFlops: number, completedFlops: number): number | undefined {
    const { samples } = this;
    const atMs = this.now();
    if (atMs - samples.at(-1)!.atMs >= SAMPLE_INTERVAL_MS) samples.push({ atMs, completedFlops });
    while (samples.length > 1 && atMs - samples[1].atMs >= RATE_WINDOW_MS) samples.shift();
    const [first] = samples;
    if (completedFlops <= first.completedFlops) return undefined;
    return Math.ceil(
      (remainingFlops * (atMs - first.atMs)) / (completedFlops - first.completedFlops) / 1000,
    );
  }
}
