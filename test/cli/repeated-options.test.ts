import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { COMMANDS, DATA_COMMANDS } from "../../cli/commands/index.js";
import { createProgram } from "../../cli/program.js";
import { buildUploadedSweep } from "../../experiments/sweep-file/uploaded-sweep.js";
import { loadSweep } from "../../library/load-sweep.js";
import { InputError } from "../../common/errors.js";
import { runSetnet } from "../helpers/cli.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";

/** The options that `setnet PATH ARGS` would run with. */
function parseOptions(path: string[], args: string[]) {
  const command = path.reduce(
    (parent, name) => parent.commands.find((child) => child.name() === name),
    createProgram(),
  );
  command.parseOptions(args);
  return command.opts();
}

test.each([
  ...COMMANDS.map((spec) => ({ path: [spec.name], spec })),
  ...DATA_COMMANDS.map((spec) => ({ path: ["data", spec.name], spec })),
])("each option of $path keeps both of two values, or refuses them", ({ path, spec }) => {
  for (const option of spec.options ?? []) {
    if (!option.required && !option.optional) continue;
    const values = option.argChoices ?? (/fraction/.test(option.flags) ? ["0", "1"] : ["1", "2"]);
    const [first, second] = values;
    let outcome;
    try {
      const options = parseOptions(path, [option.long, first, option.long, second]);
      outcome = String(options[option.attributeName()]);
    } catch (error) {
      expect(error).toBeInstanceOf(InputError);
      outcome = error.message;
    }
    expect(outcome).toBeOneOf([
      `${first},${second}`,
      expect.stringContaining(`\`${option.long} ${first}\` and \`${option.long} ${second}\``),
    ]);
  }
});

test("the same value may be repeated, and opposite flags are refused", () => {
  expect(parseOptions(["train"], ["--out", "a", "--out=a"]).out).toBe("a");
  expect(() => parseOptions(["train"], ["--no-link", "--link"])).toThrow(/--no-link.*--link/);
});

test("a repeated list or setting gives a run for each value", async () => {
  const args = "--dataset demo --seed 1 --seed 2 --set hidden=8 --set hidden=16".split(" ");
  const { dataset, seed, set } = parseOptions(["submit"], args);
  const { runs } = await loadSweep(undefined, { dataset, seed, set });
  const combinations = runs.map((run) => `${run.seed} ${run.set.hidden}`);
  expect(combinations.sort()).toEqual(["1 16", "1 8", "2 16", "2 8"]);
});

describe("several files of pairs", () => {
  const directory = createTemporaryDirectory();
  function writeFile(name, text) {
    writeFileSync(join(directory, name), text);
    return join(directory, name);
  }
  const first = writeFile("a.tsv", "lakes\t(lake all)\nrivers\t(river all)\n");
  const second = writeFile("b.csv", "form,question\n(city all),cities\n(stream all),rivers\n");
  const listUtterances = (pairs) => pairs.map(({ utterance }) => utterance);
  const EXPECTED = ["lakes", "rivers", "cities", "rivers"];

  test("are all read, from options and from a sweep file", async () => {
    const args = ["--train", first, "--train", second, "--test", first, "--test", second];
    const { train, test } = parseOptions(["submit"], args);
    const sweepFile = writeFile("sweep.yaml", "train: [a.tsv, b.csv]\ntest: [a.tsv, b.csv]");
    const sweeps = [await loadSweep(undefined, { train, test }), await loadSweep(sweepFile)];
    for (const { data } of sweeps) {
      expect([data.train, data.test].map(listUtterances)).toEqual([EXPECTED, EXPECTED]);
    }
  });

  test("are located by file and line in `data check`", async () => {
    const args = ["data", "check", "a.tsv", "b.csv"];
    const { code, stdout } = await runSetnet(args, { cwd: directory });
    expect(code).toBe(0);
    expect(stdout).toMatch(/^4 pairs[^]*line 2 of a\.tsv: \(river all\)\s+line 3 of b\.csv/);
  });

  test("are refused in a sweep from the dashboard", () => {
    const posted = { text: JSON.stringify({ train: [first, second] }), fileName: "sweep.json" };
    expect(() => buildUploadedSweep(posted, () => undefined)).toThrow(/`train` names a file/);
  });

  test("a list of unlabeled files is not read as utterances", async () => {
    const sweepFile = writeFile("logs.yaml", "train: a.tsv\nunlabeled: [a.txt, b.txt]");
    await expect(loadSweep(sweepFile)).rejects.toThrow(/unlabeled: .*file names/);
  });
});
