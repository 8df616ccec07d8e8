/**
 * The stored files of release 0.1.0, written by test/fixtures/generate.js. A failure here means that
 * users' files no longer open, parse or resume: fix the code or add a migration, and keep the fixtures.
 */
import { cpSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { join as joinPath } from "node:path";
import { expect, test } from "vitest";
import { readConnectionInfo } from "../../storage/coordinator-file.js";
import { readJournal } from "../../storage/journal.js";
import { isDirectoryLocked } from "../../storage/directory-lock.js";
import { readModel } from "../../storage/model-store.js";
import { readResults } from "../../storage/results-file.js";
import { readRunHistory, readPredictions } from "../../storage/run-artifacts.js";
import { loadDataset } from "../../datasets/benchmarks/load-dataset.js";
import { createCustomDataset } from "../../datasets/custom/create-dataset.js";
import { loadParser } from "../../library/index.js";
import { decodeSafetensors, encodeSafetensors } from "../../storage/safetensors.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";
import { startTestCoordinator, startTestWorker } from "../helpers/local-cluster.js";

const FIXTURES = joinPath(import.meta.dirname, "../fixtures/0.1.0");
const readJson = (...parts) => JSON.parse(readFileSync(joinPath(...parts), "utf8"));
const expected = readJson(FIXTURES, "expected.json");

const demo = await loadDataset("demo", {});
const smallDemo = {
  ...demo,
  train: demo.train.slice(0, 60),
  dev: demo.dev.slice(0, 5),
  test: demo.test.slice(0, 5),
};

function copyFixture(name) {
  const directory = createTemporaryDirectory();
  cpSync(joinPath(FIXTURES, name), directory, { recursive: true });
  return directory;
}

function getOnlyFile(...parts) {
  const [name, ...others] = readdirSync(joinPath(...parts));
  expect(others).toEqual([]);
  return joinPath(...parts, name);
}

/** Starts a coordinator on a copy of the output directory, whose lock has expired. */
function startCoordinator(directory) {
  utimesSync(getOnlyFile(directory, ".lock"), 1, 1);
  return startTestCoordinator({
    directory,
    loadDataset: async (source) => (source === "demo" ? smallDemo : createCustomDataset(source)),
  });
}

test("results 1, journal 1, access 1 and lock 1 are read with every field", async () => {
  const directory = copyFixture("output");
  const results = await readResults(directory);
  expect(results).toMatchObject(readJson(directory, "results.json"));
  const [result] = results.runs;
  expect({ format: 1, ...(await readRunHistory(directory, result)) }).toMatchObject(
    readJson(directory, result.losses),
  );
  expect({ format: 1, ...(await readConnectionInfo(directory)) }).toEqual(
    readJson(directory, "coordinator.json"),
  );
  for (const path of [directory, joinPath(directory, "sweeps", "orders")]) {
    const journal = { format: 1, ...(await readJournal(path)) };
    expect(journal).toMatchObject(readJson(path, "journal.json"));
  }
  expect(await readPredictions(directory, result)).toHaveLength(smallDemo.test.length);
  utimesSync(getOnlyFile(directory, ".lock"), new Date(), new Date());
  expect(await isDirectoryLocked(directory)).toBe(true);
});

test("model 1 parses as it did", async () => {
  const directory = joinPath(FIXTURES, "output");
  const predictions = await readPredictions(directory, (await readResults(directory)).runs[0]);
  for (const [name, parses] of [
    ["output", predictions.map(({ utterance, predicted }) => ({ utterance, form: predicted }))],
    ["orders-model", expected.parses],
  ]) {
    const parser = await loadParser(joinPath(FIXTURES, name));
    for (const { utterance, form } of parses)
      expect((await parser.parse(utterance, { minConfidence: 0 })).form ?? "").toBe(form);
  }
});

test("weights load when sorted by name and without metadata, as Python's safetensors saves them", async () => {
  const directory = copyFixture("orders-model");
  const path = joinPath(directory, "weights.safetensors");
  const { tensors } = decodeSafetensors(readFileSync(path));
  const sorted = tensors.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  expect(sorted).not.toEqual(tensors);
  writeFileSync(path, Buffer.concat(encodeSafetensors({ tensors: sorted })));
  expect(await readModel(directory)).toEqual(await readModel(joinPath(FIXTURES, "orders-model")));
});

test("checkpoint 2 resumes under the same run id, to the weights that the release reached", async () => {
  const coordinator = await startCoordinator(copyFixture("output"));
  expect(coordinator.joinLink).toContain("fake-worker-token-for-tests");
  await coordinator.resumeSweeps();
  await startTestWorker(coordinator);
  for (const { sweep, id, step, steps, weightsSha256 } of expected.runs) {
    await coordinator.waitForSweep(sweep);
    expect(coordinator.getResults(sweep).runs).toMatchObject([{ id, steps, weightsSha256 }]);
    expect(coordinator.logLines.join("\n")).toContain(`from step ${step}.`);
  }
});

test("a checkpoint of a newer format fails its run and stays unchanged", async () => {
  const directory = copyFixture("output");
  const path = getOnlyFile(directory, "sweeps/setnet/checkpoints");
  const newer = readFileSync(path, "latin1")
    .replace('"setnetFormat":"2"', '"setnetFormat":"9"')
    .replace('"F32"', '"I32"');
  writeFileSync(path, newer, "latin1");
  const coordinator = await startCoordinator(directory);
  await coordinator.resumeSweeps("setnet");
  expect(await coordinator.waitForSweep("setnet")).toMatchObject({ state: "failed" });
  expect(coordinator.logLines.join("\n")).toContain(`${path} has format 9`);
  await coordinator.close();
  expect(readFileSync(getOnlyFile(directory, "sweeps/setnet/checkpoints"), "latin1")).toBe(newer);
});

test("a run whose checkpoints were deleted warns that it restarts at step 0", async () => {
  const directory = copyFixture("output");
  const coordinator = await startCoordinator(directory);
  await coordinator.resumeSweeps("setnet");
  await coordinator.waitForStatus(({ runs }) => runs.some(({ state }) => state === "running"));
  await coordinator.close();
  rmSync(joinPath(directory, "sweeps/setnet/checkpoints"), { recursive: true });
  const restarted = await startTestCoordinator({
    directory,
    loadDataset: async () => smallDemo,
  });
  await restarted.waitForStatus(({ runs }) => runs.some(({ state }) => state === "running"));
  expect(restarted.logLines.join("\n")).toMatch(
    new RegExp(`reached step ${expected.runs[0].step}, but has no checkpoint.*restarts at step 0`),
  );
});
