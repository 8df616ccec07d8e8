import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import {
  runSetnet,
  spawnSetnet,
  waitForStatus,
  TINY_MODEL_FLAGS,
  waitUntil,
} from "../helpers/cli.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";
import { formatCommand, HAS_TERMINAL, startOnTerminal } from "../helpers/pseudo-terminal.js";

const TRAIN = "train --dataset demo --labeled 30 --method supervised".split(" ");
const out = createTemporaryDirectory();
let coordinator;
let joinLink;

/** The names of the tokens of `directory` that occur in `text`. */
function findTokens(text, directory = out) {
  const access = JSON.parse(readFileSync(join(directory, "coordinator.json"), "utf8"));
  return ["workerToken", "adminToken", "metricsToken"].filter((key) => text.includes(access[key]));
}

beforeAll(async () => {
  coordinator = spawnSetnet(["coordinator", "--out", out, "--log-format", "json"]);
  ({ joinLink } = await waitForStatus(out, () => true));
});
afterAll(() => coordinator.child.kill());

test.each([
  [["status"], {}, []],
  [["status", "--link"], { SETNET_NO_LINK: "1" }, ["workerToken"]],
  [["status", "--json"], { SETNET_NO_LINK: "false" }, ["workerToken"]],
  [["status", "--json"], { SETNET_NO_LINK: "1" }, []],
  [["dashboard"], {}, ["adminToken"]],
])("%j with %j prints %j to a pipe", async (args, env, expected) => {
  const { code, stdout, stderr } = await runSetnet([...args, "--out", out], { env });
  expect([code, findTokens(stdout + stderr)]).toEqual([0, expected]);
});

test("the coordinator's JSON log holds no token", async () => {
  await waitUntil(() => coordinator.stderr.includes("dashboard"));
  expect(findTokens(coordinator.stdout + coordinator.stderr)).toEqual([]);
});

test("an error that quotes a misplaced link redacts its token", async () => {
  for (const args of [[joinLink], ["status", joinLink], ["worker", `--join=${joinLink}`]]) {
    const { code, stderr } = await runSetnet(args);
    expect([code, findTokens(stderr)]).toEqual([2, []]);
    expect(stderr).toContain("#token=REDACTED");
  }
});

test.each([
  [["--workers", "1"], []],
  [["--workers", "1", "--link"], ["workerToken"]],
  [["--workers", "0"], ["workerToken"]],
  [["--workers", "0", "--no-link"], []],
])("train %j prints %j to a pipe", async (args, expected) => {
  const directory = createTemporaryDirectory();
  const training = spawnSetnet([...TRAIN, ...TINY_MODEL_FLAGS, ...args, "--out", directory]);
  await waitUntil(() => /join link/i.test(training.stderr));
  training.child.kill();
  const { stdout, stderr } = await training.ended;
  expect(findTokens(stdout + stderr, directory)).toEqual(expected);
});

test.skipIf(!HAS_TERMINAL).each([
  ["", ["workerToken"]],
  ["--no-link", []],
  ["| cat", []],
])("on a terminal, `status %s` prints %j", async (suffix, expected) => {
  const output = await startOnTerminal(`${formatCommand(["status", out])} ${suffix}`).ended;
  expect(output).toContain("Coordinator: process");
  expect(findTokens(output)).toEqual(expected);
});
