import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import {
  InputError,
  loadParser,
  loadSweep,
  readTables,
  serve,
  train,
} from "../../library/index.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";

const pairs = ["up", "down"].map((way) => ({ utterance: `go ${way}`, form: `go(${way})` }));
const out = join(createTemporaryDirectory(), "out");
const options = { train: pairs, dev: pairs, out };
const demo = await loadSweep("demo", { labeled: "10" });

test.each([
  ["Did you mean unlabeled?", () => train({ ...options, unlabelled: "log.txt" })],
  ["Did you mean test?", () => train({ ...options, tests: "test.csv" })],
  ["Did you mean method?", () => train({ ...options, methd: "supervised" })],
  ["Did you mean out?", () => train({ train: pairs }, { outt: out })],
  ["Did you mean workers?", () => train(demo, { out, worker: 1 })],
  ["Did you mean engine?", () => loadParser(out, { engin: "wasm" })],
  ["Did you mean minConfidence?", () => serve(out, { min_confidence: 0.5 })],
  ["Did you mean labeled?", () => loadSweep("demo", { labelled: "10" })],
  ["Wrong labeled: give a string", () => loadSweep("demo", { labeled: 10 })],
  ["Wrong workers: give a whole number", () => train({ ...options, workers: "2" })],
  ["Wrong onStatus: give a function", () => train({ ...options, onStatus: true })],
  ["Wrong out: give a string", () => train({ ...options, out: 5 })],
  ["Wrong allowHost: give a list", () => serve(out, { allowHost: "a" })],
  ["Wrong options: give an object", () => loadParser(out, null)],
  ["Wrong model: give a path", () => loadParser()],
  ["Wrong model: give a path", () => loadParser(new URL("data:,"))],
  ["Wrong metric", () => readTables(out, "trees")],
  ["give options with `out`", () => train(demo)],
  ["a sweep from `loadSweep`", () => train("demo", { out })],
  [`There is no model in ${out}.`, () => loadParser(pathToFileURL(out))],
])("an invalid call throws InputError: %s", async (message, call) => {
  const error = await call().catch((error) => error);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toContain(message);
  expect(existsSync(out)).toBe(false);
});

test("a rejected train call removes the directories that it created, and nothing else", async () => {
  const directory = createTemporaryDirectory();
  const expectRejection = (out) =>
    expect(train({ train: pairs }, { out })).rejects.toThrow(/at least 5/);
  await expectRejection(join(directory, "runs/mine"));
  await expectRejection(directory);
  expect(readdirSync(directory)).toEqual([]);
  writeFileSync(join(directory, "certificate.json"), "mine");
  await expectRejection(directory);
  expect(readdirSync(directory)).toContain("certificate.json");
});
