import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { InFlightLimiter } from "../../../kernels/webgpu/in-flight-limiter.js";

/** Simulates an infinitely fast host and a device, and returns the final queue length. */
async function countQueued(stepTimesMs: number[]) {
  let now = 0;
  const limiter = new InFlightLimiter(() => now);
  const queued: (() => void)[] = [];
  for (const stepMs of stepTimesMs) {
    let hasCapacity = false;
    void limiter
      .addAndWait(new Promise((resolve) => queued.push(resolve)))
      .then(() => (hasCapacity = true));
    for (await setImmediate(); !hasCapacity; await setImmediate()) {
      now += stepMs;
      queued.shift()();
    }
  }
  return queued.length;
}

test("a fast device has eight steps queued, and a slow one no more than two", async () => {
  const [fast, slow] = [1, 1000].map((stepMs) => Array(30).fill(stepMs));
  expect(await countQueued(fast)).toBe(8);
  expect(await countQueued(slow)).toBeLessThanOrEqual(2);
  expect(await countQueued([...fast, ...slow])).toBeLessThanOrEqual(2);
});
