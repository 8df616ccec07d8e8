/** Behavior specific to the webgpu engine, in Dawn on SwiftShader. */
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { loadWebGpuEngine } from "../../../kernels/node/load-webgpu-engine.js";
import { selectEngine } from "../../../kernels/node/select-engine.js";
import { runSelfTest } from "../../../kernels/self-test.js";
import { CommandQueue, MAX_BATCH_FLOPS } from "../../../kernels/webgpu/command-queue.js";
import type { WebGpuEngine } from "../../../kernels/webgpu/webgpu-engine.js";
import { createRunPlan } from "../../../training/create-run-plan.js";
import { runOnEngine } from "../../../worker-node/engine-runner.js";
import { runCase } from "../case-runner.js";
import { getSwiftShaderEnv } from "../gpu-environment.js";
import { OPERATION_CASES } from "../operation-cases.js";
import { createTinyRunInput, demo } from "../run-fixtures.js";

const swiftShader = await getSwiftShaderEnv();
Object.assign(process.env, swiftShader);

const loadEngine = async () =>
  (await loadWebGpuEngine({ isExplicit: true })).engine as WebGpuEngine;

describe.skipIf(!swiftShader)("the webgpu engine", () => {
  let engine: WebGpuEngine;
  beforeAll(async () => void (engine = await loadEngine()));
  afterAll(() => engine.dispose());

  function createTrainer(set) {
    const run = createRunPlan(createTinyRunInput("supervised", set));
    const trainer = run.createTrainer(engine);
    trainer.writeState(run.createInitialState());
    return trainer;
  }

  test("beam search reads back once in several tokens", async () => {
    const trainer = createTrainer({ beam: 2 });
    const beamStep = vi.spyOn(engine, "beamStep");
    const before = engine.getCounters().readbacks;
    await trainer.parse([demo.test[0].utterance], "student");
    const tokens = beamStep.mock.calls.length;
    expect(tokens).toBeGreaterThanOrEqual(8);
    expect(engine.getCounters().readbacks - before).toBe(Math.ceil(tokens / 8));
    beamStep.mockRestore();
    trainer.dispose();
  });

  test("computeGradient and applyGradients are bit-identical to trainStep on one device", async () => {
    const [single, split] = [0, 1].map(() => createTrainer({ shardSize: 2 }));
    single.trainStep(0, undefined);
    const parts = [];
    for (const start of [1, 0]) {
      const shards = { start, end: start + 1 };
      parts.push({ shards, gradient: await split.computeGradient(0, shards, undefined) });
    }
    split.applyGradients(0, parts);
    expect(await split.readState()).toEqual(await single.readState());
    for (const trainer of [single, split]) trainer.dispose();
  });

  test.each(Object.keys(OPERATION_CASES))(
    "%s gives the same bytes at any address",
    async (name) => {
      const sampling = { seed: 7, maxSize: 40 };
      const aligned = await runCase(engine, OPERATION_CASES[name], sampling, {
        shift: 0,
        garbage: 0,
      });
      expect(
        await runCase(engine, OPERATION_CASES[name], sampling, { shift: 5, garbage: NaN }),
      ).toEqual(aligned);
    },
  );

  test("a read gives the contents at its call, and tensors survive the heap's growth", async () => {
    const fresh = await loadEngine();
    const tensor = fresh.allocate(1, 3);
    fresh.write(tensor, Float32Array.of(1, 2, 3));
    const earlier = fresh.read(tensor);
    fresh.axpby(tensor, tensor, 1, 1);
    const { deviceBytes } = fresh.getCounters();
    fresh.allocateScratch(1000, 1000);
    expect(fresh.getCounters().deviceBytes).toBeGreaterThan(deviceBytes);
    expect([...(await fresh.read(tensor)), ...(await earlier)]).toEqual([2, 4, 6, 1, 2, 3]);
    expect(await fresh.read(fresh.allocateScratch(0, 3))).toHaveLength(0);
    fresh.dispose();
  });

  test("a tensor beyond the adapter's limit throws, and the engine stays usable", async () => {
    expect(() => engine.allocate(2 ** 16, 2 ** 15)).toThrow(/needs 81\d\d MiB .* adapter allows/);
    expect([...(await engine.read(engine.allocate(1, 2)))]).toEqual([0, 0]);
  });

  test.each([
    ["a lost device", /was lost/, (broken) => broken.backend.device.destroy()],
    [
      "a refused command",
      /refused a command/,
      (broken) => broken.queue.buffers.bound.uploads.destroy(),
    ],
  ])(
    "after %s reads reject, `failed` resolves, and a new engine works",
    async (_, message, injectFault) => {
      const broken = await loadEngine();
      const tensor = broken.allocate(1, 2);
      broken.write(tensor, Float32Array.of(1, 2));
      injectFault(broken);
      const reads = await Promise.allSettled([broken.read(tensor), broken.read(tensor)]);
      for (const read of reads) expect(read.reason.message).toMatch(message);
      expect((await broken.failed).message).toMatch(message);
      await expect(
        broken.waitForQueueCapacity().then(() => broken.waitForQueueCapacity()),
      ).rejects.toThrow(message);
      broken.dispose();

      const next = await loadEngine();
      expect([...(await next.read(next.allocate(1, 1)))]).toEqual([0]);
      next.dispose();
    },
  );

  test("expensive work is split into several submits, with the same bytes", async () => {
    const runStep = async () => {
      const trainer = createTrainer({});
      const before = engine.getCounters();
      trainer.trainStep(0, undefined);
      const state = await trainer.readState();
      trainer.dispose();
      const after = engine.getCounters();
      const [dispatches, submits] = ["dispatches", "submits"].map(
        (key) => after[key] - before[key],
      );
      return { state, dispatches, submits };
    };
    const unsplit = await runStep();
    const { dispatch } = CommandQueue.prototype;
    const spy = vi
      .spyOn(CommandQueue.prototype, "dispatch")
      .mockImplementation(function (kernel, groups, args) {
        dispatch.call(this, kernel, groups, args, 2.5 * MAX_BATCH_FLOPS);
      });
    const split = await runStep();
    spy.mockRestore();
    expect(unsplit.submits).toBeLessThan(5);
    expect(split.dispatches).toBeGreaterThan(unsplit.dispatches);
    expect(split.submits).toBeGreaterThan(unsplit.dispatches);
    expect(split.state).toEqual(unsplit.state);
  });

  test("adapters of one name that round differently have different numeric classes", async () => {
    const getNumericClass = async () => {
      await runSelfTest(engine);
      return engine.numericClass;
    };
    const original = await getNumericClass();
    const axpby = engine.axpby.bind(engine);
    const spy = vi
      .spyOn(engine, "axpby")
      .mockImplementation((y, x, beta, alpha) => axpby(y, x, beta * (1 + 2 ** -22), alpha));
    expect(await getNumericClass()).not.toBe(original);
    spy.mockRestore();
    expect(await getNumericClass()).toBe(original);
  });

  test("a Node worker replaces a lost device, and abandons the GPU after three losses", async () => {
    const reasons = [];
    const running = runOnEngine(
      { engine: "webgpu" },
      (_, reason) => reasons.push(reason),
      async (current: WebGpuEngine) => {
        current.backend.device.destroy();
        throw await current.failed;
      },
    );
    await expect(running).rejects.toThrow(/--engine webgpu failed repeatedly: .* was lost/);
    expect(reasons.map((reason) => reason.includes("restarted after"))).toEqual([
      false,
      true,
      true,
    ]);
  });

  test("an engine that fails its self-test is refused with the reason", async () => {
    const { dispatch } = CommandQueue.prototype;
    const spy = vi.spyOn(CommandQueue.prototype, "dispatch");
    spy.mockImplementation(function (kernel, ...args) {
      if (kernel.name !== "lstm forward") dispatch.call(this, kernel, ...args);
    });
    await expect(selectEngine("webgpu")).rejects.toThrow(
      /webgpu is unavailable: it failed its self-test: checksum states: expected/,
    );
    spy.mockRestore();
  });
});
