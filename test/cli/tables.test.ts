import { beforeAll, expect, test } from "vitest";
import { readResultsFile, runSetnet } from "../helpers/cli.js";
import { createTemporaryFile, createTemporaryDirectory } from "../helpers/temporary-files.js";

const out = createTemporaryDirectory();
const vectors = createTemporaryFile("vectors.txt", "show 1 0 0 0\nvillas 0 1 0 0\nzebra 0 0 1 0\n");
const study = createTemporaryFile(
  "study.yaml",
  `dataset: demo
labeled: 20
set: { hidden: 16, maxSteps: 20, unlabeled: 40, beam: 1, probes: 2 }
grids:
  - method: [supervised, setnet]
  - choose: { among: { frequency: [1, 2] }, on: folds, folds: 2 }
`,
);
let trained;

beforeAll(async () => {
  trained = await runSetnet(["train", study, "--out", out, "--workers", "1", "--score-on", "dev"], {
    env: { SETNET_EMBEDDINGS: vectors },
  });
  expect(trained.code, trained.stderr).toBe(0);
});

test("train starts from the word vectors, and says what scored its runs", () => {
  expect(trained.stderr).toMatch(/has vectors for 2 of the \d+ words of demo/);
  expect(trained.stdout).toMatch(/^Dev accuracy[^]*frequency=chosen/);
  const expected = { wordVectors: 2, scoredOn: "dev", settings: { embedding: 4 } };
  expect(readResultsFile(out).runs).toMatchObject(Array(3).fill(expected));
});

test("tables prints text, Markdown, JSON and CSV", async () => {
  const printTables = async (...flags) => (await runSetnet(["tables", out, ...flags])).stdout;
  expect(await printTables()).toMatch(
    /dev pairs, with word vectors of width 4[^]*maxSteps=20[^]*study +7 +\d+ s/,
  );
  expect(await printTables("--markdown")).toMatch(/### DEMO, gain over supervised\n\n\| method/);
  const [{ rows }] = JSON.parse(await printTables("--json")).sections[0].tables;
  const { accuracy } = readResultsFile(out).runs.find((run) => run.method === "supervised");
  expect(rows[0]).toEqual(["supervised", { value: accuracy.tree }, "1"]);
  const lines = (await printTables("--csv")).trim().split("\n");
  expect(lines.map((line) => line.split(",").length)).toEqual(Array(1 + 3 * 3).fill(15));
});

test.each([
  [["tables", createTemporaryDirectory()], /holds no finished run/],
  [["tables", out, "--json", "--csv"], /cannot be used with/],
  [["train", "demo", "--out", out, "--embeddings", study], /study\.yaml, line 1/],
  [
    ["train", "demo", "--out", out, "--embeddings", vectors, "--set", "embedding=8"],
    /dimension 4, so embedding cannot be 8/,
  ],
])("invalid call %# gets one message and exit code 2", async (args, message) => {
  const { code, stdout, stderr } = await runSetnet(args);
  expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
  expect(stderr).toMatch(message);
});
