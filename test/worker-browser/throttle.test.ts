import * as fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { ThroughputHistory, sumBucket } from "../../worker-browser/page/throughput-history.js";
import { DutyCycleThrottle } from "../../worker-browser/thread/throttle.js";

afterEach(() => vi.useRealTimers());

test("the throttle keeps its duty cycle for any step durations", async () => {
  vi.useFakeTimers();
  const steps = fc.array(fc.integer({ min: 1, max: 400 }), { minLength: 1, maxLength: 30 });
  const property = fc.asyncProperty(
    steps,
    fc.integer({ min: 1, max: 10 }),
    async (steps, tenths) => {
      const throttle = new DutyCycleThrottle();
      throttle.setDutyCycle(tenths / 10);
      const startedAt = Date.now();
      for (const busyMs of steps)
        await Promise.all([throttle.sleepAfterWork(busyMs), vi.runAllTimersAsync()]);
      const expectedSleepMs = steps.reduce((a, b) => a + b) * (10 / tenths - 1);
      expect(Math.abs(Date.now() - startedAt - expectedSleepMs)).toBeLessThanOrEqual(
        20 + steps.length,
      );
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

test("the sleep after an hour-long step is capped, and a new duty cycle ends it", async () => {
  vi.useFakeTimers();
  const throttle = new DutyCycleThrottle();
  throttle.setDutyCycle(0.1);
  await Promise.all([throttle.sleepAfterWork(3_600_000), vi.advanceTimersByTimeAsync(4000)]);
  const sleeping = throttle.sleepAfterWork(1000);
  throttle.setDutyCycle(1);
  await sleeping;
  expect(vi.getTimerCount()).toBe(0);
});

test("at a constant rate, the buckets hold every example and the throughput equals the rate", async () => {
  const lengths = fc.array(fc.integer({ min: 1, max: 2500 }), { minLength: 1, maxLength: 20 });
  const property = fc.property(lengths, (lengths) => {
    const history = new ThroughputHistory();
    let ms = 100_300;
    for (const length of lengths)
      history.recordTask("train", length, ms / 1000, (ms += length) / 1000);
    const exampleCount = history
      .getBuckets(ms / 1000)
      .reduce((sum, bucket) => sum + sumBucket(bucket), 0);
    expect(exampleCount).toBeCloseTo(ms - 100_300);
    expect(history.examplesPerSecond).toBeCloseTo(1000);
  });
  await fc.assert(property, { seed: 1 });
});
