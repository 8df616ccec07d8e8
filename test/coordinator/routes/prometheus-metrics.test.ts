import Fastify from "fastify";
import { expect, test } from "vitest";
import { WorkerMetricsAggregator } from "../../../coordinator/routes/worker-metrics.js";
import { registerMetricsRoute } from "../../../coordinator/routes/prometheus-metrics.js";
import { arange } from "../../../common/collections.js";
import {
  startTestCoordinator,
  runSweepToCompletion,
  startTestWorker,
  createSweepEntry,
  createSweep,
} from "../../helpers/local-cluster.js";
import { readConnectionInfoSync, createBearerHeader } from "../../helpers/http-client.js";

const SAMPLE = /^(\w+(?:\{\w+="(?:[^"\\\n]|\\["\\n])*"\})?) (\S+)$/;

/** By name and labels. A line that Prometheus could not read fails the test. */
function parseSamples(text) {
  const lines = text.split("\n").filter((line) => line && !/^# (HELP|TYPE) /.test(line));
  for (const line of lines) expect(line).toMatch(SAMPLE);
  return Object.fromEntries(
    lines.map((line) => [SAMPLE.exec(line)[1], Number(SAMPLE.exec(line)[2])]),
  );
}

test("the health check is open and tells nothing, and metrics need a token", async () => {
  const { origin, adminToken, metricsToken, workerToken } = readConnectionInfoSync(
    await startTestCoordinator(),
  );
  const health = await fetch(`${origin}/healthz`);
  expect([health.status, await health.text()]).toEqual([200, "ok\n"]);
  const scrapes = await Promise.all(
    ["", workerToken, metricsToken, adminToken].map((token) =>
      fetch(`${origin}/metrics`, { headers: createBearerHeader(token) }),
    ),
  );
  expect(scrapes.map(({ status }) => status)).toEqual([401, 401, 200, 200]);
  expect(scrapes[2].headers.get("content-type")).toContain("text/plain; version=0.0.4");
  expect(await scrapes[2].text()).not.toContain(workerToken);
});

test("metrics follow a sweep, and no counter falls when a worker leaves", async () => {
  const coordinator = await startTestCoordinator();
  const { origin, metricsToken } = readConnectionInfoSync(coordinator);
  const scrape = async () =>
    parseSamples(
      await (
        await fetch(`${origin}/metrics`, { headers: createBearerHeader(metricsToken) })
      ).text(),
    );
  const worker = await startTestWorker(coordinator);
  const [run] = await runSweepToCompletion(coordinator, createSweep());
  const [{ engine, tasksDone }] = coordinator.getStatus().workers;
  const lasting = {
    'setnet_runs{state="done"}': 1,
    'setnet_runs{state="failed"}': 0,
    'setnet_sweep_progress_ratio{sweep="test"}': 1,
    'setnet_sweep_steps_total{sweep="test"}': run.steps,
    [`setnet_worker_tasks_total{engine="${engine}"}`]: tasksDone,
  };
  const workers = `setnet_workers{engine="${engine}"}`;
  expect(tasksDone).toBeGreaterThan(0);
  expect(await scrape()).toMatchObject({ ...lasting, [workers]: 1 });
  expect(await scrape()).toMatchObject(lasting);
  await worker.stop();
  await coordinator.waitForStatus((status) => status.workers.length === 0);
  expect(await scrape()).toMatchObject({ ...lasting, [workers]: 0 });
});

test("the totals include a worker that left before any status was read", async () => {
  const coordinator = await startTestCoordinator();
  const worker = await startTestWorker(coordinator);
  await runSweepToCompletion(
    coordinator,
    createSweep({ runs: [createSweepEntry({ set: { maxSteps: 4 } })] }),
  );
  await worker.stop();
  await expect
    .poll(() => coordinator.logLines.join(), { timeout: 30_000 })
    .toContain("tester left");
  const totals = coordinator.getStatus().workerTotals.at(-1);
  expect(totals.connected).toBe(0);
  expect(totals.tasksDone).toBeGreaterThan(0);
  expect(totals.bytesSent).toBeGreaterThan(0);
});

test("the number of series has a bound, and a label stays text", async () => {
  const coordinator = await startTestCoordinator();
  await startTestWorker(coordinator);
  await runSweepToCompletion(coordinator, createSweep());
  const real = coordinator.getStatus();
  const createStatus = (count) => ({
    ...real,
    workerTotals: new WorkerMetricsAggregator().updateMetrics(
      arange(count).map((id) => ({
        ...real.workers[0],
        id,
        engine: `"} 1\nforged\\${id}`,
      })),
    ),
    sweeps: arange(count).map((i) => ({
      ...real.sweeps[0],
      name: `s${i}`,
      state: i ? "done" : "running",
    })),
  });
  const app = Fastify();
  let status = createStatus(100);
  registerMetricsRoute(app, () => status);
  const scrape = async () => parseSamples((await app.inject("/metrics")).body);
  const some = await scrape();
  status = createStatus(1000);
  const many = await scrape();
  expect(Object.keys(many)).toHaveLength(Object.keys(some).length);
  expect(Object.keys(many).length).toBeLessThanOrEqual(305);
  expect(many).toMatchObject({
    'setnet_workers{engine="\\"} 1\\nforged\\\\0"}': 1,
    'setnet_workers{engine="other"}': 991,
    'setnet_sweeps{state="done"}': 999,
    'setnet_sweep_runs{sweep="s0"}': 1,
    'setnet_sweep_runs{sweep="s999"}': 1,
  });
});
