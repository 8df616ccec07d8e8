import { expect, test } from "vitest";
import { getSettingFlagHint } from "../../cli/hints/setting-hint.js";
import { loadSweepArgument } from "../../cli/hints/sweep-argument.js";
import { getArgumentHint } from "../../cli/hints/utterance-hints.js";
import { runSetnet } from "../helpers/cli.js";
import { createTemporaryFile, createTemporaryDirectory } from "../helpers/temporary-files.js";

const ROWS = `question,sql\n${"list all,SELECT a FROM b;\n".repeat(500)}`;
const getErrorMessage = (source) => loadSweepArgument(source, {}).catch((error) => error.message);

test("a data file as the sweep argument gets a short hint to use --train", async () => {
  const file = createTemporaryFile("a.csv", ROWS);
  const { code, stderr } = await runSetnet(["train", file]);
  expect(code).toBe(2);
  expect(stderr).toBe(
    `error: ${file} is not a sweep file. To train on pairs, write --train ${file}\n`,
  );
  const json = createTemporaryFile("a.json", '[{"text": "a", "form": "b"}]');
  for (const source of [json, `${file},${file}`]) {
    expect(await getErrorMessage(source)).toContain(`--train ${source}`);
  }
});

test("an invalid sweep file is quoted only in part", async () => {
  const file = createTemporaryFile("a.yaml", ROWS);
  const message = await getErrorMessage(file);
  expect(message).toMatch(/a sweep is written as/);
  expect(message.length).toBeLessThan(file.length + 500);
  const long = "x".repeat(1000);
  for (const text of [`${long}: 1`, `seed: *${long}`, `seed: |${long}`]) {
    expect(await getErrorMessage(createTemporaryFile("a.yaml", text))).not.toContain(long);
  }
});

test("parse hints at a file or an unquoted sentence, and at nothing else", () => {
  const file = createTemporaryFile("log.txt", "a");
  expect(getArgumentHint([file])).toMatch(/parse MODEL < .*log\.txt/);
  expect(getArgumentHint(["show", "invoices"])).toContain('"show invoices"');
  const directory = createTemporaryDirectory();
  for (const utterances of [
    [],
    ["help"],
    ["go up", "stop"],
    ["显示订单", "取消订单"],
    [directory],
  ]) {
    expect(getArgumentHint(utterances)).toBeUndefined();
  }
});

test("`settings` gives each setting's range", async () => {
  const { stdout } = await runSetnet(["settings"]);
  expect(stdout).not.toContain("undefined");
  expect(stdout.split("\n")).toEqual(
    expect.arrayContaining([
      "members: a whole number from 1 to 16",
      "hidden: a multiple of 2 from 2 to 4096",
      "dropout: a number from 0 to 0.95",
      "rate: a number above 0, up to 1",
      "stem: true or false",
    ]),
  );
});

test("a setting that is typed as an option gets a hint at --set", async () => {
  const { code, stderr } = await runSetnet(["train", "demo", "--epochs", "10"]);
  expect([code, stderr]).toEqual([2, expect.stringContaining("write --set epochs=10\n")]);
  const hint = getSettingFlagHint(["submit", "--model", "lstm", "--max-steps=5"]);
  expect(hint).toContain("--set maxSteps=5");
  expect(getSettingFlagHint(["parse", "--epochs", "10"])).toBeUndefined();
});
