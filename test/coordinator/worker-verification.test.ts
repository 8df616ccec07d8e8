import { setImmediate } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { formatMixedRuns } from "../../cli/output/cost-summary.js";
import { selectEngine } from "../../kernels/node/select-engine.js";
import { RunExecution } from "../../coordinator/runs/run-execution.js";
import { computeReferenceGradient } from "../../coordinator/runs/reference-gradient.js";
import { computeShardSketch } from "../../experiments/preprocessing/reference-sketch.js";
import { train } from "../../library/train.js";
import { readResults } from "../../storage/results-file.js";
import { createRunPlan } from "../../training/create-run-plan.js";
import { prepareRunInput } from "../../training/prepare-run-input.js";
import { Random } from "../../common/random.js";
import {
  SKETCH_LENGTH,
  areSketchesClose,
  computeGradientSketch,
} from "../../protocol/wire/gradient-sketch.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";
import {
  startTestCoordinator,
  testDataset,
  runSweepToCompletion,
  startTestWorker,
  createReproducibleEngine,
  createSweepEntry,
  createSweep,
  trainWithSingleWorker,
  trainSteps,
} from "../helpers/local-cluster.js";

const getVerificationTasks = ({ received }) =>
  received.filter(({ spec }) => spec?.operation.kind === "verify");

/** Returns finite results of the expected shape, but scales each linear layer's output by 1.2. */
async function createFaultyEngine(isFaulty = () => true) {
  const engine = await createReproducibleEngine();
  const linear = engine.linear.bind(engine);
  engine.linear = (args, out) => {
    const backward = linear(args, out);
    if (isFaulty()) engine.axpby(out, out, 1.2, 0);
    return backward;
  };
  return engine;
}

test("sketches tolerate rounding, and detect an error of a tenth of the gradient norm at any index", async () => {
  await fc.assert(
    fc.property(fc.nat(), fc.integer({ min: 1, max: 5000 }), (seed, length) => {
      const random = new Random(seed);
      const gradient = Float32Array.from({ length }, () => 1 + random.nextFloat());
      const isClose = (other) =>
        areSketchesClose(computeGradientSketch(gradient), computeGradientSketch(other));
      const index = seed % length;
      expect(isClose(gradient.map((value) => value * (1 + 1e-4 * random.nextFloat())))).toBe(true);
      expect(isClose(gradient.with(index, gradient[index] + 0.1 * Math.hypot(...gradient)))).toBe(
        false,
      );
      expect(isClose(gradient.with(index, Infinity))).toBe(false);
    }),
    { seed: 3, numRuns: 30 },
  );
});

test("healthy workers of two numeric classes pass verification, and only one computes the run", async () => {
  const coordinator = await startTestCoordinator();
  const { engine } = await selectEngine("wasm");
  const workers = [
    await startTestWorker(coordinator),
    await startTestWorker(coordinator, { engine }),
  ];
  await coordinator.waitForStatus((status) => status.workers.length === 2);
  const [result] = await runSweepToCompletion(coordinator, createSweep({ split: "always" }));
  expect(result.numericClasses).toHaveLength(1);
  expect(coordinator.getResults("test").summary.mixedRuns).toEqual([]);
  for (const worker of workers) expect(getVerificationTasks(worker)).not.toEqual([]);
  expect(coordinator.logLines.join("\n")).not.toContain("quarantined");
});

const waitUntilQuarantined = (coordinator) =>
  coordinator.waitForStatus(({ workers }) =>
    workers.some(({ setAside }) => setAside?.includes("differs")),
  );

test.each([
  { name: "from the start", faultyAfterResults: 0 },
  { name: "after its first verification", faultyAfterResults: 2 },
])("a lone worker that is faulty $name finishes no run", async ({ faultyAfterResults }) => {
  const coordinator = await startTestCoordinator();
  let resultCount = 0;
  const faultyWorker = await startTestWorker(coordinator, {
    name: "wrong",
    engine: await createFaultyEngine(() => resultCount >= faultyAfterResults),
    onSend: ({ type }) => void (resultCount += Number(type === "result")),
  });
  const finishing = runSweepToCompletion(coordinator);
  await waitUntilQuarantined(coordinator);
  expect(coordinator.getResults("test").runs).toEqual([]);
  await startTestWorker(coordinator, { name: "right" });

  const [result] = await finishing;
  if (faultyAfterResults > 0)
    expect(coordinator.logLines.join("\n")).toContain("starts again from step 0");
  expect(faultyWorker.events).toContainEqual(expect.objectContaining({ type: "task-failed" }));
  expect(result.weightsSha256).toBe((await trainWithSingleWorker()).runs[0].weightsSha256);

  await coordinator.close();
  const next = await startTestCoordinator({ directory: coordinator.directory });
  const { workers } = await next.waitForStatus((status) => status.workers.length === 2);
  expect(workers.find(({ name }) => name === "wrong").setAside).toContain("differs");
});

test("a paused run's checkpoint is invalid once its worker fails verification, across restarts", async () => {
  const first = await startTestCoordinator();
  const { directory } = first;
  let resultCount = 0;
  const held = Promise.withResolvers<void>();
  const released = Promise.withResolvers<void>();
  const faultyWorker = await startTestWorker(first, {
    engine: await createFaultyEngine(() => resultCount > 0),
    onSend: ({ type }) => void (resultCount += Number(type === "result")),
    yieldToEventLoop: () => (resultCount < 2 ? setImmediate() : (held.resolve(), released.promise)),
  });
  await first.submitSweep(createSweep({ name: "paused" }));
  await held.promise;
  await first.waitForStatus(({ runs }) => runs[0].step > 0);
  await first.pauseSweeps("paused");
  await first.close();
  released.resolve();

  const second = await startTestCoordinator({ directory });
  await second.submitSweep(createSweep({ name: "other", runs: [createSweepEntry({ seed: 2 })] }));
  await waitUntilQuarantined(second);
  await second.cancelSweeps("other");
  await faultyWorker.stop();
  await second.close();

  const third = await startTestCoordinator({ directory });
  await startTestWorker(third);
  await third.resumeSweeps("paused");
  await third.waitForSweep("paused");
  expect(third.logLines.join("\n")).toMatch(/Resuming[^]*starts again from step 0/);
  const { weightsSha256 } = (await trainWithSingleWorker()).runs[0];
  expect(third.getResults("paused").runs).toMatchObject([{ weightsSha256 }]);
});

function failReferences(failureCount) {
  const { createReferenceTask } = RunExecution.prototype;
  const spy = vi
    .spyOn(RunExecution.prototype, "createReferenceTask")
    .mockImplementation(function (spec) {
      if (failureCount-- <= 0) return createReferenceTask.call(this, spec);
      return Promise.resolve(() => Promise.reject(new Error("injected error")));
    });
  onTestFinished(() => spy.mockRestore());
}

test("a reference gradient that throws is logged and retried", async () => {
  failReferences(2);
  const coordinator = await startTestCoordinator();
  await startTestWorker(coordinator, { engine: await createFaultyEngine() });
  await coordinator.submitSweep(createSweep());
  await waitUntilQuarantined(coordinator);
  expect(coordinator.logLines.filter((line) => line.includes("injected error"))).toHaveLength(2);
  expect(coordinator.getResults("test").runs).toEqual([]);
});

test("a run whose reference gradient always throws fails with that error", async () => {
  failReferences(Infinity);
  const coordinator = await startTestCoordinator();
  await startTestWorker(coordinator);
  expect(await runSweepToCompletion(coordinator)).toEqual([]);
  expect(coordinator.getStatus().runs[0].error).toMatch(/cannot be verified: injected error/);
});

test("a large model's reference gradient is computed in a thread, to the same bytes", async () => {
  const plan = createRunPlan(prepareRunInput(testDataset, createSweepEntry()));
  const state = plan.createInitialState();
  const weights = plan
    .getStateRanges("student")
    .map(({ start, end }) => state.subarray(start, end));
  const shards = { start: 0, end: 1 };
  const expected = await computeShardSketch(plan, weights, 0, shards);
  plan.getEpoch(0).stepFlops = 1e12;
  const createTrainer = vi.spyOn(plan, "createTrainer");
  expect(await computeReferenceGradient(plan, weights, 0, shards)).toEqual(expected);
  expect(createTrainer).not.toHaveBeenCalled();
});

test("a run that continues on another numeric class is listed as mixed", async () => {
  const coordinator = await startTestCoordinator();
  await coordinator.submitSweep(createSweep());
  await trainSteps(coordinator, 3);
  await startTestWorker(coordinator, { engine: (await selectEngine("wasm")).engine });
  await coordinator.waitForSweep("test");
  const { runs, summary } = coordinator.getResults("test");
  expect(runs[0].numericClasses).toHaveLength(2);
  expect(summary.mixedRuns).toEqual([runs[0].id]);
  expect(formatMixedRuns(runs)).toContain(runs[0].numericClasses.join(" + "));
});

/** Finishes `sweep` with unverified results of a faulty worker. Returns a function that gets it detected. */
async function finishTaintedSweep(coordinator, sweep, options = {}) {
  await coordinator.submitSweep(sweep, options);
  const stopping = new AbortController();
  let resultCount = 0;
  let instance;
  const engine = await createFaultyEngine(() => resultCount > 0);
  const faultyWorker = await startTestWorker(coordinator, {
    engine,
    signal: stopping.signal,
    onSend(message) {
      instance ??= message.instance;
      if (message.type === "result" && ++resultCount === 2) stopping.abort();
    },
  });
  await faultyWorker.ended;
  const healthyWorker = await startTestWorker(coordinator);
  expect(await coordinator.waitForSweep("test")).toMatchObject({ state: "done" });
  await healthyWorker.stop();
  expect(coordinator.getResults("test").runs[0].unverifiedWorkers).toContain(instance);
  return async (current) => {
    const onSend = (message) => void (message.type === "hello" && (message.instance = instance));
    await startTestWorker(current, { engine, onSend });
    await current.submitSweep(
      createSweep({ name: "other", runs: [createSweepEntry({ seed: 2 })] }),
    );
    await waitUntilQuarantined(current);
    expect(current.getStatus().runs[0].state).not.toBe("done");
    expect(current.getResults("test").runs).toEqual([]);
    await current.cancelSweeps("other");
  };
}

test.each([
  { isMainSweep: true, restarts: false },
  { isMainSweep: false, restarts: true },
])(
  "a run that finished while its faulty worker was disconnected is retrained on detection: %o",
  async ({ isMainSweep, restarts }) => {
    let coordinator = await startTestCoordinator();
    const { directory } = coordinator;
    const detectFaultyWorker = await finishTaintedSweep(coordinator, createSweep(), {
      isMainSweep,
    });
    const { weightsSha256 } = (await trainWithSingleWorker()).runs[0];
    expect(coordinator.getResults("test").runs[0].weightsSha256).not.toBe(weightsSha256);
    if (restarts) {
      await coordinator.close();
      coordinator = await startTestCoordinator({ directory });
    }
    await detectFaultyWorker(coordinator);
    await startTestWorker(coordinator);
    const status = await coordinator.waitForSweep("test");
    expect(status).toMatchObject({ state: "done", runs: 1, finishedRuns: 1 });
    expect((await readResults(status.folder)).runs).toMatchObject([{ weightsSha256 }]);
  },
);

test("a tainted finished run whose custom data is gone fails with the cause, across restarts", async () => {
  const first = await startTestCoordinator();
  const data = {
    name: "demo",
    unorderedOperators: [],
    train: [{ utterance: "a", form: "( f a )" }],
  };
  const detectFaultyWorker = await finishTaintedSweep(first, createSweep({ data }));
  await detectFaultyWorker(first);
  const expectFailure = async (coordinator) => {
    const { state, finishedRuns, folder: directory } = await coordinator.waitForSweep("test");
    expect([state, finishedRuns]).toEqual(["failed", 0]);
    expect(coordinator.getStatus().runs.find(({ sweep }) => sweep === "test")).toMatchObject({
      state: "failed",
      accuracy: undefined,
      error: expect.stringMatching(/failed verification.*no longer stored/),
    });
    expect((await readResults(directory)).runs).toEqual([]);
    await coordinator.close();
  };
  await expectFailure(first);
  await expectFailure(await startTestCoordinator({ directory: first.directory }));
});

test("training fails once its only worker is quarantined", async () => {
  const result = { floats: new Float32Array(SKETCH_LENGTH).fill(1) };
  const spy = vi
    .spyOn(RunExecution.prototype, "createReferenceTask")
    .mockResolvedValue(async () => result);
  onTestFinished(() => spy.mockRestore());
  const training = train(createSweep(), {
    out: createTemporaryDirectory(),
    workers: 1,
    engine: "wasm",
  });
  await expect(training).rejects.toThrow(/Every worker is quarantined.*differs/);
});
