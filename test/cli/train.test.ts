import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { loadDataset } from "../../datasets/benchmarks/load-dataset.js";
import {
  occupyPort,
  readResultsFile,
  runSetnet,
  spawnSetnet,
  TINY_MODEL_FLAGS,
  waitUntil,
} from "../helpers/cli.js";
import { createTemporaryFile, createTemporaryDirectory } from "../helpers/temporary-files.js";

const out = createTemporaryDirectory();
const SWEEP = ["demo", "--labeled", "300", "--set", "hidden=32", "--set", "epochs=25"];
let trained;

beforeAll(async () => {
  trained = await runSetnet(["train", ...SWEEP, "--workers", "1"], { env: { SETNET_OUT: out } });
  expect(trained.code, trained.stderr).toBe(0);
});

describe("train", () => {
  test("prints the stored results on stdout, and plain progress on stderr", () => {
    const getAccuracy = (name) =>
      readResultsFile(out).runs.find((run) => run.method === name).accuracy.tree;
    const figures = ["supervised", "setnet"].map((name) => getAccuracy(name).toFixed(1));
    expect(trained.stdout).toMatch(new RegExp(`demo +300 +${figures.join(" +")}`));
    expect(trained.stdout).toMatch(
      /synthetic[^]*Wall time.*aggregated step.*sharded label[^]*busy/,
    );
    expect(trained.stderr).toMatch(/shows the join link[^]*Engine: wasm/);
    expect(trained.stderr).toMatch(/Finished demo 300 setnet seed 1/);
    expect(trained.stderr).not.toContain("\u001b");
  });

  test("does not run a finished sweep again", async () => {
    const { runs } = readResultsFile(out);
    const again = await runSetnet(["train", ...SWEEP, "--out", out, "--workers", "0"]);
    expect(again.code).toBe(0);
    expect(again.stderr).toContain("2 already finished");
    expect(readResultsFile(out).runs).toEqual(runs);
  });

  const empty = createTemporaryDirectory();
  const damaged = createTemporaryDirectory();
  mkdirSync(join(damaged, "geo"));
  writeFileSync(join(damaged, "geo/train.txt"), "a\t( b )\nc");

  async function expectInputError(args, message) {
    const { runs } = readResultsFile(out);
    const { code, stdout, stderr } = await runSetnet(["train", "--out", out, ...args]);
    expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
    expect(stderr).toMatch(/^error: .*\n$/);
    expect(stderr).toMatch(message);
    expect(readResultsFile(out).runs).toEqual(runs);
  }

  test.each([
    ["a missing file", ["paper", "--data-dir", empty], /no such file.*data fetch/],
    ["a damaged file", ["--dataset", "geo", "--data-dir", damaged], /train\.txt, line 2/],
    ["a size above the data", ["demo", "--labeled", "30,801"], /801.*800|800.*801/],
    ["an unknown dataset", ["--dataset", "gio"], /"gio".*geo/],
    ["an unknown method", ["demo", "--method", "setnte"], /setnte.*supervised/],
    ["an unknown setting", ["demo", "--set", "hiden=8"], /hiden.*hidden/],
    ["a bad setting", ["demo", "--set", "dropout=2"], /dropout cannot be 2/],
    ["an unknown engine", ["demo", "--engine", "cuda"], /cuda.*wasm/],
    ["a bad number", ["demo", "--workers", "-1"], /--workers.*whole number/],
    ["no sweep", [], /Name a dataset/],
  ])("%s gets one message, and loses nothing", (_, args, message) =>
    expectInputError(args, message),
  );

  test("a busy port gets one message, and loses nothing", async () => {
    const { port, free } = await occupyPort();
    const args = ["demo", ...TINY_MODEL_FLAGS, "--port", port];
    await expectInputError(args, new RegExp(port)).finally(free);
  });
});

describe("status", () => {
  test("reads a directory that has no coordinator", async () => {
    const text = await runSetnet(["status", "--out", out]);
    expect(text.stdout).toMatch(/No coordinator[^]*demo +300/);
    const json = await runSetnet(["status", "--out", out, "--json"]);
    const { runs, workers } = JSON.parse(json.stdout);
    expect([runs.map((run) => run.state), workers]).toEqual([["done", "done"], []]);
  });

  test("fails on a directory without results", async () => {
    const { code, stderr } = await runSetnet(["status"], { cwd: createTemporaryDirectory() });
    expect([code, stderr]).toEqual([2, expect.stringMatching(/coordinator/)]);
  });
});

describe("a trained model", () => {
  const getModel = () => join(out, readResultsFile(out).runs[0].model);
  const QUESTIONS = ["list cabins with a pool", "count the villas in city0"];

  test("scores on its test file what training reported", async () => {
    const { test } = await loadDataset("demo");
    const rows = test.map(({ utterance, form }) => `${utterance.join(" ")}\t${form.join(" ")}`);
    const file = createTemporaryFile("test.tsv", rows.join("\n"));
    const { accuracy } = readResultsFile(out).runs[0];
    expect(accuracy.tree).toBeGreaterThan(20);
    const { stdout } = await runSetnet(["eval", getModel(), file, "--json"]);
    expect(JSON.parse(stdout)).toMatchObject({ examples: 200, accuracy });
  });

  test("keeps lines aligned, whether they are empty, too long or unfinished", async () => {
    const forms = (await runSetnet(["parse", getModel(), ...QUESTIONS])).stdout.split("\n");
    expect(forms).toEqual([
      expect.stringMatching(/^\( list/),
      expect.stringMatching(/^\( count/),
      "",
    ]);
    const input = `\uFEFF${QUESTIONS[0]}\r\n\n${"a ".repeat(1001)}\n${"b".repeat(300_000)}\n${QUESTIONS[1]}`;
    const { code, stdout, stderr } = await runSetnet(["parse", getModel()], { input });
    expect([code, stdout]).toEqual([0, `${forms[0]}\n\n\n\n${forms[1]}\n`]);
    expect(stderr).toMatch(/Line 3 .*limit.*\nLine 4 /);
  });

  test("answers a line before its input ends, and takes a sweep's directory", async () => {
    const parsing = spawnSetnet(["parse", out]);
    parsing.child.stdin.write(`${QUESTIONS[0]}\n`);
    await waitUntil(() => parsing.stdout.endsWith(")\n"));
    parsing.child.stdin.end();
    expect((await parsing.ended).code).toBe(0);
  });

  test("a missing model or file gets one message", async () => {
    for (const args of [
      ["parse", join(out, "none"), "a"],
      ["eval", getModel(), join(out, "none")],
    ]) {
      const { code, stderr } = await runSetnet(args);
      expect([code, stderr]).toEqual([2, expect.stringMatching(/^error: .*none.*\n$/)]);
    }
  });
});
