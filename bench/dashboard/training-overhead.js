/**
 * Measures the worst-case training slowdown from an open dashboard: the browser renders in software
 * on the cores that the workers saturate. All steps cost the same, so throughput is steps per
 * second.
 */
import { availableParallelism } from "node:os";
import { setTimeout } from "node:timers/promises";
import { mean } from "#dist/common/math.js";
import { computeStandardDeviation } from "#dist/common/statistics.js";
import { startDashboardFixture, createSizeList, VIEWPORT } from "./fixture.js";

const PAIR_COUNT = Number(process.argv[2] ?? 12);
const WINDOW_MS = 4000;
const SETTLE_MS = 700;

const fixture = await startDashboardFixture({
  labeled: createSizeList(30, 200, 1),
  method: "supervised",
  set: ["epochs=300"],
});
try {
  const cores = availableParallelism();
  for (let core = 0; core < cores; core++) fixture.startWorkers({ count: 1, engine: "auto" });
  const devtools = await fixture.browser.newBrowserCDPSession();
  const page = await fixture.browser.newPage({ viewport: VIEWPORT });
  let updates = 0;
  page.on("websocket", (socket) => socket.on("framereceived", () => updates++));
  await page.goto(fixture.coordinator.dashboardLink);
  await setTimeout(6000);

  async function readCounters() {
    const { processInfo } = await devtools.send("SystemInfo.getProcessInfo");
    const { user, system } = process.cpuUsage();
    return {
      steps: await fixture.countSteps(),
      updates,
      seconds: performance.now() / 1000,
      browser: processInfo.reduce((sum, { cpuTime }) => sum + cpuTime, 0),
      coordinator: (user + system) / 1e6,
    };
  }

  /** Returns each counter's rate per second. A hidden page disconnects from the live feed. */
  async function measureRates(isOpen) {
    await page.evaluate(`
      Object.defineProperty(document, "hidden", { value: ${!isOpen}, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"));`);
    await setTimeout(SETTLE_MS);
    const before = await readCounters();
    await setTimeout(WINDOW_MS);
    const after = await readCounters();
    return (name) => (after[name] - before[name]) / (after.seconds - before.seconds);
  }

  const pairs = [];
  for (let pair = 0; pair < PAIR_COUNT; pair++) {
    const views = ["sweeps", "workers", `runs/${fixture.coordinator.getStatus().runs[0].id}`];
    await page.evaluate(`location.hash = "#/${views[pair % 3]}"`);
    const order = pair % 2 ? [true, false] : [false, true];
    const rates = [await measureRates(order[0]), await measureRates(order[1])];
    pairs.push({ open: rates[order.indexOf(true)], closed: rates[order.indexOf(false)] });
  }

  const printPercentage = (name, getFraction) => {
    const percents = pairs.map((pair) => 100 * getFraction(pair));
    const error = computeStandardDeviation(percents) / Math.sqrt(PAIR_COUNT);
    console.log(`${name}: ${mean(percents).toFixed(2)}% (standard error ${error.toFixed(2)}).`);
  };
  const stepRate = mean(pairs.map(({ closed }) => closed("steps")));
  console.log(
    `${cores} workers, ${stepRate.toFixed(0)} steps a second, ${PAIR_COUNT} pairs of windows.`,
  );
  const formatUpdateRate = (side) => mean(pairs.map((pair) => pair[side]("updates"))).toFixed(2);
  console.log(
    `Updates a second: ${formatUpdateRate("open")} open, ${formatUpdateRate("closed")} closed.`,
  );
  printPercentage("Steps lost", ({ open, closed }) => 1 - open("steps") / closed("steps"));
  for (const part of ["browser", "coordinator"]) {
    printPercentage(
      `More of one core for the ${part}`,
      ({ open, closed }) => open(part) - closed(part),
    );
  }
} finally {
  await fixture.close();
}
