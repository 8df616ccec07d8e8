import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import {
  isProcessAlive,
  getWorkerPid,
  runSetnet,
  spawnSetnet,
  waitForStatus,
  TINY_MODEL_FLAGS,
  waitUntil,
} from "../helpers/cli.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";
import { formatCommand, HAS_TERMINAL, startOnTerminal } from "../helpers/pseudo-terminal.js";

const SWEEP = ["--dataset", "demo", "--labeled", "30", "--set", "maxSteps=2", ...TINY_MODEL_FLAGS];

/** Starts `nohup setnet ARGS &` from a terminal. `logOut` sends SIGHUP to all, as a login shell does. */
async function startUnderNohup(args: string[]) {
  const cwd = createTemporaryDirectory();
  const command = `nohup ${formatCommand(args)} & echo "pids $$ $!"; wait`;
  const terminal = startOnTerminal(command, { cwd });
  const match = await waitUntil(() => /pids (\d+) (\d+)\s/.exec(terminal.output));
  const [shellPid, pid] = match.slice(1).map(Number);
  onTestFinished(async () => {
    if (isProcessAlive(pid)) process.kill(pid);
    await waitUntil(() => !isProcessAlive(pid));
  });
  const logPath = join(cwd, "nohup.out");
  return {
    readLog: () => (existsSync(logPath) ? readFileSync(logPath, "utf8") : ""),
    async logOut() {
      process.kill(-shellPid, "SIGHUP");
      await terminal.ended;
      expect(isProcessAlive(shellPid)).toBe(false);
    },
  };
}

test.skipIf(!HAS_TERMINAL)("under nohup, long-running commands survive SIGHUP", async () => {
  const out = createTemporaryDirectory();
  const coordinator = await startUnderNohup(["coordinator", "--out", out]);
  const worker = await startUnderNohup(["worker", "--out", out, "--cores", "1"]);
  const before = await waitForStatus(out, ({ workers }) => workers.length === 1);
  await Promise.all([coordinator.logOut(), worker.logOut()]);

  expect((await runSetnet(["submit", ...SWEEP, "--out", out])).code).toBe(0);
  const after = await waitForStatus(out, ({ sweeps }) => sweeps[0]?.state === "done");
  expect(after.workers.map(getWorkerPid)).toEqual(before.workers.map(getWorkerPid));

  const server = await startUnderNohup(["serve", after.sweeps[0].folder, "--port", "0"]);
  const [url] = await waitUntil(() => /http:\S+/.exec(server.readLog()));
  await server.logOut();
  expect((await fetch(new URL("/health", url))).status).toBe(200);
});

test.skipIf(!HAS_TERMINAL)("a coordinator that writes to a terminal stops on SIGHUP", async () => {
  const out = createTemporaryDirectory();
  const terminal = startOnTerminal(formatCommand(["coordinator", "--out", out]));
  const { coordinator } = await waitForStatus(out, () => true);
  process.kill(coordinator.pid, "SIGHUP");
  expect(await terminal.ended).toContain("All progress is saved");
});

test("a coordinator continues when the reader of its stdout has exited", async () => {
  const out = createTemporaryDirectory();
  const coordinator = spawnSetnet(["coordinator", "--out", out]);
  coordinator.child.stdout.destroy();
  const worker = spawnSetnet(["worker", "--out", out]);
  await waitForStatus(out, () => true);
  for (const name of ["first", "second"]) {
    expect((await runSetnet(["submit", ...SWEEP, "--name", name, "--out", out])).code).toBe(0);
    const isDone = (sweep) => sweep.name === name && sweep.state === "done";
    await waitForStatus(out, ({ sweeps }) => sweeps.some(isDone));
  }
  for (const { child } of [worker, coordinator]) child.kill();
  expect((await coordinator.ended).stderr).toContain("All progress is saved");
});
