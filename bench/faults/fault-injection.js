/**
 * Fault injectors. Each injects one fault into a busy cluster, asserts that it fired, restores the
 * cluster, and returns a description of the effect, or undefined if it had no target.
 *
 * The argument holds the `cluster`, a recent `status`, a `worker` of that status that holds a task,
 * a seeded `random` and `freezeSeconds`.
 */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { waitUntil } from "./process-cluster.js";

const createWorkerKiller =
  (signal, expectedExitStatus) =>
  async ({ cluster, worker }) => {
    const index = cluster.findWorkerIndex(worker);
    assert.equal(await cluster.workers[index].signal(signal), expectedExitStatus);
    const isGone = ({ workers }) => workers.every(({ name }) => name !== worker.name);
    await cluster.waitForStatus("the worker has left", isGone);
    cluster.startWorker(index);
    return `it held a ${worker.task.kind} task, and exited with ${expectedExitStatus}`;
  };

/** The duration is usually short, but sometimes exceeds the task timeout. */
async function suspendProcess({ pid }, random, maxSeconds) {
  const seconds = maxSeconds * random.nextFloat() ** 4;
  process.kill(pid, "SIGSTOP");
  const readState = () => String(execFileSync("ps", ["-o", "state=", "-p", String(pid)]));
  await waitUntil("the process is stopped", () => readState().startsWith("T"));
  await sleep(1000 * seconds);
  process.kill(pid, "SIGCONT");
  return `it was frozen for ${seconds.toFixed(1)} s`;
}

/** Returns the number of committed steps that were lost. */
async function restartCoordinator({ cluster, status }, signal, whileDown = () => {}) {
  assert.equal(await cluster.coordinator.signal(signal), signal === "SIGKILL" ? signal : 0);
  await whileDown();
  await cluster.startCoordinator();
  const after = await cluster.getLoadedRuns();
  let lostSteps = 0;
  for (const before of status.runs) {
    const { state, step } = after.find(
      ({ id, sweep }) => id === before.id && sweep === before.sweep,
    );
    if (before.state === "done") assert.equal(state, "done", "A finished run was lost.");
    lostSteps += Math.max(0, before.step - step);
  }
  return lostSteps;
}

const createCheckpointCorrupter = (corrupt) => async (context) => {
  const { cluster, random } = context;
  let path;
  await restartCoordinator(context, "SIGTERM", () => {
    path = random.choice(cluster.listCheckpoints());
    if (!path) return;
    const bytes = readFileSync(path);
    writeFileSync(path, corrupt(bytes, Math.floor(random.nextFloat() * bytes.length)));
  });
  if (!path) return undefined;
  await cluster.coordinator.waitForLog(`${path} is damaged`);
  return "the coordinator logged the damage and ignored the checkpoint";
};

export const FAULTS = {
  "kill a worker": createWorkerKiller("SIGKILL", "SIGKILL"),
  "stop a worker": createWorkerKiller("SIGTERM", 0),
  "freeze a worker": ({ cluster, worker, random, freezeSeconds }) =>
    suspendProcess(cluster.workers[cluster.findWorkerIndex(worker)], random, freezeSeconds),
  "kill the coordinator": async (context) =>
    `it was killed, and ${await restartCoordinator(context, "SIGKILL")} steps are repeated`,
  async "stop the coordinator"(context) {
    assert.equal(await restartCoordinator(context, "SIGTERM"), 0, "A stop lost committed steps.");
    return "it exited with 0, and lost no step";
  },
  "freeze the coordinator": ({ cluster, random, freezeSeconds }) =>
    suspendProcess(cluster.coordinator, random, freezeSeconds),
  async "kill everything"(context) {
    const { cluster } = context;
    const exitStatuses = cluster.workers.map((child) => child.signal("SIGKILL"));
    const lostSteps = await restartCoordinator(context, "SIGKILL", async () => {
      for (const [index, exitStatus] of exitStatuses.entries()) {
        assert.equal(await exitStatus, "SIGKILL");
        cluster.startWorker(index);
      }
    });
    return `all were killed, and ${lostSteps} steps are repeated`;
  },
  "cut a checkpoint short": createCheckpointCorrupter((bytes, offset) => bytes.subarray(0, offset)),
  "flip a checkpoint's byte": createCheckpointCorrupter((bytes, offset) =>
    bytes.fill(~bytes[offset], offset, offset + 1),
  ),
  async "start a second coordinator"({ cluster }) {
    const second = cluster.spawnSetnet("coordinator");
    assert.equal(await second.exitStatus, 2);
    assert.match(
      second.stderr,
      new RegExp(`Another coordinator \\(process ${cluster.coordinator.pid} `),
    );
    return "it was refused";
  },
};
