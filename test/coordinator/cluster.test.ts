import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { FloatPool } from "../../protocol/wire/float-pool.js";
import { readModel } from "../../storage/model-store.js";
import { selectEngine } from "../../kernels/node/select-engine.js";
import { createRunPlan } from "../../training/create-run-plan.js";
import { InputError } from "../../common/errors.js";
import { prepareRunInput } from "../../training/prepare-run-input.js";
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

const EVALUATED_RUN = createSweepEntry({ set: { probes: 3 } });
const plan = createRunPlan(prepareRunInput(testDataset, EVALUATED_RUN));

/** The weights and the pseudo-labels per teacher version, from a sequential loop without a cluster. */
const expected = { labels: new Map() };
beforeAll(async () => {
  const trainer = plan.createTrainer(await createReproducibleEngine());
  trainer.writeState(plan.createInitialState());
  for (const { refreshesPseudoLabels, teacherVersion: version, steps } of plan.epochs) {
    if (refreshesPseudoLabels) {
      const labels = [];
      for (const batch of plan.labelBatchSizes.keys())
        labels.push(...(await trainer.generatePseudoLabels(version, batch)));
      expected.labels.set(version, { version, labels });
    }
    for (let step = steps.start; step < steps.end; step++)
      trainer.trainStep(step, expected.labels.get(version));
  }
  expected.tensors = plan.exportModel(await trainer.readState()).tensors;
});

async function expectSequentialWeights({ directory }) {
  expect((await readModel(directory)).tensors).toEqual(expected.tensors);
}

test.each(["never", "always", "auto"])(
  "with split %s, three workers give the sequential weights, with one teacher version per epoch",
  async (split) => {
    const coordinator = await startTestCoordinator();
    const workers = [
      await startTestWorker(coordinator),
      await startTestWorker(coordinator),
      await startTestWorker(coordinator),
    ];
    await coordinator.waitForStatus((status) => status.workers.length === 3);
    const [result] = await runSweepToCompletion(
      coordinator,
      createSweep({ split, runs: [EVALUATED_RUN] }),
    );
    await expectSequentialWeights(coordinator);

    const tasks = workers.map(({ received }) => received.filter(({ type }) => type === "task"));
    expect(
      tasks.filter((workerTasks) => workerTasks.some(({ spec }) => spec.operation.kind === "label"))
        .length,
    ).toBeGreaterThan(1);
    const sent = tasks.flat().flatMap(({ labels }) => labels ?? []);
    expect(new Set(sent.map(({ version }) => version))).toEqual(new Set(expected.labels.keys()));
    for (const labels of sent) expect(labels).toEqual(expected.labels.get(labels.version));
    expect(expected.labels.get(2).labels).not.toEqual(expected.labels.get(1).labels);
    expect(result.teacherVersions).toBe(expected.labels.size);
    expect(result.shardedLabels).toBe(expected.labels.size * expected.labels.get(1).labels.length);
    if (split !== "auto")
      expect(result.aggregatedSteps).toBe(split === "always" ? plan.totalSteps : 0);
  },
);

test("a result has its scores, curve, losses and predictions, and no held-out form reaches a worker", async () => {
  const markForms = (pairs) => pairs.map((pair) => ({ ...pair, form: [...pair.form, "held-out"] }));
  const seen = prepareRunInput(testDataset, EVALUATED_RUN).labeled.slice(0, 5);
  const test = [...markForms(testDataset.test), ...seen];
  const { runs, directory, worker } = await trainWithSingleWorker(
    createSweep({ runs: [EVALUATED_RUN] }),
    { loadDataset: async () => ({ ...testDataset, dev: markForms(testDataset.dev), test }) },
  );
  expect(JSON.stringify(worker.received)).not.toContain("held-out");
  expect(
    worker.received.find(({ definition }) => definition).definition.input.labeled,
  ).toHaveLength(30);

  const [result] = runs;
  expect(result).toMatchObject({
    set: EVALUATED_RUN.set,
    settings: plan.input.settings,
    steps: plan.totalSteps,
    devAccuracy: { exact: 0 },
    accuracyUnseen: { exact: 0, examples: testDataset.test.length },
  });
  const evaluatedEpochs = plan.epochs.filter((epoch) => epoch.evaluatesAtStart);
  expect(result.curve.map(({ step }) => step)).toEqual([
    ...evaluatedEpochs.map(({ steps }) => steps.start),
    plan.totalSteps,
  ]);
  expect(result.curve.at(-1).teacher.accuracy).toEqual(result.accuracy);
  const read = (path) => readFileSync(join(directory, path), "utf8");
  expect(JSON.parse(read("results.json")).runs).toEqual(runs);
  const lines = read(result.predictions)
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(lines.map(({ gold }) => gold)).toEqual(test.map(({ form }) => form.join(" ")));
  const { epochs } = JSON.parse(read(result.losses));
  expect(epochs).toHaveLength(plan.epochs.length);
  expect(epochs.at(-1).loss).toBeLessThan(epochs[0].loss);
});

describe("an invalid result is rejected, and its task is retried", () => {
  test.each([
    ["never", "label", "teacher version", (output) => void output.version++],
    ["never", "label", "labels.length", (output) => void output.labels.pop()],
    ["never", "label", "got 1000000", (output) => void output.labels[0].tokens.push(1e6)],
    ["never", "train", "expected end", (output) => void (output.end += 1000)],
    ["never", "train", "finite", (_, floats) => floats.with(7, NaN)],
    ["always", "gradient", "finite", (_, floats) => floats.with(7, Infinity)],
    ["always", "gradient", "floats.length", (_, floats) => floats.subarray(1)],
    ["never", "parse", "parses.length", (output) => void output.parses.pop()],
  ])("split %s, a %s result: %s", async (split, kind, message, corrupt) => {
    const coordinator = await startTestCoordinator();
    let corrupted = 0;
    const onSend = ({ output }, floats) =>
      output?.kind === kind && corrupted++ === 0 ? corrupt(output, floats) : undefined;
    await startTestWorker(coordinator, { onSend });
    await startTestWorker(coordinator, { onSend });
    await coordinator.waitForStatus((status) => status.workers.length === 2);
    const [result] = await runSweepToCompletion(
      coordinator,
      createSweep({ split, runs: [EVALUATED_RUN] }),
    );
    expect(coordinator.logLines.join("\n")).toContain(message);
    expect(result.retriedTasks).toBeGreaterThan(0);
    await expectSequentialWeights(coordinator);
  });

  test("a worker that reports an unassigned task is disconnected, and reconnects", async () => {
    const coordinator = await startTestCoordinator();
    let results = 0;
    await startTestWorker(coordinator, {
      onSend(message) {
        if (message.type === "result" && ++results === 4) message.task += 1000;
      },
    });
    await runSweepToCompletion(coordinator, createSweep({ runs: [EVALUATED_RUN] }));
    expect(coordinator.logLines.join("\n")).toContain("reported unassigned task");
    await expectSequentialWeights(coordinator);
  });
});

test("a run that throws or diverges fails alone, with its reason", async () => {
  const coordinator = await startTestCoordinator();
  const engine = await createReproducibleEngine();
  const lstm = engine.lstm.bind(engine);
  engine.lstm = (args, out) => {
    if (args.recurrent.cols === 10) throw new Error("out of memory");
    return lstm(args, out);
  };
  const diverging = createSweepEntry({ set: { hidden: 24 } });
  const { stateSize } = createRunPlan(prepareRunInput(testDataset, diverging));
  const onSend = (_, floats) => (floats.length === stateSize ? floats.with(0, NaN) : undefined);
  await startTestWorker(coordinator, { engine, onSend });
  const runs = [createSweepEntry({ set: { hidden: 20 } }), diverging, EVALUATED_RUN];
  expect(await runSweepToCompletion(coordinator, createSweep({ runs }))).toHaveLength(1);
  expect(coordinator.getStatus()).toMatchObject({
    sweeps: [{ state: "failed", finishedRuns: 1 }],
    runs: [
      { state: "failed", error: "out of memory" },
      { state: "failed", error: expect.stringContaining("diverged") },
      { state: "done" },
    ],
  });
  await expectSequentialWeights(coordinator);
});

test("a run whose state no worker can allocate fails alone, with its reason", async () => {
  const coordinator = await startTestCoordinator();
  const { acquire } = FloatPool.prototype;
  const large = createSweepEntry({ set: { hidden: 100 } });
  // The coordinator runs in this process too. Only a worker's pool has maxFreeArrays = 1.
  const spy = vi.spyOn(FloatPool.prototype, "acquire").mockImplementation(function (length) {
    if (this.maxFreeArrays === 1 && length > 100_000) throw new RangeError("allocation failed");
    return acquire.call(this, length);
  });
  onTestFinished(() => spy.mockRestore());
  await startTestWorker(coordinator);
  expect(
    await runSweepToCompletion(coordinator, createSweep({ runs: [large, EVALUATED_RUN] })),
  ).toHaveLength(1);
  expect(coordinator.getStatus().runs).toMatchObject([
    { state: "failed", error: expect.stringMatching(/no memory for its \d+ MB/) },
    { state: "done" },
  ]);
  await expectSequentialWeights(coordinator);
});

test("a worker whose engine is lost ends with that error, and the run continues without it", async () => {
  const coordinator = await startTestCoordinator();
  await coordinator.submitSweep(createSweep({ runs: [EVALUATED_RUN] }), { isMainSweep: true });
  const engine = await createReproducibleEngine();
  const lost = new Error("device lost");
  engine.failed = new Promise(
    (resolve) => (engine.waitForQueueCapacity = () => (resolve(lost), Promise.reject(lost))),
  );
  await expect((await startTestWorker(coordinator, { engine })).ended).rejects.toBe(lost);
  await startTestWorker(coordinator);
  expect(await coordinator.waitForSweep("test")).toMatchObject({ state: "done" });
});

test("a stopped worker returns its completed steps", async () => {
  const coordinator = await startTestCoordinator();
  await coordinator.submitSweep(createSweep({ split: "never" }));
  expect((await trainSteps(coordinator, 3)).runs[0].step).toBe(3);
});

test("any worker switches to plain SIMD for a reproducible sweep, and only for that", async () => {
  const coordinator = await startTestCoordinator();
  const { engine } = await selectEngine("wasm");
  const { numericClass: plain } = await createReproducibleEngine();
  expect(engine.numericClass).not.toBe(plain);
  await startTestWorker(coordinator, { engine });
  await runSweepToCompletion(coordinator, createSweep({ runs: [EVALUATED_RUN] }));
  const results = await runSweepToCompletion(
    coordinator,
    createSweep({ reproducible: true, runs: [EVALUATED_RUN] }),
  );
  expect(results.map((result) => result.numericClasses)).toEqual([[engine.numericClass], [plain]]);
  await expectSequentialWeights(coordinator);
});

test("a worker frees a run's memory once the run has ended", async () => {
  const coordinator = await startTestCoordinator();
  const engine = await createReproducibleEngine();
  const held = new Set();
  const [allocate, release] = [engine.allocate.bind(engine), engine.release.bind(engine)];
  engine.allocate = (...shape) => [...held.add(allocate(...shape))].at(-1);
  engine.release = (tensor) => (held.delete(tensor), release(tensor));
  let maxTensorCount = 0;
  await startTestWorker(coordinator, {
    engine,
    yieldToEventLoop: () => (
      (maxTensorCount = Math.max(maxTensorCount, held.size)),
      setImmediate()
    ),
  });
  await runSweepToCompletion(
    coordinator,
    createSweep({ runs: [1, 2, 3, 4, 5, 6].map((seed) => createSweepEntry({ seed })) }),
  );
  expect(maxTensorCount).toBeGreaterThan(0);
  await expect.poll(() => held.size, { timeout: 60_000 }).toBe(0);
});

test.each([
  ["token", (joinLink) => ({ joinLink: `${joinLink}0` })],
  ["builds", () => ({ buildHash: "other" })],
  ["not a join link", () => ({ joinLink: "127.0.0.1" })],
])(
  "a worker that is permanently rejected exits with one message: %s",
  async (cause, createOptions) => {
    const coordinator = await startTestCoordinator();
    await coordinator.submitSweep(createSweep());
    const { ended, received, events } = await startTestWorker(
      coordinator,
      createOptions(coordinator.joinLink),
    );
    await expect(ended).rejects.toThrow(InputError);
    await expect(ended).rejects.toThrow(cause);
    expect(events).toEqual([]);
    expect(received.filter(({ type }) => type !== "refused")).toEqual([]);
  },
);
