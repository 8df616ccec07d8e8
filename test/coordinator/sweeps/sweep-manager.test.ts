import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { formatOfflineStatusSections } from "../../../cli/output/offline-status.js";
import { readModel } from "../../../storage/model-store.js";
import { readSweepSnapshots } from "../../../storage/sweep-snapshots.js";
import { DATA_RETRY_MS } from "../../../coordinator/sweeps/sweep-manager.js";
import { InputError } from "../../../common/errors.js";
import { createTemporaryDirectory } from "../../helpers/temporary-files.js";
import {
  startTestCoordinator,
  testDataset,
  runSweepToCompletion,
  startTestWorker,
  createSweepEntry,
  createSweep,
  trainWithSingleWorker,
  trainSteps,
} from "../../helpers/local-cluster.js";

const getTasks = ({ received }) => received.filter(({ type }) => type === "task");

async function trainAndStop(directory, steps) {
  const coordinator = await startTestCoordinator({ directory });
  await coordinator.submitSweep(createSweep({ split: "never" }), { isMainSweep: true });
  const { runs } = await trainSteps(coordinator, steps);
  await coordinator.close();
  return runs[0].step;
}

describe("reusing an output directory", () => {
  test("keeps finished runs untouched, and trains only new ones", async () => {
    const { directory, runs } = await trainWithSingleWorker();
    expect(getTasks((await trainWithSingleWorker(createSweep(), { directory })).worker)).toEqual(
      [],
    );
    const more = await trainWithSingleWorker(
      createSweep({ runs: [createSweepEntry(), createSweepEntry({ seed: 2 })] }),
      { directory },
    );
    expect(more.runs).toEqual([runs[0], expect.objectContaining({ seed: 2 })]);
  });

  test("trains a run again whose model is damaged or missing, and no other", async () => {
    const choose = { among: { rate: [0.01, 0.02] }, on: "dev" };
    const set = { maxSteps: 5 };
    const sweep = createSweep({
      runs: [
        createSweepEntry({ set }),
        createSweepEntry({ set, seed: 2 }),
        createSweepEntry({ set, choose }),
      ],
    });
    const { directory, runs, logLines: first } = await trainWithSingleWorker(sweep);
    expect(first.join("\n")).toMatch(/Finished demo 30 setnet seed 1 .*rate=0.02.*trial on dev/);
    const [plain, chosen] = [runs.find((run) => run.seed === 2), runs.find((run) => run.choice)];
    writeFileSync(join(directory, plain.model, "weights.safetensors"), "cut");
    rmSync(join(directory, chosen.model), { recursive: true });

    const again = await trainWithSingleWorker(sweep, { directory });
    expect(again.logLines.filter((line) => line.includes("is trained again"))).toHaveLength(2);
    expect(again.getStatus().sweeps[0].sinceStart.steps).toBe(plain.steps + chosen.steps);
    const identity = ({ id, weightsSha256 }) => [id, weightsSha256];
    expect(again.runs.map(identity)).toEqual(runs.map(identity));
    for (const { model } of runs) await readModel(join(directory, model));
  });

  test("separates the cost since startup from the sweep's total and from other sweeps", async () => {
    const directory = createTemporaryDirectory();
    const reached = await trainAndStop(directory, 5);
    const stopped = async () =>
      formatOfflineStatusSections(directory, await readSweepSnapshots(directory)).join("\n");
    expect(await stopped()).toMatch(/pm2 logs[^]*Sweep test has 1 run left. To resume/);

    const resumed = await trainWithSingleWorker(createSweep(), { directory });
    const [{ steps }] = resumed.runs;
    expect(resumed.getStatus().sweeps).toMatchObject([
      { summary: { steps }, sinceStart: { steps: steps - reached } },
    ]);
    expect(await stopped()).not.toContain("left");

    const other = createSweep({
      name: "other",
      runs: [createSweepEntry({ set: { maxSteps: 5 } })],
    });
    const [{ summary, sinceStart }] = (
      await trainWithSingleWorker(other, { directory })
    ).getStatus().sweeps;
    expect(summary.steps).toBe(sinceStart.steps);
  });

  test("does not reuse a result from other test data, and keeps both", async () => {
    const { directory } = await trainWithSingleWorker();
    const loadDataset = async () => ({ ...testDataset, test: testDataset.test.slice(1) });
    const { runs } = await trainWithSingleWorker(createSweep(), { directory, loadDataset });
    expect(new Set(runs.map(({ model }) => model)).size).toBe(2);
    expect(runs[1].weightsSha256).toBe(runs[0].weightsSha256);
  });

  test("resumes from the exact step of any stop, to the same weights, and then deletes the checkpoints", async () => {
    const directory = createTemporaryDirectory();
    let step = 0;
    for (const steps of [5, 14, 9, 11]) {
      const reached = await trainAndStop(directory, steps);
      expect(reached).toBeGreaterThan(step);
      step = reached;
    }
    const { runs, worker } = await trainWithSingleWorker(createSweep({ split: "always" }), {
      directory,
    });
    expect(getTasks(worker)[0].spec.step).toBe(step);
    const [baseline] = (await trainWithSingleWorker()).runs;
    expect(runs[0].weightsSha256).toBe(baseline.weightsSha256);
    expect(runs[0].shardedLabels).toBe(baseline.shardedLabels);
    expect(readdirSync(join(directory, "checkpoints"))).toEqual([]);
  });

  test("reports a corrupt checkpoint, and resumes from the previous one", async () => {
    const directory = createTemporaryDirectory();
    const earlier = await trainAndStop(directory, 3);
    await trainAndStop(directory, 3);
    const name = readdirSync(join(directory, "checkpoints")).find(
      (one) => !one.includes("previous"),
    );
    const path = join(directory, "checkpoints", name);
    writeFileSync(path, readFileSync(path).subarray(0, -1));
    const { logLines, worker } = await trainWithSingleWorker(createSweep(), { directory });
    expect(logLines.join("\n")).toContain(`${path} is damaged`);
    expect(getTasks(worker)[0].spec.step).toBe(earlier);
  });

  test("refuses a damaged results.json, leaves it alone, and rebuilds it once it is moved away", async () => {
    const { directory, runs } = await trainWithSingleWorker();
    const path = join(directory, "results.json");
    writeFileSync(path, '{"format": 1, "runs": [');
    const coordinator = await startTestCoordinator({ directory });
    await expect(runSweepToCompletion(coordinator)).rejects.toThrow(`${path} is damaged`);
    expect(readFileSync(path, "utf8")).toBe('{"format": 1, "runs": [');
    rmSync(path);
    await runSweepToCompletion(coordinator);
    expect(JSON.parse(readFileSync(path, "utf8")).runs).toEqual(runs);
  });

  test("keeps the port and the tokens, so that a worker reconnects automatically", async () => {
    const first = await startTestCoordinator();
    await startTestWorker(first);
    await first.waitForStatus(({ workers }) => workers.length === 1);
    await first.close();
    const second = await startTestCoordinator({ directory: first.directory });
    expect(second.joinLink).toBe(first.joinLink);
    expect(await runSweepToCompletion(second)).toHaveLength(1);
  });
});

test.each([
  ["labeled size", { runs: [createSweepEntry(), createSweepEntry({ labeled: 201 })] }],
  ["no setting", { runs: [createSweepEntry(), createSweepEntry({ set: { hiden: 3 } })] }],
  ["magic", { runs: [createSweepEntry(), createSweepEntry({ method: "magic" })] }],
  ["at name", { name: "../outside" }],
  ["at runs.0.dataset", { runs: [createSweepEntry({ dataset: "data/own" })] }],
  ["train", { runs: [createSweepEntry({ train: "own.tsv" })] }],
])("a sweep with one invalid field is rejected, and nothing is stored: %s", async (cause, bad) => {
  const coordinator = await startTestCoordinator();
  const submitting = coordinator.submitSweep(createSweep(bad));
  await expect(submitting).rejects.toThrow(InputError);
  await expect(submitting).rejects.toThrow(cause);
  expect(coordinator.getStatus()).toMatchObject({ runs: [], sweeps: [] });
  expect(readdirSync(coordinator.directory).sort()).toEqual([".lock", "coordinator.json"]);
});

test("equivalent run requests are trained once", async () => {
  const coordinator = await startTestCoordinator();
  const runs = [
    createSweepEntry({ labeled: "all" }),
    createSweepEntry({ labeled: testDataset.train.length }),
  ];
  expect(await coordinator.submitSweep(createSweep({ runs }))).toMatchObject({ runs: 1 });
});

test("submitted sweeps resume after a restart, except cancelled ones, which keep their progress", async () => {
  const first = await startTestCoordinator();
  await first.submitSweep(createSweep({ name: "dropped", split: "never" }));
  await trainSteps(first, 4);
  await first.submitSweep(createSweep({ name: "kept", runs: [createSweepEntry({ seed: 2 })] }));
  expect(await first.cancelSweeps("dropped")).toEqual(["dropped"]);
  expect(await first.waitForSweep("dropped")).toMatchObject({ state: "cancelled" });
  await expect(first.cancelSweeps("other")).rejects.toThrow("dropped, kept");
  await first.close();
  expect(await first.waitForSweep("kept")).toMatchObject({ state: "running" });

  const second = await startTestCoordinator({ directory: first.directory });
  expect(second.getStatus().sweeps).toMatchObject([
    {
      name: "dropped",
      state: "cancelled",
      runs: 1,
      progress: first.getStatus().sweeps[0].progress,
    },
    { name: "kept" },
  ]);
  expect(second.getStatus().runs[0]).toMatchObject({ state: "cancelled", step: 4 });
  await second.submitSweep(createSweep({ name: "dropped" }));
  await second.waitForStatus(({ runs }) => runs[0].state === "running" && runs[0].step === 4);
  await startTestWorker(second);
  for (const name of ["kept", "dropped"]) {
    expect(await second.waitForSweep(name)).toMatchObject({ state: "done" });
    expect(existsSync(join(first.directory, "sweeps", name, "results.json"))).toBe(true);
  }
});

test("a submitted sweep that is done is shown after a restart without its data, and may be added to", async () => {
  const first = await startTestCoordinator();
  const worker = await startTestWorker(first);
  const runs = [1, 2].map((seed) => createSweepEntry({ seed, set: { maxSteps: 5 } }));
  await first.submitSweep(createSweep({ runs: [runs[0]] }));
  await first.waitForSweep("test");
  // Otherwise it would reconnect to the next coordinator and finish the run that must stay unfinished.
  await worker.stop();
  await first.close();

  const loadDataset = vi.fn(async () => testDataset);
  const second = await startTestCoordinator({ directory: first.directory, loadDataset });
  expect(loadDataset).not.toHaveBeenCalled();
  expect(second.getStatus().sweeps).toMatchObject([
    { state: "done", finishedRuns: 1, progress: 1 },
  ]);
  expect(second.getStatus().runs).toEqual(first.getStatus().runs);
  expect(await second.submitSweep(createSweep({ runs }))).toMatchObject({
    state: "running",
    runs: 2,
  });
  await second.close();

  const third = await startTestCoordinator({ directory: first.directory });
  expect(third.getStatus().sweeps).toMatchObject([{ state: "running", finishedRuns: 1 }]);
});

test("a stopped main sweep is listed after a restart, and resumes in its directory when it is submitted", async () => {
  const first = await startTestCoordinator();
  const { directory } = first;
  await first.submitSweep(createSweep(), { isMainSweep: true });
  await trainSteps(first, 4);
  await first.close();

  const second = await startTestCoordinator({ directory });
  const other = await second.submitSweep(
    createSweep({ name: "other", runs: [createSweepEntry({ seed: 2 })] }),
  );
  expect(other.folder).toBe(join(directory, "sweeps", "other"));
  expect(second.getStatus().unfinished).toEqual([
    { sweep: "test", folder: directory, runs: 1, failed: [] },
  ]);
  expect(await second.submitSweep(createSweep())).toMatchObject({ folder: directory });
  expect(second.getStatus().unfinished).toEqual([]);
  await second.waitForStatus(({ runs }) => runs[0].step === 4);
});

test("a sweep waits for its data and reports the cause while another runs, and starts once the data is available", async () => {
  const timers = vi.spyOn(globalThis, "setTimeout");
  onTestFinished(() => timers.mockRestore());
  const available = new Set(["demo"]);
  const coordinator = await startTestCoordinator({
    async loadDataset(name) {
      if (!available.has(name)) throw new InputError("No network. Use --data-dir.");
      return { ...testDataset, name };
    },
  });
  await startTestWorker(coordinator);
  const sweep = createSweep({ name: "paper", runs: [createSweepEntry({ dataset: "geo" })] });
  await expect(coordinator.submitSweep(sweep)).rejects.toThrow("No network");
  expect(
    await coordinator.submitSweep(sweep, { isMainSweep: true, waitForData: true }),
  ).toMatchObject({ state: "waiting", problem: "No network. Use --data-dir." });
  expect(coordinator.logLines.join("\n")).toContain("Use --data-dir");
  await coordinator.submitSweep(createSweep({ name: "demo" }));
  await coordinator.waitForSweep("demo");
  expect(existsSync(join(coordinator.directory, "results.json"))).toBe(false);

  available.add("geo");
  const [retry] = timers.mock.calls.findLast(([, ms]) => ms === DATA_RETRY_MS);
  retry();
  expect(await coordinator.waitForSweep("paper")).toMatchObject({
    state: "done",
    folder: coordinator.directory,
  });
});
