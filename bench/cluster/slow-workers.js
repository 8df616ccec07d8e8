/**
 * Measures whether a slow worker delays a sweep. One normal worker trains alone, with a worker at a
 * 10% duty cycle, and with a worker behind an emulated link of 20 Mbit/s and 50 ms.
 *
 * Usage: npm run bench:links -- [--runs 1,4] [--epochs 30]
 */
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { selectEngine } from "#dist/kernels/node/select-engine.js";
import { runWorker } from "#dist/worker-core/worker.js";
import { readBuildHash } from "#dist/worker-node/build-hash.js";
import { openSocket } from "#dist/worker-node/websocket.js";
import { ProcessCluster } from "../faults/process-cluster.js";

const LINK = { bytesPerMs: 20e6 / 8 / 1000, oneWayMs: 25, bufferMs: 200 };

const { values: flags } = parseArgs({
  options: { runs: { type: "string", default: "1,4" }, epochs: { type: "string", default: "30" } },
});

function relayWithThrottling(from, to) {
  let freeAt = 0;
  let arrived = Promise.resolve();
  const sleepUntil = (time) => sleep(Math.max(0, time - performance.now()));
  from.setNoDelay().on("error", () => {});
  from.on("close", () => arrived.then(() => to.destroy()));
  from.on("data", async (bytes) => {
    const sentAt = (freeAt = Math.max(freeAt, performance.now()) + bytes.length / LINK.bytesPerMs);
    arrived = arrived.then(() => sleepUntil(sentAt + LINK.oneWayMs)).then(() => to.write(bytes));
    if (sentAt - performance.now() < LINK.bufferMs) return;
    from.pause();
    await sleepUntil(sentAt - LINK.bufferMs);
    from.resume();
  });
}

/** Each function starts one slow worker on the coordinator's join link. */
const SCENARIOS = {
  alone: undefined,
  async "ten times slower"(cluster, joinLink, signal) {
    const { engine } = await selectEngine("auto", { gpu: "none" });
    let sleepDebtMs = 0;
    async function yieldToEventLoop(busyMs) {
      const startedAt = performance.now();
      await ((sleepDebtMs += 9 * busyMs) > 1 ? sleep(sleepDebtMs) : setImmediate());
      sleepDebtMs -= performance.now() - startedAt;
    }
    const options = { joinLink, name: "slow", buildHash: readBuildHash(), engine, openSocket };
    void runWorker({ ...options, yieldToEventLoop, signal });
  },
  async "20 Mbit/s, 50 ms"(cluster, joinLink, signal) {
    const url = new URL(joinLink);
    const port = Number(url.port);
    const proxy = createServer((downstream) => {
      const upstream = connect(port, url.hostname);
      relayWithThrottling(downstream, upstream);
      relayWithThrottling(upstream, downstream);
    });
    await once(proxy.listen({ host: url.hostname, port: 0, signal }), "listening");
    url.port = proxy.address().port;
    cluster.workers.push(cluster.spawnSetnet("worker", url.href, "--gpu", "none"));
  },
};

async function measureSweep(runCount, scenario) {
  const cluster = new ProcessCluster(`links-${runCount}-${scenario.replace(/\W/g, "")}`);
  const abortController = new AbortController();
  await cluster.startCoordinator();
  // The slow worker joins first, so that it gets the first task.
  const { joinLink } = await cluster.client.getStatus();
  await SCENARIOS[scenario]?.(cluster, joinLink, abortController.signal);

  const slowWorkerCount = SCENARIOS[scenario] ? 1 : 0;
  await cluster.waitForWorkers(slowWorkerCount);
  cluster.startWorker();
  await cluster.waitForWorkers(slowWorkerCount + 1);

  const set = { epochs: Number(flags.epochs) * (runCount === 1 ? 3 : 1) };
  const run = { dataset: "demo", labeled: 100, method: "setnet", set };
  const runs = Array.from({ length: runCount }, (_, seed) => ({ ...run, seed }));
  const startedAt = performance.now();
  await cluster.client.submitSweep({ name: "links", split: "auto", reproducible: false, runs });
  const isDone = ({ sweeps }) => sweeps[0].state === "done";
  const { workers } = await cluster.waitForStatus("the sweep is done", isDone, 100);
  const seconds = (performance.now() - startedAt) / 1000;
  const results = await cluster.client.getResults("links");
  abortController.abort();
  await Promise.all(
    [cluster.coordinator, ...cluster.workers].map((child) => child.signal("SIGKILL")),
  );

  const formatUsage = ({ busySeconds, bytesSent, bytesReceived }) =>
    `${busySeconds.toFixed(1)} s of work, ${[bytesSent, bytesReceived].map((bytes) => (bytes / 1e6 / busySeconds).toFixed(2)).join(" MB up and ")} MB down for each`;
  console.log(
    `${runCount} runs, ${scenario}: ${seconds.toFixed(1)} s. ${workers.reverse().map(formatUsage).join("; ")}.`,
  );
  return results.runs
    .map((run) => run.weightsSha256)
    .sort()
    .join();
}

for (const runCount of flags.runs.split(",").map(Number)) {
  const hashes = new Set();
  for (const scenario of Object.keys(SCENARIOS)) hashes.add(await measureSweep(runCount, scenario));
  if (hashes.size > 1) throw new Error("Expected the same weightsSha256 in all scenarios.");
}
process.exit();
