/**
 * Trains a sweep without faults, then with seeded faults, and compares the weight hashes. The seed
 * determines the faults and their order, but not the step at which each fires.
 *
 * Usage: npm run bench:faults -- [--faults 100] [--seed 1] [--workers 3] [--freeze 14] [--
 * SWEEP...]
 */
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { readResults } from "#dist/storage/results-file.js";
import { Random } from "#dist/common/random.js";
import { ProcessCluster } from "./process-cluster.js";
import { FAULTS } from "./fault-injection.js";

const SWEEP =
  "--dataset demo --labeled 60 --method supervised,setnet,setnet-plus --set maxSteps=1500 --set hidden=64 --set embedding=64";
const MAX_FAULT_INTERVAL_MS = 500;

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    faults: { type: "string", default: "100" },
    seed: { type: "string", default: "1" },
    workers: { type: "string", default: "3" },
    freeze: { type: "string", default: "14" },
  },
});
const sweep = positionals.length > 0 ? positionals : SWEEP.split(" ");

const readWeightHashes = async (directory) =>
  Object.fromEntries((await readResults(directory)).runs.map((run) => [run.id, run.weightsSha256]));
const isDone = ({ sweeps }) => sweeps.every(({ state }) => state === "done");

const undisturbed = new ProcessCluster("undisturbed");
await undisturbed.runSetnet("train", ...sweep, "--workers", "1", "--split", "never");
const expected = await readWeightHashes(undisturbed.directory);

const cluster = new ProcessCluster("disturbed");
await cluster.startCoordinator();
while (cluster.workers.length < Number(flags.workers)) cluster.startWorker();

/** Waits for a busy worker. Resubmits a finished sweep, alternating the --split mode. */
async function findFaultTarget(random) {
  const getBusyWorkers = ({ workers }) =>
    workers.filter((worker) => worker.task && cluster.findWorkerIndex(worker) >= 0);
  for (;;) {
    const status = await cluster.waitForStatus(
      "a worker has a task",
      (status) => isDone(status) || getBusyWorkers(status).length > 0,
    );
    if (!isDone(status)) return { status, worker: random.choice(getBusyWorkers(status)) };
    const { length } = status.sweeps;
    const split = length % 2 === 0 ? "always" : "auto";
    await cluster.runSetnet("submit", ...sweep, "--name", `pass-${length + 1}`, "--split", split);
  }
}

// Sampled without replacement, so that each block of ten faults has every kind once.
let remainingKinds = [];
for (let count = 1; count <= Number(flags.faults); count++) {
  const random = new Random(flags.seed, count);
  if (remainingKinds.length === 0) remainingKinds = random.toShuffled(Object.keys(FAULTS));
  const kind = remainingKinds.pop();
  let effect;
  while (!effect) {
    await sleep(random.nextFloat() * MAX_FAULT_INTERVAL_MS);
    const context = { cluster, random, freezeSeconds: Number(flags.freeze) };
    effect = await FAULTS[kind]({ ...context, ...(await findFaultTarget(random)) });
  }
  console.log(`${count}. ${kind}: ${effect}`);
}

const { sweeps, runs } = await cluster.waitForStatus("the sweep is done", isDone);
for (const { folder: directory } of sweeps) {
  assert.deepEqual(
    await readWeightHashes(directory),
    expected,
    `Weights differ, seed ${flags.seed}.`,
  );
}
const sumField = (key) => runs.reduce((sum, run) => sum + run[key], 0);
console.log(
  `${flags.faults} faults fired in ${sweeps.length} passes of the sweep: ${sumField("step")} steps, ` +
    `${sumField("aggregatedSteps")} of them aggregated, and ${sumField("retriedTasks")} retried tasks.\n` +
    `All ${runs.length} runs have the hashes of the undisturbed ones:\n` +
    Object.values(expected).join("\n"),
);
process.exit();
