import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../scripts/root.js";
import { readResultsFile, runSetnet, TINY_MODEL_FLAGS } from "../helpers/cli.js";
import { createTemporaryFile, createTemporaryDirectory } from "../helpers/temporary-files.js";

const PAIRS = join(ROOT, "examples/orders/pairs.csv");

async function trainOnPairs(flags: string) {
  const out = createTemporaryDirectory();
  const common = ["--train", PAIRS, "--out", out, ...TINY_MODEL_FLAGS];
  const args = `--labeled 20 --workers 1 --set maxSteps=6 ${flags}`.split(" ");
  const { code, stdout, stderr } = await runSetnet(["train", ...common, ...args]);
  expect(code, stderr).toBe(0);
  expect(stdout + stderr).not.toMatch(/\b(sweep|seed|run)s?\b|aggregated|sharded/i);
  return { out, stdout, stderr };
}

test("one model on custom data is reported as a model, not as a sweep", async () => {
  const { stdout, stderr } = await trainOnPairs("--method supervised --folds 2");
  expect(stderr).toMatch(/^Training 1 model and 2 trials\.[^]*^Finished model: /m);
  expect(stdout).toMatch(/^Trained for [^]*Your model is in [^]*Estimated accuracy/);
});

test("several methods on custom data end with a table, an estimate and the next commands", async () => {
  const { out, stdout } = await trainOnPairs("--method supervised,setnet-plus --folds 2");
  expect(stdout).toMatch(/supervised +setnet-plus[^]*Your model \(method=/);
  expect(stdout).toMatch(
    /Estimated accuracy: .* on 20 held-out pairs[^]*precision[^]*setnet parse/,
  );
  expect(readResultsFile(out).runs.map(({ estimate }) => estimate.examples)).toEqual([20, 20]);
});

test("the library trains on pairs in memory", async () => {
  const { train, InputError } = await import("../../dist/library/index.js");
  const pairs = ["up", "down"].map((way) => ({ utterance: `go ${way}`, form: `go(${way})` }));
  const set = { maxSteps: 4, hidden: 8 };
  const options = { dev: pairs, out: createTemporaryDirectory(), workers: 1, engine: "wasm", set };
  const { shipped } = await train({ ...options, train: pairs });
  expect(existsSync(join(shipped.folder, "model.json"))).toBe(true);
  await expect(train({ ...options, train: [{ utterance: "go" }] })).rejects.toThrow(InputError);
});

test("`data check` lists every invalid row, and training names the first", async () => {
  const file = createTemporaryFile("a.tsv", "go up\tgo(up)\ngo down\tgo(down\nstay");
  const checked = await runSetnet(["data", "check", file, "--json"]);
  expect(checked.code).toBe(2);
  expect(JSON.parse(checked.stdout).problems).toMatchObject([{ line: 2 }, { line: 3 }]);
  const trained = await runSetnet(["train", "--train", file, "--out", createTemporaryDirectory()]);
  expect(trained.code).toBe(2);
  expect(trained.stderr).toMatch(/^error: .*a\.tsv, line 2: .*2 rows are broken/);
});
