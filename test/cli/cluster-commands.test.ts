import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import {
  occupyPort,
  readResultsFile,
  runSetnet,
  spawnSetnet,
  waitForStatus,
  TINY_MODEL_FLAGS,
  waitUntil,
} from "../helpers/cli.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";

const SWEEP = [..."--dataset demo --labeled 30 --set maxSteps=40".split(" "), ...TINY_MODEL_FLAGS];

test("coordinator, worker, submit, status and cancel work together", async () => {
  const out = createTemporaryDirectory();
  const options = { env: { SETNET_OUT: out } };
  const coordinator = spawnSetnet(["coordinator"], options);
  await waitForStatus(out, () => true);
  const { joinLink } = JSON.parse((await runSetnet(["status", "--json"], options)).stdout);
  const token = joinLink.split("token=")[1];

  const wrongToken = await runSetnet(["worker", joinLink.replace(token, "x".repeat(token.length))]);
  expect([wrongToken.code, wrongToken.stderr]).toEqual([
    2,
    expect.stringMatching(/error: .*token/),
  ]);
  const typo = await runSetnet(["submit", ...SWEEP, "--set", "hiden=1"], options);
  expect([typo.code, typo.stderr]).toEqual([2, expect.stringMatching(/^error: .*hiden/)]);

  await runSetnet(["submit", ...SWEEP, "--seed", "2", "--name", "dropped"], options);
  expect((await runSetnet(["cancel"], options)).stdout).toMatch(/Cancelled dropped/);
  const submitted = await runSetnet(["submit", ...SWEEP, "--name", "kept"], options);
  expect(submitted.stdout).toMatch(/1 run/);

  const worker = spawnSetnet(["worker", joinLink]);
  await waitUntil(() => /Sweep kept is done[^]*demo +30/.test(coordinator.stdout));
  const { sweeps } = await waitForStatus(out, () => true);
  expect(readResultsFile(sweeps.find(({ name }) => name === "kept").folder).runs).toHaveLength(1);
  const { stdout } = await runSetnet(["status"], options);
  expect(stdout).toMatch(/wasm[^]*dropped.*cancelled[^]*kept.*done[^]*demo +30/);

  expect(coordinator.stdout + coordinator.stderr + worker.stderr).not.toContain(token);
  if (process.platform === "linux") {
    expect(readFileSync(`/proc/${worker.child.pid}/cmdline`, "utf8")).not.toContain(token);
  }
  for (const started of [worker, coordinator]) {
    started.child.kill("SIGTERM");
    const { code } = await started.ended;
    if (process.platform !== "win32") expect(code).toBe(0);
  }
  expect((await runSetnet(["status"], options)).stdout).toMatch(
    /No coordinator[^]*kept:[^]*demo +30/,
  );
});

test("a worker with --out waits for its coordinator, and follows it to another port", async () => {
  const out = createTemporaryDirectory();
  const worker = spawnSetnet(["worker", "--out", out]);
  await waitUntil(() => worker.stderr.includes("Looking for"));
  const first = spawnSetnet(["coordinator", "--out", out]);
  const before = await waitForStatus(out, ({ workers }) => workers.length === 1);

  const { port, free } = await occupyPort();
  first.child.kill();
  await first.ended;
  free();
  spawnSetnet(["coordinator", "--out", out], { env: { SETNET_PORT: port } });
  const after = await waitForStatus(out, ({ workers }) => workers.length === 1);
  expect(after.joinLink).not.toBe(before.joinLink);
});

test("the version is the package's, and a sentence that starts with a dash gets a hint", async () => {
  expect((await runSetnet(["--version"])).stdout).toBe(`${manifest.version}\n`);
  expect((await runSetnet(["parse", "model", "-2 degrees"])).stderr).toContain("Put -- before");
  expect((await runSetnet(["parse", "model", "--bem"])).stderr).not.toContain("Put -- before");
});

test("every command has help with an example", async () => {
  const { createProgram } = await import("../../cli/program.js");
  const listCommands = (command) => [command, ...command.commands.flatMap(listCommands)];
  const commands = listCommands(createProgram());
  expect(commands.length).toBeGreaterThan(10);
  for (const command of commands) {
    let help = "";
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    expect(help).toMatch(/Example:\n {2}setnet /);
  }
  expect((await runSetnet(["train", "--help"])).code).toBe(0);
  expect((await runSetnet(["trian"])).code).toBe(2);
});
