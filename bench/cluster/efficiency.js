/**
 * Simulates a sweep that cycles through the paper's 13 settings, with their real run plans. The
 * costs of a step, of pseudo-labeling and of the coordinator are first measured on this machine.
 *
 * Usage: npm run bench:efficiency -- [--workers 16,64,256] [--runs 256]
 */
import { parseArgs } from "node:util";
import { PRESETS } from "#dist/experiments/sweep-file/presets.js";
import { loadDataset } from "#dist/datasets/benchmarks/load-dataset.js";
import { selectEngine } from "#dist/kernels/node/select-engine.js";
import { createRunPlan } from "#dist/training/create-run-plan.js";
import { createDecodeBatches } from "#dist/parser/decoding/decode-batches.js";
import { sum } from "#dist/common/math.js";
import { prepareRunInput } from "#dist/training/prepare-run-input.js";
import { FLOPS_PER_MS, createFakePlan, CELLS_BY_SCOPE } from "../simulation/fake-plans.js";
import { Simulation } from "../simulation/simulation.js";
import { measureCoordinatorLoad } from "./mock-workers.js";

const OBJECTIVES = { parse: "parse", "entity-lexicon": "lexicon", "target-generation": "generate" };
/** A dedicated 1 Gbit/s link for each worker, with a round trip of 0.5 ms. */
const WORKER = { msPerFloat: 32 / 1e6, latencyMs: () => 0.25 };
const TIMED_STEPS = 20;

const { values: flags } = parseArgs({
  options: {
    workers: { type: "string", default: "16,64,256" },
    runs: { type: "string", default: "256" },
  },
});

/** Returns the CPU time of `action` in milliseconds, and its result. */
function measureCpuTime(action) {
  const before = process.cpuUsage();
  const value = action();
  const { user, system } = process.cpuUsage(before);
  return [(user + system) / 1000, value];
}

/** Pseudo-labeling and parsing are assumed to take the same time per FLOP as training. */
async function measurePlans() {
  const { engine } = await selectEngine("auto", { gpu: "none" });
  const plans = [];
  for (const grid of PRESETS.get("paper").grids) {
    const dataset = await loadDataset(grid.dataset[0], { dataDir: process.env.SETNET_DATA_DIR });
    for (const labeled of grid.labeled) {
      const request = { labeled, method: "setnet", seed: 1, set: {} };
      const [buildMs, plan] = measureCpuTime(() =>
        createRunPlan(prepareRunInput(dataset, request)),
      );
      const trainer = plan.createTrainer(engine);
      trainer.writeState(plan.createInitialState());
      const [firstEpoch] = plan.epochs;
      const runSteps = () => {
        for (let step = 0; step < TIMED_STEPS; step++)
          trainer.trainStep(step % firstEpoch.steps.end);
      };
      if (plans.length === 0) runSteps();
      const msPerFlop = measureCpuTime(runSteps)[0] / TIMED_STEPS / firstEpoch.stepFlops;
      trainer.dispose();

      const epochs = plan.epochs.map(({ objective, steps, shardsPerStep, stepFlops }) => ({
        objective: OBJECTIVES[objective],
        steps: steps.end - steps.start,
        shards: shardsPerStep,
        stepMs: stepFlops * msPerFlop,
      }));
      const labelMs = plan.pseudoLabelFlops * msPerFlop;
      const parsed = createDecodeBatches(dataset.test.map((pair) => pair.utterance)).batches.flat();
      const parseMs = (labelMs * parsed.length) / sum(plan.labelBatchSizes);
      const cellFloats = Math.round(plan.stateSize / CELLS_BY_SCOPE.all.length);
      const labelBatches = plan.labelBatchSizes.length;
      plans.push(createFakePlan(epochs, { cellFloats, labelBatches, labelMs, parseMs, buildMs }));
    }
  }
  return plans;
}

/** Fits the coordinator's CPU time per message and per float, including checkpoints. */
async function measureCoordinator() {
  const measureLoad = (workers, taskMs, set) =>
    measureCoordinatorLoad({ workers, taskMs, seconds: 5, set: { unlabeled: 0, ...set } });
  const tiny = await measureLoad(64, 100, { hidden: 2, embedding: 2 });
  const real = await measureLoad(16, 2000, { hidden: 256, embedding: 100 });
  const msPerTask = (1000 * tiny.cpuSeconds) / tiny.taskCount;
  const msPerFloat = (1000 * real.cpuSeconds - real.taskCount * msPerTask) / real.floatCount;
  const [perTask, perMegabyte] = [msPerTask, msPerFloat * 250_000].map((ms) => ms.toFixed(2));
  console.log(`The coordinator takes ${perTask} ms a task, and ${perMegabyte} ms a megabyte.`);
  // A task takes four messages: task, started, computed and result.
  return { msPerMessage: msPerTask / 4, msPerFloat };
}

function estimateWorkMs({ epochs, pseudoLabelFlops, parseMs }) {
  const costs = epochs.map(
    ({ steps, stepFlops, refreshesPseudoLabels }) =>
      (steps.end - steps.start) * stepFlops + (refreshesPseudoLabels ? pseudoLabelFlops : 0),
  );
  return sum(costs) / FLOPS_PER_MS + parseMs;
}

function printReport(plans, coordinator) {
  const sweep = Array.from(
    { length: Number(flags.runs) },
    (_, index) => plans[index % plans.length],
  );
  const totalMs = sum(sweep.map(estimateWorkMs));
  const longestMs = Math.max(...plans.map(estimateWorkMs));
  const [total, longest] = [totalMs, longestMs].map((ms) => Math.round(ms / 1000));
  console.log(`${total} s of work, ${longest} s of it in the longest run.`);
  for (const workers of flags.workers.split(",").map(Number)) {
    const simulation = new Simulation(coordinator);
    for (const plan of sweep) simulation.addRun(plan, "auto");
    while (simulation.workers.length < workers) simulation.addWorker(WORKER);
    const ms = simulation.play();
    const bytes = 4 * sum(simulation.workers.map((worker) => worker.floatsMoved));
    const percent = (partMs) => ((100 * partMs) / ms).toFixed(1);
    console.log(`${workers} workers: ${Math.round(ms / 1000)} s, efficiency ${percent(totalMs / workers)}%.
  The coordinator is ${percent(simulation.coordinatorBusyMs)}% busy, and moves ${Math.round(bytes / 1000 / ms)} MB a second.`);
  }
}

const plans = await measurePlans();
const coordinator = await measureCoordinator();
printReport(plans, coordinator);
process.exit();
