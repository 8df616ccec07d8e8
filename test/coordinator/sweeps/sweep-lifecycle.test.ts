import { existsSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { describe, expect, test, vi } from "vitest";
import { formatResultsTable } from "../../../cli/output/results-table.js";
import { connectToCoordinator } from "../../../coordinator/admin-client.js";
import { createCustomDataset } from "../../../datasets/custom/create-dataset.js";
import { readTables } from "../../../report/tables/read-tables.js";
import { runSetnet } from "../../helpers/cli.js";
import { createTemporaryDirectory } from "../../helpers/temporary-files.js";
import {
  startTestCoordinator,
  testDataset,
  startTestWorker,
  createSweepEntry,
  createSweep,
  trainSteps,
} from "../../helpers/local-cluster.js";

const createShortRun = (options = {}) => createSweepEntry({ set: { maxSteps: 4 }, ...options });

async function runSweep(coordinator, options = {}, submitOptions = {}) {
  const sweep = createSweep({ runs: [createShortRun()], ...options });
  const worker = await startTestWorker(coordinator);
  await coordinator.submitSweep(sweep, submitOptions);
  const status = await coordinator.waitForSweep(sweep.name);
  await worker.stop();
  return status;
}

async function restartCoordinator(coordinator, options = {}) {
  await coordinator.close();
  return startTestCoordinator({ directory: coordinator.directory, ...options });
}

function fetchApi({ dashboardLink }, path) {
  const { origin, hash } = new URL(dashboardLink);
  const token = /token=([\w-]+)/.exec(hash)[1];
  return fetch(`${origin}/api/${path}`, { headers: { authorization: `Bearer ${token}` } });
}

const customData = {
  name: "pairs",
  unorderedOperators: [],
  train: ["red", "blue", "green", "black"].map((color) => ({
    utterance: `paint it ${color}`,
    form: `( paint ${color} )`,
  })),
  test: [{ utterance: "paint it red", form: "( paint red )" }],
};
const loadCustomData = async (data) => createCustomDataset(data);
const customSweep = {
  data: customData,
  folds: 0,
  runs: [
    createSweepEntry({
      dataset: "pairs",
      labeled: "all",
      method: "supervised",
      set: { maxSteps: 12 },
    }),
  ],
};

describe("after a restart", () => {
  test.each([false, true])(
    "a finished run is served while another sweep queues the same run (main: %s)",
    async (isMainSweep) => {
      const first = await startTestCoordinator();
      await runSweep(first, {}, { isMainSweep });
      const [{ id }] = first.getResults("test").runs;
      const second = await restartCoordinator(first);
      await second.submitSweep(createSweep({ name: "other", runs: [createShortRun()] }));

      const earlierRuns = await (await fetchApi(second, "earlier-runs")).json();
      const finishedRuns = [...second.getStatus().runs, ...earlierRuns].filter(
        (run) => run.accuracy,
      );
      expect(finishedRuns).toMatchObject([{ id, sweep: "test" }]);
      expect(await (await fetchApi(second, `runs/${id}`)).json()).toMatchObject({ result: { id } });
      expect((await fetchApi(second, `runs/${id}/model/weights.safetensors`)).status).toBe(200);
    },
  );

  test("a paused sweep and its runs keep their progress", async () => {
    const first = await startTestCoordinator();
    await first.submitSweep(createSweep());
    await trainSteps(first, 10);
    await first.pauseSweeps();
    const { runs, sweeps } = first.getStatus();
    expect(runs[0].state).toBe("paused");
    expect(sweeps[0].progress).toBeGreaterThan(0);

    const third = await restartCoordinator(await restartCoordinator(first));
    expect(third.getStatus().runs).toEqual(runs);
    expect(third.getStatus().sweeps).toMatchObject([
      { state: "paused", progress: sweeps[0].progress },
    ]);
  });

  test.each([false, true])(
    "more sizes under one name are one sweep (main: %s)",
    async (isMainSweep) => {
      const first = await startTestCoordinator();
      await runSweep(first, {}, { isMainSweep });
      const second = await restartCoordinator(first);
      await second.submitSweep(createSweep({ runs: [createShortRun({ labeled: 40 })] }));
      for (const restarts of [0, 1]) {
        const coordinator = restarts ? await restartCoordinator(second) : second;
        const { sweeps, runs } = coordinator.getStatus();
        expect(sweeps).toMatchObject([{ name: "test", runs: 2, finishedRuns: 1 }]);
        expect(runs).toMatchObject([{ labeled: 30, state: "done" }, { labeled: 40 }]);
        expect(await (await fetchApi(coordinator, "earlier-runs")).json()).toEqual([]);
      }
    },
  );

  test.each([
    ["getStatus", "paused"],
    ["resumeSweeps", "running"],
    ["cancelSweeps", "cancelled"],
  ])(
    "a journaled sweep is listed while its data loads, and %s leaves it %s",
    async (action, state) => {
      const first = await startTestCoordinator({ loadDataset: loadCustomData });
      await first.submitSweep(createSweep(customSweep));
      await first.pauseSweeps();
      const loadStarted = Promise.withResolvers<void>();
      const loadAllowed = Promise.withResolvers<void>();
      const restarting = restartCoordinator(first, {
        async loadDataset(data) {
          loadStarted.resolve();
          await loadAllowed.promise;
          return loadCustomData(data);
        },
      });
      await loadStarted.promise;
      const client = await connectToCoordinator(first.directory);
      expect((await client.getStatus()).sweeps).toMatchObject([
        {
          name: "test",
          state: "paused",
          runs: 1,
          problem: expect.stringContaining("being loaded"),
        },
      ]);
      await client[action]();
      loadAllowed.resolve();
      expect((await restarting).getStatus().sweeps).toMatchObject([{ state, problem: undefined }]);
    },
  );

  test("a later submission resumes though an earlier one of its sweep is finished", async () => {
    const first = await startTestCoordinator();
    await runSweep(first);
    await first.submitSweep(createSweep({ runs: [createShortRun({ seed: 2 })] }));
    await first.submitSweep(createSweep({ runs: [createShortRun()] }));
    await first.submitSweep(createSweep({ runs: [createShortRun({ seed: 2 })] }));
    const third = await restartCoordinator(await restartCoordinator(first));
    expect(third.getStatus().sweeps).toMatchObject([
      { state: "running", runs: 2, finishedRuns: 1 },
    ]);
  });

  test.each([false, true])(
    "a cancelled sweep resumes by its name (main: %s)",
    async (isMainSweep) => {
      const first = await startTestCoordinator({ loadDataset: loadCustomData });
      const { folder: directory } = await first.submitSweep(
        createSweep({ ...customSweep, split: "never" }),
        {
          isMainSweep,
        },
      );
      const { step } = (await trainSteps(first, 3)).runs[0];
      await first.cancelSweeps();
      expect(await first.resumeSweeps()).toEqual([]);
      expect(await first.resumeSweeps("test")).toEqual(["test"]);
      await first.cancelSweeps();

      const second = await restartCoordinator(first, { loadDataset: loadCustomData });
      expect(second.getStatus().sweeps).toMatchObject([{ state: "cancelled" }]);
      const resumedNames = await Promise.all([
        second.resumeSweeps("test"),
        second.resumeSweeps("test"),
      ]);
      expect(resumedNames.flat()).toEqual(["test"]);
      await startTestWorker(second);
      expect(await second.waitForSweep("test")).toMatchObject({
        state: "done",
        runs: 1,
        folder: directory,
      });
      expect(second.logLines.join()).toContain(`from step ${step}.`);
      await vi.waitFor(() => expect(existsSync(join(directory, "submitted"))).toBe(false), 30_000);
    },
  );
});

test("runs under one name with other scoring or other pairs are distinct rows, never averaged", async () => {
  let currentDataset = testDataset;
  const coordinator = await startTestCoordinator({ loadDataset: async () => currentDataset });
  await runSweep(coordinator);
  await runSweep(coordinator, { scoreOn: "dev" });
  currentDataset = { ...testDataset, test: testDataset.test.slice(1) };
  await runSweep(coordinator, { runs: [createShortRun(), createShortRun({ seed: 2 })] });

  const { runs } = (await restartCoordinator(coordinator)).getStatus();
  const [oldHash, , newHash] = runs.map(({ dataHash }) => dataHash.slice(0, 6));
  expect(runs.map(({ title }) => title.replace(/^.*\), /, ""))).toEqual([
    `scored on test, data ${oldHash}`,
    "scored on dev",
    `scored on test, data ${newHash}`,
    `scored on test, data ${newHash}`,
  ]);
  const scoredRuns = runs.map((run, index) => ({ ...run, accuracy: { tree: 10 * 2 ** index } }));
  const table = formatResultsTable(scoredRuns);
  expect(table).toMatch(new RegExp(`data ${oldHash} +10.0$`, "m"));
  expect(table).toMatch(/scored on dev +20.0$/m);
  expect(table).toMatch(new RegExp(`data ${newHash} +60.0$`, "m"));
  const otherSizes = [scoredRuns[0], { ...scoredRuns[1], labeled: 60 }];
  expect(formatResultsTable(otherSizes)).not.toMatch(/^mean/m);

  const { sections, results } = await readTables(coordinator.directory);
  expect(sections[1].title).toContain(`earlier data ${oldHash}`);
  expect(results).toMatchObject([
    { scoredOn: "test", seeds: 2, dataHash: runs[2].dataHash },
    { scoredOn: "test", seeds: 1, dataHash: runs[0].dataHash },
    { scoredOn: "dev", seeds: 1 },
  ]);
});

test("a sweep that is done, failed or cancelled retains no dataset", async () => {
  setFlagsFromString("--expose-gc");
  const collectGarbage = runInNewContext("gc");
  const references = [];
  const coordinator = await startTestCoordinator({
    async loadDataset(data) {
      const loaded = createCustomDataset(data);
      references.push(new WeakRef(loaded.train), new WeakRef(data));
      return loaded;
    },
  });
  await runSweep(coordinator, customSweep);
  const unstorableRun = { ...customSweep.runs[0], set: { hidden: 16, maxSteps: 12 } };
  mkdirSync(join(coordinator.directory, "sweeps", "failed"));
  writeFileSync(join(coordinator.directory, "sweeps", "failed", "models"), "not a directory");
  await runSweep(coordinator, { ...customSweep, name: "failed", runs: [unstorableRun] });
  await coordinator.submitSweep(createSweep({ ...customSweep, name: "cancelled" }));
  await coordinator.cancelSweeps();
  const states = coordinator.getStatus().sweeps.map(({ state }) => state);
  expect(states).toEqual(["done", "failed", "cancelled"]);
  await vi.waitFor(
    () => {
      collectGarbage();
      expect(references.map((reference) => Boolean(reference.deref()))).toEqual(
        Array(6).fill(false),
      );
    },
    { timeout: 20_000, interval: 200 },
  );
});

describe("delete", () => {
  test("removes an ended sweep's directory and nothing else, and frees its name", async () => {
    const coordinator = await startTestCoordinator();
    const { folder: directory } = await runSweep(coordinator);
    const [{ id }] = coordinator.getResults("test").runs;
    await coordinator.submitSweep(
      createSweep({ name: "test2", runs: [createSweepEntry({ seed: 2 })] }),
    );
    await coordinator.cancelSweeps();
    const linkedDirectory = createTemporaryDirectory();
    writeFileSync(join(linkedDirectory, "kept"), "");
    symlinkSync(linkedDirectory, join(directory, "link"), "junction");
    await fetchApi(coordinator, "earlier-runs");

    const { stdout } = await runSetnet(["delete", "TEST", "--out", coordinator.directory]);
    expect(stdout).toContain(directory);
    expect(readdirSync(join(coordinator.directory, "sweeps"))).toEqual(["test2"]);
    expect(readdirSync(linkedDirectory)).toEqual(["kept"]);
    expect(coordinator.getStatus().sweeps).toMatchObject([{ name: "test2" }]);
    expect((await fetchApi(coordinator, `runs/${id}`)).status).toBe(400);
    expect(await (await fetchApi(coordinator, "earlier-runs")).json()).toEqual([]);
    const resubmitted = await coordinator.submitSweep(createSweep({ runs: [createShortRun()] }));
    expect(resubmitted).toMatchObject({ state: "running", finishedRuns: 0 });
  });

  test("refuses an unfinished sweep, the main sweep, and a name that is a path", async () => {
    const coordinator = await startTestCoordinator();
    await runSweep(coordinator, { name: "main" }, { isMainSweep: true });
    await coordinator.submitSweep(createSweep());
    await expect(coordinator.deleteSweep("test")).rejects.toThrow(/is running.*setnet cancel test/);
    await coordinator.pauseSweeps();
    await expect(coordinator.deleteSweep("test")).rejects.toThrow("is paused");
    await expect(coordinator.deleteSweep("main")).rejects.toThrow("output directory");
    for (const name of ["", ".", "..", "../models", "test/.."])
      await expect(coordinator.deleteSweep(name)).rejects.toThrow("There is no sweep named");
    for (const path of ["results.json", "models", "sweeps/test/journal.json"])
      expect(existsSync(join(coordinator.directory, path))).toBe(true);
  });
});
