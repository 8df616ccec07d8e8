/**
 * Measures crash recovery. While one run trains, the coordinator is killed at seeded times. Then
 * the worker that holds the run's task is killed while another worker is idle.
 *
 * Usage: npm run bench:crash -- [--crashes 8] [--deaths 8] [--after 10] [-- SWEEP...]
 * Each crash occurs between --after / 2 and --after seconds after the coordinator's first commit.
 */
import { statSync } from "node:fs";
import { parseArgs } from "node:util";
import { Random } from "#dist/common/random.js";
import { median } from "d3-array";
import { ProcessCluster } from "./process-cluster.js";

const RUN = "--dataset demo --labeled all --method supervised --set epochs=10000 --split never";

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    crashes: { type: "string", default: "8" },
    deaths: { type: "string", default: "8" },
    after: { type: "string", default: "10" },
  },
});
const random = new Random("crash");
const cluster = new ProcessCluster("crash");
await cluster.startCoordinator();
cluster.startWorker();
await cluster.runSetnet("submit", ...(positionals.length > 0 ? positionals : RUN.split(" ")));

const formatSummary = (numbers, unit, digits) =>
  `median ${median(numbers).toFixed(digits)} ${unit}, maximum ${Math.max(...numbers).toFixed(digits)} ${unit}`;

/** Samples the status and the latest checkpoint's mtime until the crash is due. */
async function watchTraining() {
  const waitMs = 500 * Number(flags.after) * (1 + random.nextFloat());
  const samples = [];
  await cluster.waitForStatus("the crash is due", ({ runs: [{ step, state }], coordinator }) => {
    if (state === "done") throw new Error("The run finished before the crash: use more epochs.");
    const [path] = cluster.listCheckpoints();
    const lastCheckpointAt = path && statSync(path, { throwIfNoEntry: false })?.mtimeMs;
    samples.push({ at: Date.now(), step, lastCheckpointAt, memory: coordinator.memoryBytes });
    return Date.now() - samples.find((sample) => sample.step > samples[0].step)?.at >= waitMs;
  });
  return samples;
}

async function measureCoordinatorCrash() {
  await cluster.getLoadedRuns();
  const samples = await watchTraining();
  await cluster.coordinator.signal("SIGKILL");
  await cluster.startCoordinator();
  const [{ step }] = await cluster.getLoadedRuns();

  const commits = samples.filter((sample, i) => sample.step !== samples[i - 1]?.step);
  const [first, last] = [commits[1], commits.at(-1)];
  const secondsPerStep = (last.at - first.at) / (last.step - first.step) / 1000;
  const seconds = (samples.at(-1).at - commits.findLast((other) => other.step <= step).at) / 1000;
  const checkpointTimes = [
    ...new Set(samples.map(({ lastCheckpointAt }) => lastCheckpointAt)),
  ].filter((at) => at > first.at);
  const formatTimes = (times) => times.map((at) => ((at - first.at) / 1000).toFixed(1)).join(", ");
  const peaks = commits.map(({ step }) =>
    Math.max(...samples.filter((other) => other.step === step).map(({ memory }) => memory)),
  );
  const gaps = samples.slice(1).map(({ at }, i) => at - samples[i].at);
  console.log(`Crash at step ${last.step}, resumed at ${step}: ${seconds.toFixed(1)} s lost.
  Seconds a step: ${secondsPerStep.toPrecision(3)}
  Commits at: ${formatTimes(commits.slice(1).map(({ at }) => at))} s
  Checkpoints at: ${formatTimes(checkpointTimes)} s
  Peak memory between commits: ${peaks.map((bytes) => Math.round(bytes / 1e6)).join(", ")} MB
  Longest gap between status responses, polled every 50 ms: ${Math.max(...gaps)} ms`);
  return seconds;
}

/** Returns the milliseconds from the kill until the task is assigned to the other worker. */
async function measureWorkerCrash() {
  const findTrainingWorker = ({ workers }) => workers.find(({ task }) => task?.kind === "train");
  const isReady = (status) =>
    findTrainingWorker(status) && status.workers.some(({ task }) => !task);
  const status = await cluster.waitForStatus("one worker trains and one is idle", isReady);
  const target = findTrainingWorker(status);
  const index = cluster.findWorkerIndex(target);
  const killedAt = performance.now();
  void cluster.workers[index].signal("SIGKILL");
  const isReassigned = (later) => (findTrainingWorker(later) ?? target).id !== target.id;
  await cluster.waitForStatus("the task has moved", isReassigned, 1);
  const ms = performance.now() - killedAt;
  cluster.startWorker(index);
  await cluster.waitForStatus("the run advances", ({ runs }) => runs[0].step > status.runs[0].step);
  return ms;
}

async function repeatMeasurement(count, measure) {
  const measurements = [];
  while (measurements.length < Number(count)) measurements.push(await measure());
  return measurements;
}

const costs = await repeatMeasurement(flags.crashes, measureCoordinatorCrash);
if (costs.length > 0) console.log(`Work lost in a crash: ${formatSummary(costs, "s", 1)}.`);
cluster.startWorker();
const delays = await repeatMeasurement(flags.deaths, measureWorkerCrash);
if (delays.length > 0)
  console.log(`A dead worker's task restarts: ${formatSummary(delays, "ms", 0)}.`);
process.exit();
