/**
 * Counts dispatches, readbacks and memory at realistic model sizes. Dawn's null backend validates
 * commands without running them, so this is fast and needs no GPU.
 */
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { createWebGpuEngine, type WebGpuEngine } from "../../../kernels/webgpu/webgpu-engine.js";
import { createRunPlan } from "../../../training/create-run-plan.js";
import { METHOD_NAMES } from "../../../training/methods/registry.js";
import { prepareRunInput } from "../../../training/prepare-run-input.js";
import { createArbitraryPseudoLabels, demo } from "../run-fixtures.js";

const dawn = await import("webgpu").catch(() => undefined);

describe.skipIf(!dawn)("the webgpu engine", () => {
  const gpu = dawn?.create(["backend=null"]);
  let engine: WebGpuEngine;

  beforeEach(async () => {
    Object.assign(globalThis, dawn.globals);
    Object.assign((globalThis.navigator ??= {}), { gpu });
    engine = await createWebGpuEngine(await gpu.requestAdapter());
  });

  afterEach(async () => {
    // This rejects if any command was invalid.
    await engine.read(engine.allocateScratch(1, 1));
    engine.dispose();
  });

  function startRun(method: string) {
    const set = { hidden: 200, embedding: 100 };
    const run = createRunPlan(prepareRunInput(demo, { labeled: 60, method, seed: 1, set }));
    const trainer = run.createTrainer(engine);
    trainer.writeState(run.createInitialState());
    const step = (index: number) => {
      const labels = createArbitraryPseudoLabels(run, run.getEpoch(index).teacherVersion);
      trainer.trainStep(index, labels);
      return engine.waitForQueueCapacity();
    };
    return { run, step };
  }

  test.each(METHOD_NAMES)("takes a step of %s in at most 100 dispatches", async (method) => {
    const { run, step } = startRun(method);
    const lastEpochs = new Map(run.epochs.map((epoch) => [epoch.objective, epoch]));
    for (const [objective, { steps }] of lastEpochs) {
      await engine.waitForQueueCapacity();
      const before = engine.getCounters().dispatches;
      await step(steps.start);
      const dispatches = engine.getCounters().dispatches - before;
      expect(dispatches, objective).toBeGreaterThan(20);
      expect(dispatches, objective).toBeLessThanOrEqual(100);
    }
    expect(engine.getCounters().readbacks).toBe(0);
  });

  test("keeps device memory flat over 200 ragged batches, each one submit and no readback", async () => {
    const { step } = startRun("setnet");
    const warmUp = 100;
    for (let index = 0; index < warmUp; index++) await step(index);
    const before = engine.getCounters();
    // The heap has unused capacity, so a leak would not show in its size.
    const getNextAddress = () => {
      const probe = engine.allocateScratch(1, 100_000);
      engine.rewind(0);
      return probe.offset;
    };
    const address = getNextAddress();
    for (let index = warmUp; index < warmUp + 200; index++) await step(index);
    const { deviceBytes, submits } = before;
    expect(engine.getCounters()).toMatchObject({
      deviceBytes,
      submits: submits + 200,
      readbacks: 0,
    });
    expect([engine.mark(), getNextAddress()]).toEqual([0, address]);
  });
});
