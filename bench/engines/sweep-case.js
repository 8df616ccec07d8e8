/** The paper's 13 settings on a cluster of two workers, and in two PyTorch processes. */
import { mkdtemp, readFile } from "node:fs/promises";
import { join } from "node:path";
import { sortBy } from "#dist/common/collections.js";
import { createRunPlan } from "#dist/training/create-run-plan.js";
import { mean, sum } from "#dist/common/math.js";
import { readProcessResult, captureOutput, measureWallTime } from "./subprocess.js";
import { createScorer, createSweepWorkloads } from "./workloads.js";

function computeWorkloadFlops({ input }) {
  const { epochs } = createRunPlan(input);
  return sum(epochs.map(({ steps, stepFlops }) => (steps.end - steps.start) * stepFlops));
}

async function measureOnCluster({ setnet }, directory, { dataDir, sweepSteps }) {
  const out = await mkdtemp(join(directory, "sweep-"));
  const flags = ["--out", out, "--workers", "2", "--set", `maxSteps=${sweepSteps}`];
  await captureOutput(
    setnet("train", "paper", ...flags, ...(dataDir ? ["--data-dir", dataDir] : [])),
  );
  const { summary, runs } = JSON.parse(await readFile(join(out, "results.json"), "utf8"));
  const busyPercent = (50 * summary.workerSeconds) / summary.wallSeconds;
  return { accuracy: mean(runs.map((run) => run.accuracy.tree)), busyPercent };
}

/** Two processes share the queue, which is sorted longest run first. */
async function measureInTwoProcesses({ runEach }, queue) {
  const remaining = queue.values();
  const results = (await Promise.all([runEach(remaining), runEach(remaining)])).flat();
  return { accuracy: mean(results.map(([job, { forms }]) => job.score(forms))) };
}

/** Half the runs' total CPU time: excludes startup, transfers, storage and idle time. */
async function measureIdealSeconds({ run }, queue) {
  const remaining = queue.values();
  const seconds = [];
  const drainQueue = async () => {
    for (const job of remaining) seconds.push((await readProcessResult(run(job))).seconds);
  };
  await Promise.all([drainQueue(), drainQueue()]);
  return sum(seconds) / 2;
}

export function createSweepCase({ getDataset, writeJob, directory }, options) {
  async function prepare() {
    const all = await createSweepWorkloads(getDataset, { maxSteps: options.sweepSteps });
    const queue = [];
    for (const workload of sortBy(all, (workload) => -computeWorkloadFlops(workload)))
      queue.push({ ...(await writeJob(workload)), score: createScorer(workload) });
    async function measure(backend) {
      if (backend.isBaseline) return measureWallTime(() => measureInTwoProcesses(backend, queue));
      const result = await measureWallTime(() => measureOnCluster(backend, directory, options));
      if (options.gpu) return result;
      const idealSeconds = await measureIdealSeconds(backend, queue);
      return { ...result, overheadPercent: 100 * (1 - idealSeconds / result.seconds) };
    }
    return { measure };
  }
  return { title: "The 13 settings, in two processes", prepare };
}
