/** Directory arguments: which model a sweep's directory resolves to, and positional versus `--out`. */
import { dirname, join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import {
  readResultsFile,
  runSetnet,
  spawnSetnet,
  TINY_MODEL_FLAGS,
  waitUntil,
} from "../helpers/cli.js";
import { createTemporaryFile, createTemporaryDirectory } from "../helpers/temporary-files.js";

const root = createTemporaryDirectory();
const out = join(root, "sweeps", "mine");
let trained, newest;
beforeAll(async () => {
  const flags = "--dataset demo --labeled 10,16 --method supervised --workers 1 --set maxSteps=2";
  trained = await runSetnet(["train", ...flags.split(" "), ...TINY_MODEL_FLAGS, "--out", out]);
  newest = join(out, readResultsFile(out).runs.at(-1).model);
});

test("a sweep without a name is named after its dataset", () => {
  expect(trained.stderr).toContain("Sweep demo: 2 runs.");
});

test("each command names the model that it selects among several, and how to select another", async () => {
  const notice = `Using ${newest}, the newest of 2 models. To use another, name its directory in ${dirname(newest)}`;
  const calls = [
    ["parse", out, "the"],
    ["eval", out, createTemporaryFile("a.tsv", "the\t( f a )")],
    ["suggest", out, createTemporaryFile("a.txt", "the")],
  ];
  for (const call of calls) expect((await runSetnet(call)).stderr).toContain(notice);
  const serving = spawnSetnet(["serve", out, "--port", "0"]);
  await waitUntil(() => serving.stdout);
  serving.child.kill("SIGTERM");
  expect((await serving.ended).stderr).toContain(notice);
});

test("a coordinator's directory points to its sweeps", async () => {
  expect((await runSetnet(["parse", root, "the"])).stderr).toContain(`submitted to it: ${out}`);
});

test("a benchmark's model says which words it does not know", async () => {
  expect((await runSetnet(["parse", newest, "the"])).stderr).toBe("");
  expect((await runSetnet(["parse", newest, "the zebra?"])).stderr).toMatch(
    /^The model does not know: zebra\. .*placeholders.*\n$/,
  );
});

test.each(["status", "tables"])(
  "%s takes its directory positionally or as --out, but not both",
  async (command) => {
    const { code, stdout } = await runSetnet([command, out]);
    expect([code, stdout]).toEqual([0, (await runSetnet([command, "--out", out])).stdout]);
    const { stderr } = await runSetnet([command, out, "--out", root]);
    expect(stderr).toContain("Name the directory once");
  },
);
