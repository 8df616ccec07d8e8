/**
 * Trains and decodes the full-size Transformer on one worker and on two. With two workers, the
 * coordinator is restarted before the last step and resumes from its checkpoint.
 *
 * Usage: npm run bench:large -- [--workers 1,2] [--steps 5] [--set KEY=VALUE]...
 */
import assert from "node:assert/strict";
import { parseArgs } from "node:util";
import { startCoordinator } from "#dist/coordinator/coordinator.js";
import { PRESETS } from "#dist/experiments/sweep-file/presets.js";
import { loadDataset } from "#dist/datasets/benchmarks/load-dataset.js";
import { readBuildHash } from "#dist/worker-node/build-hash.js";
import { configureHeapGrowth } from "#dist/worker-node/heap-tuning.js";
import { ProcessCluster } from "../faults/process-cluster.js";
import { readPeakMegabytes } from "./process-stats.js";

/** The first step faults in the memory pages, and the second follows a verification. */
const WARM_UP_STEPS = 2;
/** Kept small, because an untrained model decodes every form to the maximum length. */
const TEST_PAIR_COUNT = 8;

const { values: flags } = parseArgs({
  options: {
    workers: { type: "string", default: "1,2" },
    steps: { type: "string", default: "5" },
    set: { type: "string", multiple: true, default: [] },
  },
});
const steps = Number(flags.steps);
const set = Object.fromEntries([
  ...Object.entries(PRESETS.get("mspars").set).map(([name, [value]]) => [name, value]),
  ...flags.set.map((setting) => setting.split("=")).map(([name, value]) => [name, Number(value)]),
  ["steps", steps],
]);
const run = { dataset: "mspars", labeled: "all", method: "supervised", seed: 1, set };
const sweep = { name: "large", split: "auto", reproducible: false, runs: [run] };
const fullDataset = await loadDataset("mspars", { dataDir: process.env.SETNET_DATA_DIR });
const dataset = {
  ...fullDataset,
  dev: undefined,
  test: fullDataset.test.slice(0, TEST_PAIR_COUNT),
};
configureHeapGrowth();

const log = (line) => console.error(`  ${process.uptime().toFixed(1)} s: ${line}`);

async function startCluster(cluster, workers) {
  cluster.client = await startCoordinator({
    directory: cluster.directory,
    buildHash: readBuildHash(),
    loadDataset: async () => dataset,
    log: { info: log, warn: log, error: log },
  });
  while (cluster.workers.length < workers) cluster.startWorker();
  await cluster.waitForWorkers(workers);
  await cluster.client.submitSweep(sweep, { isMainSweep: true });
}

async function measureTraining(workers) {
  const cluster = new ProcessCluster(`large-${workers}`);
  await startCluster(cluster, workers);
  const commits = [];
  for (let step = 1; step < steps; step++) {
    const isCommitted = ({ runs }) => runs[0].step >= step;
    const status = await cluster.waitForStatus(`step ${step} is committed`, isCommitted, 10);
    const busy = status.workers.map((worker) => worker.busySeconds);
    commits.push({ seconds: performance.now() / 1000, busy });
    log(`step ${step}, workers busy for ${busy.map((seconds) => seconds.toFixed(1))} s`);
  }
  if (workers > 1) {
    await cluster.client.close();
    await startCluster(cluster, workers);
    assert.ok((await cluster.getLoadedRuns())[0].step >= steps - 1, "Committed steps were lost.");
  }
  assert.equal((await cluster.client.waitForSweep(sweep.name)).state, "done");
  const [result] = cluster.client.getResults(sweep.name).runs;
  const peaks = cluster.workers.map(({ pid }) => readPeakMegabytes(pid));
  await Promise.all(cluster.workers.map((worker) => worker.signal("SIGTERM")));
  await cluster.client.close();

  const [first, last] = [commits[WARM_UP_STEPS - 1], commits.at(-1)];
  const perStep = (seconds) => seconds / (steps - 1 - WARM_UP_STEPS);
  const seconds = perStep(last.seconds - first.seconds);
  const busy = last.busy.map((total, index) => perStep(total - first.busy[index]).toFixed(2));
  console.log(`${workers} workers: ${seconds.toFixed(2)} s a step, of which computing ${busy.join(" and ")} s.
  ${result.aggregatedSteps} of ${steps} steps split, ${result.retriedTasks} tasks retried, weights ${result.weightsSha256}.
  Peak memory: workers ${peaks.join(" and ")} MB, coordinator ${readPeakMegabytes(process.pid)} MB.`);
  return { seconds, hash: result.weightsSha256 };
}

const results = [];
for (const workers of flags.workers.split(","))
  results.push(await measureTraining(Number(workers)));
const [base, ...others] = results;
for (const { seconds, hash } of others) {
  assert.equal(hash, base.hash);
  console.log(`The same weights, ${(base.seconds / seconds).toFixed(2)} times as fast.`);
}
process.exit();
