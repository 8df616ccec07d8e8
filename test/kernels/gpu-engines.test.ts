/** Runs the kernel cases and a full training run on each GPU engine, in each available host. */
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { listGpus } from "../../kernels/node/list-gpus.js";
import { selectEngine } from "../../kernels/node/select-engine.js";
import { createRunPlan } from "../../training/create-run-plan.js";
import { MODEL_NAMES } from "../../parser/models/registry.js";
import { OPERATION_CASES, CASE_SAMPLINGS } from "./operation-cases.js";
import { getReferenceResult } from "./reference-engine.js";
import { findMismatches } from "./case-runner.js";
import { createEngineApi } from "./remote/engine-api.js";
import { startEngineProcess, startEngineTab } from "./remote/start-engine.js";
import { LARGE_CASES, LARGE_CASE_SAMPLING } from "./large-cases.js";
import { chromiumPath, getSwiftShaderEnv, getTensorflowEnv } from "./gpu-environment.js";
import { createArbitraryPseudoLabels, demo, createTinyRunInput } from "./run-fixtures.js";

/** Relative for a step's loss, absolute for a parse's score. */
const RUN_TOLERANCE = 1e-3;

const swiftShader = await getSwiftShaderEnv();
const tensorflow = getTensorflowEnv();

const HOSTS = [
  {
    name: "webgpu in Dawn, on SwiftShader",
    available: swiftShader,
    start: () => startEngineProcess("webgpu", swiftShader),
    reason: /SwiftShader.* is a software adapter, not a GPU/,
    largeCases: LARGE_CASES,
  },
  {
    name: "webgpu in Chromium, on SwiftShader",
    available: chromiumPath,
    start: startEngineTab,
    reason: /"software":true/,
  },
  {
    name: "webgpu in Dawn, on a real GPU",
    available: (await listGpus("webgpu")).length > 0,
    start: () => startEngineProcess("auto"),
    reason: /through Dawn/,
    largeCases: LARGE_CASES,
  },
  {
    name: "tensorflow on the CPU",
    available: tensorflow,
    start: () => startEngineProcess("tensorflow", { ...tensorflow, CUDA_VISIBLE_DEVICES: "-1" }),
    reason: /found no GPU and runs on the CPU/,
  },
  {
    name: "tensorflow on a real GPU",
    available: tensorflow && (await listGpus("tensorflow")).length > 0,
    start: () => startEngineProcess("tensorflow", tensorflow),
    reason: /on a CUDA GPU/,
  },
];

const { engine: cpuEngine } = await selectEngine("wasm");
const cpu = createEngineApi(cpuEngine);

/** Trains until the beam scores are well separated. */
async function trainModel(model: string) {
  const set = { model, hidden: 24, embedding: 16, batch: 8, epochs: 40 };
  const input = createTinyRunInput("supervised", set);
  const run = createRunPlan(input);
  const trainer = run.createTrainer(cpuEngine);
  trainer.writeState(run.createInitialState());
  for (let step = 0; step < run.totalSteps; step++) trainer.trainStep(step, undefined);
  return { input, state: await trainer.readState() };
}

for (const { name: hostName, available, start, reason, largeCases = {} } of HOSTS) {
  describe.skipIf(!available)(hostName, () => {
    let host: Awaited<ReturnType<typeof start>>;
    beforeAll(async () => void (host = await start()));
    afterAll(() => host.stop());

    test("reports its device, and passes the self-test", async () => {
      expect((await host.calls.describe()).reason).toMatch(reason);
      await host.calls.runSelfTest();
    });

    test.each(Object.keys(OPERATION_CASES))("%s matches the reference engine", async (name) => {
      for (const sampling of CASE_SAMPLINGS) {
        const actual = await host.calls.runCase(name, sampling);
        const expected = await getReferenceResult(name, sampling);
        expect(findMismatches(actual, expected), JSON.stringify(sampling)).toEqual([]);
      }
    });

    test.each(Object.keys(largeCases))("%s matches the CPU engine", async (name) => {
      const result = await host.calls.runCase(name, LARGE_CASE_SAMPLING);
      expect(findMismatches(result, await cpu.runCase(name, LARGE_CASE_SAMPLING))).toEqual([]);
    });

    test("yields to the event loop between reads", async () => {
      expect(await host.calls.yieldsToEventLoop()).toBe(true);
    });

    test.each(MODEL_NAMES)("a run's losses match the CPU engine's, on the %s", async (model) => {
      const maxSteps = model === "lstm" ? 12 : 7;
      const input = createTinyRunInput("setnet", { model, maxSteps, shardSize: 3 });
      const run = createRunPlan(input);
      expect(new Set(run.epochs.map((epoch) => epoch.objective)).size).toBe(3);
      const expected = await cpu.train(input, createArbitraryPseudoLabels(run));
      const losses = await host.calls.train(input, createArbitraryPseudoLabels(run));
      const errors = expected.map((loss, step) => Math.abs(losses[step] / loss - 1));
      expect(Math.max(...errors)).toBeLessThan(RUN_TOLERANCE);
    });

    test.each(MODEL_NAMES)("beam search finds the CPU engine's forms, on the %s", async (model) => {
      const { input, state } = await trainModel(model);
      const utterances = demo.test.slice(0, 5).map((pair) => [...pair.utterance]);
      const expected = await cpu.parse(input, state, utterances);
      expect(new Set(expected.map(({ form }) => form.join(" "))).size).toBeGreaterThan(1);
      const parses = await host.calls.parse(input, state, utterances);
      expect(parses.map(({ form }) => form)).toEqual(expected.map(({ form }) => form));
      const errors = expected.map(({ score }, i) => Math.abs(parses[i].score - score));
      expect(Math.max(...errors)).toBeLessThan(RUN_TOLERANCE);
    });
  });
}
