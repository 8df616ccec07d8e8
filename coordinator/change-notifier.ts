import { clamp } from "../common/math.js";

const DEBOUNCE_MS = { min: 100, max: 5000 };
/** Listeners read every run's status, so the debounce interval grows with their run time. */
const DEBOUNCE_TO_FLUSH_RATIO = 150;

/** Debounced change notifications. */
export class ChangeNotifier {
  private readonly listeners = new Set<() => void>();
  private timer?: NodeJS.Timeout;
  private debounceMs = DEBOUNCE_MS.min;

  addListener(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  waitForChange(): Promise<void> {
    return new Promise((resolve) => {
      const removeListener = this.addListener(() => {
        removeListener();
        resolve();
      });
    });
  }

  scheduleNotification(): void {
    if (this.listeners.size > 0)
      this.timer ??= setTimeout(() => this.notifyListeners(), this.debounceMs);
  }

  notifyListeners(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    const startedAt = performance.now();
    for (const listener of [...this.listeners]) listener();
    const targetMs = DEBOUNCE_TO_FLUSH_RATIO * (performance.now() - startedAt);
    this.debounceMs = clamp(
      targetMs,
      DEBOUNCE_MS.min,
      Math.min(DEBOUNCE_MS.max, 2 * this.debounceMs),
    );
  }
}
