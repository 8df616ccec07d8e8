/** Limits the fraction of time spent computing by sleeping between steps. */

/** Timers are too coarse for shorter sleeps, so sleep time accumulates up to this. */
const MIN_SLEEP_MS = 20;
/** Well below the timeout after which the coordinator reassigns a task. */
const MAX_SLEEP_MS = 4000;

export class DutyCycleThrottle {
  private dutyCycle = 1;
  private pendingSleepMs = 0;
  private wake?: () => void;

  setDutyCycle(dutyCycle: number): void {
    this.dutyCycle = dutyCycle;
    this.cancelSleep();
  }

  /** Ends the current sleep and discards the accumulated sleep time. */
  cancelSleep(): void {
    this.pendingSleepMs = 0;
    this.wake?.();
  }

  /** Resolves immediately while the accumulated sleep time is below MIN_SLEEP_MS. */
  async sleepAfterWork(busyMs: number): Promise<void> {
    const sleepMs = busyMs * (1 / this.dutyCycle - 1);
    this.pendingSleepMs = Math.min(MAX_SLEEP_MS, this.pendingSleepMs + sleepMs);
    if (this.pendingSleepMs < MIN_SLEEP_MS) return;
    let timer: ReturnType<typeof setTimeout> | undefined;
    await new Promise<void>((resolve) => {
      this.wake = resolve;
      timer = setTimeout(resolve, this.pendingSleepMs);
    });
    clearTimeout(timer);
    this.pendingSleepMs = 0;
  }
}
