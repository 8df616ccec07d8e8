/** A coordinator and its workers as real processes in a temporary directory. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connectToCoordinator } from "#dist/coordinator/admin-client.js";
import { ROOT } from "../../scripts/root.js";

const TIMEOUT_MS = 180_000;
const POLL_MS = 50;
/** Other SETNET_ variables could connect the child processes to another cluster. */
const INHERITED_VARIABLES = ["SETNET_DATA_DIR", "SETNET_ENGINE"];
const env = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !name.startsWith("SETNET_") || INHERITED_VARIABLES.includes(name),
  ),
);

const root = mkdtempSync(join(tmpdir(), "setnet-faults-"));
const children = new Set();
process.on("exit", () => {
  for (const child of children) child.kill("SIGKILL");
  rmSync(root, { recursive: true, force: true, maxRetries: 5 });
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

/** Resolves with the first truthy value of `probe`. */
export async function waitUntil(description, probe, pollMs = POLL_MS) {
  const deadline = performance.now() + TIMEOUT_MS;
  while (performance.now() < deadline) {
    const value = await probe();
    if (value) return value;
    await sleep(pollMs);
  }
  throw new Error(`Timed out after ${TIMEOUT_MS} ms waiting until ${description}.`);
}

export class ProcessCluster {
  workers = [];

  constructor(name) {
    this.directory = join(root, name);
  }

  /** Spawns a command on the directory. `exitStatus` resolves with its signal or exit code. */
  spawnSetnet(...args) {
    const command = [join(ROOT, "dist/cli/main.js"), ...args, "--out", this.directory];
    const child = spawn(process.execPath, command, { env, stdio: ["ignore", "ignore", "pipe"] });
    children.add(child);
    const handle = {
      pid: child.pid,
      stderr: "",
      exitStatus: once(child, "close").then(
        ([code, signal]) => (children.delete(child), signal ?? code),
      ),
      signal: (name) => (child.kill(name), handle.exitStatus),
      waitForLog: (text) =>
        waitUntil(`${args[0]} logs "${text}"`, () => handle.stderr.includes(text)),
    };
    child.stderr.setEncoding("utf8").on("data", (text) => (handle.stderr += text));
    return handle;
  }

  async runSetnet(...args) {
    const command = this.spawnSetnet(...args);
    if ((await command.exitStatus) !== 0)
      throw new Error(`setnet ${args[0]} failed.\n${command.stderr}`);
  }

  /** Resolves once the coordinator has resumed its sweeps. */
  async startCoordinator() {
    this.coordinator = this.spawnSetnet("coordinator");
    await this.coordinator.waitForLog("setnet status");
    this.client = await connectToCoordinator(this.directory);
  }

  startWorker(index = this.workers.length) {
    this.workers[index] = this.spawnSetnet("worker", "--gpu", "none");
  }

  /** Returns the index in `workers` of a status entry's process, or -1. */
  findWorkerIndex({ name }) {
    return this.workers.findIndex(({ pid }) => name.endsWith(`:${pid}`));
  }

  waitForStatus(description, condition, pollMs) {
    const probe = async () => {
      const status = await this.client.getStatus();
      const failed = status.runs.find(({ state }) => state === "failed");
      if (failed) throw new Error(`${failed.title} failed: ${failed.error}`);
      return condition(status) && status;
    };
    return waitUntil(description, probe, pollMs);
  }

  waitForWorkers(count) {
    return this.waitForStatus(`${count} workers joined`, ({ workers }) => workers.length === count);
  }

  /** Returns the path of each run's latest checkpoint. */
  listCheckpoints() {
    return readdirSync(this.directory, { recursive: true })
      .filter((name) => /checkpoints.[^.]+\.safetensors$/.test(name))
      .map((name) => join(this.directory, name))
      .sort();
  }

  /** Waits until no run is queued, and returns the runs' statuses. */
  async getLoadedRuns() {
    const isLoaded = ({ runs }) => runs.every(({ state }) => state !== "queued");
    return (await this.waitForStatus("the runs are loaded", isLoaded)).runs;
  }
}
