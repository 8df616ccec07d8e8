import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { afterEach, expect, test } from "vitest";
import { ROOT } from "../../scripts/root.js";
import {
  getWorkerPid,
  readResultsFile,
  runSetnet,
  spawnNode,
  waitForStatus,
  waitUntil,
} from "../helpers/cli.js";
import { createTemporaryFile, createTemporaryDirectory } from "../helpers/temporary-files.js";
import { copyCheckout } from "../helpers/copy-checkout.js";

const PM2 = createRequire(import.meta.url).resolve("pm2/bin/pm2");
const CONFIG = join(ROOT, "deploy/cluster.config.js");

const machines = [];
afterEach(() => Promise.all(machines.splice(0).map(({ pm2 }) => pm2("kill"))));

/** Simulates a machine with a separate pm2 daemon. */
function createMachine(settings) {
  const home = createTemporaryDirectory();
  // Without the last two, pm2 contacts its update server.
  const env = {
    ...settings,
    PM2_HOME: home,
    PM2_DISABLE_VERSION_CHECK: "true",
    PM2_DISCRETE_MODE: "true",
  };
  async function pm2(...args) {
    const ended = await spawnNode([PM2, ...args], { env }).ended;
    expect(ended.code, ended.stderr).toBe(0);
    return ended;
  }
  const listNames = async () => JSON.parse((await pm2("jlist")).stdout).map(({ name }) => name);
  const readLogs = () =>
    readdirSync(join(home, "logs"))
      .map((file) => readFileSync(join(home, "logs", file), "utf8"))
      .join("");
  machines.push({ pm2 });
  return { pm2, listNames, readLogs };
}

const createSweepFile = (set) =>
  createTemporaryFile(
    "tiny.json",
    JSON.stringify({ dataset: "demo", labeled: 30, set: { hidden: 16, ...set } }),
  );

test("stop, restart and reload lose nothing, and a second machine joins", async () => {
  const out = createTemporaryDirectory();
  // The long run outlasts the test, and the short one must not be run twice.
  const sweep = createSweepFile({ epochs: [3, 10_000] });
  const first = createMachine({ SETNET_OUT: out, SETNET_SWEEP: sweep, SETNET_WORKERS: "1" });
  expect((await first.pm2("start", CONFIG)).stderr).toContain(`setnet status --out "${out}"`);
  let status = await waitForStatus(
    out,
    ({ runs }) =>
      runs.length === 2 && runs.every((run) => run.step > 0) && runs[0].state === "done",
  );
  const finished = readResultsFile(out).runs;

  for (const commands of [["restart"], ["reload"], ["stop", "start"]]) {
    for (const command of commands) await first.pm2(command, CONFIG);
    const before = status;
    status = await waitForStatus(out, ({ runs }) => runs[1]?.state === "running");
    expect(status.coordinator.pid).not.toBe(before.coordinator.pid);
    expect(status.runs[0].state).toBe("done");
    expect(status.runs[1].step).toBeGreaterThanOrEqual(before.runs[1].step);
    status = await waitForStatus(out, ({ workers }) => workers[0]?.tasksDone > 0);
  }
  expect(first.readLogs().match(/All progress is saved/g)).toHaveLength(3);
  expect(readResultsFile(out).runs).toEqual(finished);

  await first.pm2("stop", "setnet-worker-1");
  const second = createMachine({ SETNET_JOIN: status.joinLink, SETNET_WORKERS: "1" });
  await second.pm2("start", CONFIG);
  expect(await second.listNames()).toEqual(["setnet-worker-1"]);
  const local = getWorkerPid(status.workers[0]);
  await waitForStatus(out, ({ workers }) =>
    workers.some((worker) => getWorkerPid(worker) !== local && worker.tasksDone > 0),
  );
  expect(first.readLogs() + second.readLogs()).not.toContain(status.joinLink.split("token=")[1]);
}, 240_000);

test("without the benchmarks, the sweep waits and says why, and the demo runs", async () => {
  const out = createTemporaryDirectory();
  const { pm2, readLogs } = createMachine({
    SETNET_OUT: out,
    SETNET_DATA_DIR: createTemporaryDirectory(),
    SETNET_WORKERS: "1",
  });
  await pm2("start", CONFIG);
  const { sweeps } = await waitForStatus(out, ({ runs }) => runs.some((run) => run.step > 0));
  expect(sweeps).toMatchObject([
    { name: "paper", state: "waiting", folder: out },
    { name: "demo", state: "running", folder: join(out, "sweeps/demo") },
  ]);
  const hintPattern = /train\.txt: there is no such file.*setnet data fetch/;
  expect((await runSetnet(["status", "--out", out])).stdout).toMatch(hintPattern);
  await waitUntil(() => hintPattern.test(readLogs()));
});

test("an unbuilt clone with a space in its path gets a worker per core, and `status` finds it", async () => {
  const clone = copyCheckout();
  const { pm2, listNames } = createMachine({ SETNET_SWEEP: createSweepFile({ maxSteps: 20 }) });
  await pm2("start", join(clone, "deploy/cluster.config.js"));
  expect(await listNames()).toHaveLength(1 + availableParallelism());
  await waitForStatus(join(clone, "runs/cluster"), ({ sweeps }) => sweeps[0]?.state === "done");
  expect((await runSetnet(["status"], { cwd: clone })).stdout).toMatch(/Sweep tiny .*: done/);
});
