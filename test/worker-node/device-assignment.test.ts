import { chmodSync } from "node:fs";
import { constants, getPriority } from "node:os";
import { delimiter, dirname, join } from "node:path";
import * as fc from "fast-check";
import { renderUnicodeCompact } from "uqr";
import { expect, test } from "vitest";
import { ROOT } from "../../scripts/root.js";
import { assignDevices } from "../../worker-node/device-assignment.js";
import {
  isProcessAlive,
  getWorkerPid,
  runSetnet,
  spawnSetnet,
  spawnNode,
  waitForStatus,
  waitUntil,
} from "../helpers/cli.js";
import { createTemporaryFile, createTemporaryDirectory } from "../helpers/temporary-files.js";

test("under auto, each GPU gets one worker and the rest use the CPU", async () => {
  const machine = fc.record({
    gpus: fc.integer({ min: 1, max: 8 }),
    cores: fc.integer({ min: 1, max: 16 }),
  });
  const property = fc.property(
    machine,
    fc.option(fc.nat(20), { nil: undefined }),
    (devices, count) => {
      const gpuIndices = assignDevices("auto", devices, count).map(({ gpu }) => gpu);
      expect(gpuIndices).toHaveLength(count ?? Math.max(devices.gpus, devices.cores));
      const onGpus = [...Array(Math.min(devices.gpus, gpuIndices.length)).keys()];
      expect(gpuIndices.filter((gpu) => gpu !== "none")).toEqual(onGpus);
    },
  );
  await fc.assert(property, { seed: 1 });
});

test("a GPU engine gets one worker per GPU, and extra workers are assigned round-robin", () => {
  const assignGpus = (gpus, count) =>
    assignDevices("webgpu", { gpus, cores: 8 }, count).map(({ gpu }) => gpu);
  expect(assignGpus(2)).toEqual([0, 1]);
  expect(assignGpus(2, 3)).toEqual([0, 1, 0]);
  expect(assignGpus(0)).toEqual([undefined]);
});

test.skipIf(process.platform === "win32")(
  "the pm2 file gpuIndices a worker to each GPU",
  async () => {
    const listing =
      '#!/bin/sh\nfor n in 0 1 2; do echo "$n, GPU-$n, 00000000:0$n:00.0, Mock"; done\n';
    const nvidiaSmi = createTemporaryFile("nvidia-smi", listing);
    chmodSync(nvidiaSmi, 0o755);
    const env = {
      SETNET_ENGINE: "tensorflow",
      CUDA_VISIBLE_DEVICES: undefined,
      PATH: dirname(nvidiaSmi) + delimiter + process.env.PATH,
    };
    const code = "JSON.stringify(require(process.argv[1]).apps.slice(1).map((app) => app.args))";
    const { stdout } = await spawnNode(["-p", code, join(ROOT, "deploy/cluster.config.js")], {
      env,
    }).ended;
    expect(JSON.parse(stdout)).toEqual(["0", "1", "2"].map((gpu) => ["worker", "--gpu", gpu]));
  },
);

test("--cores runs that many processes at low priority, and follows a coordinator that turns on TLS", async () => {
  const out = createTemporaryDirectory();
  const plain = spawnSetnet(["coordinator", "--out", out]);
  const supervisor = spawnSetnet(["worker", "--cores", "2", "--out", out], {
    env: { SETNET_ENGINE: "auto" },
  });
  await waitForStatus(out, ({ workers }) => workers.length === 2);
  plain.child.kill();
  await plain.ended;

  const secure = spawnSetnet(["coordinator", "--out", out, "--host", "0.0.0.0"]);
  const { workers, joinLink } = await waitForStatus(out, ({ workers }) => workers.length === 2);
  const pids = workers.map(getWorkerPid);
  expect(pids.map((pid) => getPriority(pid))).toEqual(
    Array(2).fill(constants.priority.PRIORITY_LOW),
  );
  expect(supervisor.stderr).not.toContain("webgpu");
  const { stdout } = await runSetnet(["status", "--out", out, "--link"]);
  expect(stdout).toContain(
    `Join link: ${joinLink}\n${renderUnicodeCompact(joinLink, { ecc: "L", border: 2 })}\n`,
  );

  supervisor.child.kill("SIGKILL");
  await waitUntil(() => !pids.some(isProcessAlive));
  secure.child.kill();
});

test.each([
  ["--cores 0", "from 1 to"],
  ["--cores 2 --gpu 0", "cannot be used with"],
  ["--cores 2 --engine webgpu", "drop --cores"],
  ["--gpu 0 --engine wasm", "drop --gpu"],
  ["--gpu 99 --engine tensorflow", "no GPU number 99"],
])("worker %s is refused", async (flags, message) => {
  const { code, stderr } = await runSetnet(["worker", ...flags.split(" ")]);
  expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
});
