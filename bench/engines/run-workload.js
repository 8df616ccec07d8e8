/**
 * Runs a workload on one engine, and prints a line of JSON.
 *
 * Usage: node run-workload.js ENGINE WORKLOAD.json
 */
import { readFile } from "node:fs/promises";
import { selectEngine } from "#dist/kernels/node/select-engine.js";
import { enableWideVectors } from "#dist/kernels/node/wasm-module.js";
import { createRunPlan } from "#dist/training/create-run-plan.js";
import { createDecodeBatches } from "#dist/parser/decoding/decode-batches.js";
import { trainAllEpochs } from "../train-in-process.js";

enableWideVectors();
const [engineName, path] = process.argv.slice(2);
const { engine } = await selectEngine(engineName);
const { input, test, warmUpSteps, stateFile } = JSON.parse(await readFile(path, "utf8"));
const plan = createRunPlan(input);
const trainer = plan.createTrainer(engine);
const { batches, inverseIndices } = createDecodeBatches(test);

/** Seconds of CPU time of all threads (with JIT and GC), or of wall time after a GPU sync. */
async function readClock() {
  if (engineName !== "wasm" && engineName !== "blas") {
    await trainer.readState([{ start: 0, end: 1 }]);
    return performance.now() / 1e3;
  }
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

let start, loss;
if (stateFile) {
  const weights = new Float32Array((await readFile(stateFile)).buffer);
  trainer.writeState(weights, plan.getStateRanges("student"));
  start = await readClock();
} else {
  loss = await trainAllEpochs(plan, trainer, async (step) => {
    if (step === warmUpSteps) start = await readClock();
  });
}
const parses = [];
for (const batch of batches) parses.push(...(await trainer.parse(batch, "final")));
const seconds = (await readClock()) - start;
const forms = inverseIndices.map((index) => parses[index].form.join(" "));
console.log(JSON.stringify({ seconds, loss, forms, kilobytes: process.resourceUsage().maxRSS }));
engine.dispose();
