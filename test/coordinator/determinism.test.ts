/** Distribution and faults do not change the weights. Each coordinator and worker is a separate process. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import {
  readResultsFile,
  runSetnet,
  spawnSetnet,
  spawnNode,
  waitForStatus,
  TINY_MODEL_FLAGS,
  waitUntil,
} from "../helpers/cli.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";

const SWEEP = [
  ...["--dataset", "demo", "--labeled", "30", "--method", "setnet", ...TINY_MODEL_FLAGS],
  ...["maxSteps=80", "shardSize=8", "unlabeledBatch=64", "frequency=1", "beam=1"].flatMap(
    (setting) => ["--set", setting],
  ),
];

const spawnFaultInjectingWorker = (fault, joinLink) =>
  spawnNode([join(import.meta.dirname, "fault-injecting-worker.js"), fault], {
    env: { SETNET_JOIN: joinLink },
  });

const spawnWorker = (joinLink) => spawnSetnet(["worker"], { env: { SETNET_JOIN: joinLink } });

async function stopProcesses(...processes) {
  for (const { child } of processes) child.kill();
  await Promise.all(processes.map(({ ended }) => ended));
}

let baseline;
beforeAll(async () => {
  const out = createTemporaryDirectory();
  const { code } = await runSetnet([
    "train",
    ...SWEEP,
    "--split",
    "never",
    "--workers",
    "1",
    "--out",
    out,
  ]);
  expect(code).toBe(0);
  [baseline] = readResultsFile(out).runs;
  expect(baseline.aggregatedSteps).toBe(0);
  expect(baseline.teacherVersions).toBeGreaterThan(1);
});

test.each(["never", "always"])(
  "three workers with --split %s give one worker's weights",
  async (split) => {
    const out = createTemporaryDirectory();
    const coordinator = spawnSetnet(["coordinator", "--out", out]);
    const { joinLink } = await waitForStatus(out, () => true);
    const workers = [1, 2, 3].map(() => spawnWorker(joinLink));
    await waitForStatus(out, (status) => status.workers.length === 3);
    expect((await runSetnet(["submit", ...SWEEP, "--split", split, "--out", out])).code).toBe(0);
    const status = await waitForStatus(out, ({ sweeps }) => sweeps[0].state === "done");
    await stopProcesses(coordinator, ...workers);

    const [result] = readResultsFile(status.sweeps[0].folder).runs;
    for (const { tasksDone } of status.workers) {
      expect(tasksDone).toBeGreaterThan(split === "always" ? result.steps / 2 : 0);
    }
    expect(result.aggregatedSteps).toBe(split === "always" ? result.steps : 0);
    expect(result.weightsSha256).toBe(baseline.weightsSha256);
  },
);

test("a worker killed within a task leaves the weights unchanged", async () => {
  const out = createTemporaryDirectory();
  const training = spawnSetnet(["train", ...SWEEP, "--workers", "0", "--out", out]);
  const { joinLink } = await waitForStatus(out, () => true);
  const { child } = await spawnFaultInjectingWorker("die", joinLink).ended;
  if (process.platform !== "win32") expect(child.signalCode).toBe("SIGKILL");
  const successor = spawnWorker(joinLink);
  expect((await training.ended).code).toBe(0);
  await stopProcesses(successor);

  const [result] = readResultsFile(out).runs;
  expect(result.retriedTasks).toBe(1);
  expect(result.weightsSha256).toBe(baseline.weightsSha256);
});

test("a coordinator killed and restarted resumes, and leaves the weights unchanged", async () => {
  const out = createTemporaryDirectory();
  const first = spawnSetnet(["coordinator", ...SWEEP, "--out", out]);
  const { joinLink } = await waitForStatus(out, () => true);
  const survivor = spawnFaultInjectingWorker("hold", joinLink);
  await waitUntil(() => survivor.stdout.includes("holding"));
  const [{ step, shardedLabels }] = (await waitForStatus(out, () => true)).runs;
  expect(shardedLabels).toBeGreaterThan(0);
  const isSaved = (name) =>
    name.endsWith(".safetensors") &&
    readFileSync(join(out, name), "latin1").includes(`\\"step\\":${step},`);
  await waitUntil(() => readdirSync(out, { recursive: true }).some(isSaved));
  first.child.kill("SIGKILL");
  await first.ended;

  const second = spawnSetnet(["coordinator", ...SWEEP, "--out", out]);
  survivor.child.stdin.write("go on\n");
  await waitForStatus(out, ({ sweeps }) => sweeps[0]?.state === "done");
  await stopProcesses(second, survivor);
  expect(second.stderr).toContain(`from step ${step}.`);
  expect(readResultsFile(out).runs).toMatchObject([{ weightsSha256: baseline.weightsSha256 }]);
});

test("on SIGTERM a worker returns its completed steps, and no task is retried", async () => {
  const out = createTemporaryDirectory();
  const training = spawnSetnet(["train", ...SWEEP, "--workers", "0", "--out", out]);
  const { joinLink } = await waitForStatus(out, () => true);
  const drainingWorker = spawnFaultInjectingWorker("hold", joinLink);
  await waitUntil(() => drainingWorker.stdout.includes("holding"));
  const [{ step }] = (await waitForStatus(out, () => true)).runs;
  drainingWorker.child.kill("SIGTERM");
  const { runs } = await waitForStatus(out, ({ workers }) => workers.length === 0);
  expect(runs[0].step).toBe(step + 2);
  const successor = spawnWorker(joinLink);
  expect((await training.ended).code).toBe(0);
  await stopProcesses(successor, drainingWorker);
  expect(readResultsFile(out).runs).toMatchObject([
    { retriedTasks: 0, weightsSha256: baseline.weightsSha256 },
  ]);
});
