/** Measures the dashboard's first render and scroll frame rate with 300 runs and 100 workers. */
/* global document, requestAnimationFrame, scrollTo, innerHeight */
import { setTimeout } from "node:timers/promises";
import { median, quantile } from "d3-array";
import { startDashboardFixture, createSizeList, VIEWPORT } from "./fixture.js";

const WORKER_COUNT = 100;
const LOAD_COUNT = 5;
const WARM_UP_MS = 10_000;
const SCROLL_MS = 6000;

/** Runs in the page. `drawnAtMs` resolves after the first frame that contains `selector`. */
function measureFirstRender(selector) {
  globalThis.drawnAtMs = new Promise((resolve) => {
    const poll = () =>
      requestAnimationFrame(
        document.querySelector(selector) ? () => resolve(performance.now()) : poll,
      );
    poll();
  });
}

/** Runs in the page. Scrolls down and up, and returns the frame intervals in milliseconds. */
async function measureScrollFrames(durationMs) {
  const waitForFrame = () => new Promise(requestAnimationFrame);
  const times = [await waitForFrame()];
  while (times.at(-1) - times[0] < durationMs) {
    const fraction = Math.sin((Math.PI * (times.at(-1) - times[0])) / durationMs);
    scrollTo(0, fraction * (document.documentElement.scrollHeight - innerHeight));
    times.push(await waitForFrame());
  }
  return times.slice(1).map((time, index) => time - times[index]);
}

const fixture = await startDashboardFixture({
  labeled: createSizeList(15, 20, 10),
  method: "supervised,setnet",
  set: ["hidden=8", "embedding=8", "beam=1", "unlabeled=64", "batch=4", "unlabeledBatch=8"],
});
try {
  // The workers sleep between steps, so that one machine can host all of them.
  fixture.startWorkers({ count: WORKER_COUNT, engine: "wasm", sleepMs: 200 });
  while (fixture.coordinator.getStatus().workers.length < WORKER_COUNT) await setTimeout(200);
  await setTimeout(WARM_UP_MS);

  const renderTimesMs = [];
  let page;
  for (let load = 0; load < LOAD_COUNT; load++) {
    await page?.close();
    page = await fixture.browser.newPage({ viewport: VIEWPORT });
    await page.addInitScript(measureFirstRender, ".run-table tbody tr");
    await page.goto(fixture.coordinator.dashboardLink);
    renderTimesMs.push(await page.evaluate("drawnAtMs"));
  }
  const { runs, workers } = fixture.coordinator.getStatus();
  const running = runs.filter(({ state }) => state === "running").length;
  console.log(`${runs.length} runs, ${running} of them running, and ${workers.length} workers.`);
  console.log(
    `First view, with an empty cache: ${median(renderTimesMs).toFixed(0)} ms (median of ${LOAD_COUNT}; the slowest ${Math.max(...renderTimesMs).toFixed(0)} ms).`,
  );

  for (const [view, control] of [
    ["Sweeps", /^Show the other/],
    ["Workers", "all"],
  ]) {
    await page.getByRole("link", { name: view }).click();
    await page.getByRole("button", { name: control }).click();
    await setTimeout(1000);
    const frames = await page.evaluate(measureScrollFrames, SCROLL_MS);
    const formatQuantile = (probability) => quantile(frames, probability).toFixed(0);
    console.log(
      `${view}, scrolling through all: ${((1000 * frames.length) / SCROLL_MS).toFixed(0)} frames a second; 99% within ${formatQuantile(0.99)} ms, the longest ${formatQuantile(1)} ms.`,
    );
  }
} finally {
  await fixture.close();
}
