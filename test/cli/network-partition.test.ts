import { join } from "node:path";
import { expect, test } from "vitest";
import {
  connectNamespaces,
  GUEST,
  runIpCommand,
  canCreateNamespaces,
  SERVER,
  spawnSetnetInNamespace,
} from "../helpers/network-namespaces.js";
import { readResultsFile, TINY_MODEL_FLAGS, waitUntil } from "../helpers/cli.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";

const SWEEP = ["--dataset", "demo", "--labeled", "30", "--set", "maxSteps=40", "--set", "beam=1"];

test.skipIf(!canCreateNamespaces)(
  "a partitioned worker's task is reassigned, it rejoins afterwards, and the weights are unchanged",
  async () => {
    connectNamespaces();
    const out = createTemporaryDirectory();
    const spawnOn = (machine, ...args) => spawnSetnetInNamespace(machine, [...args, "--out", out]);
    const submit = (name) =>
      spawnOn(SERVER, "submit", ...SWEEP, ...TINY_MODEL_FLAGS, "--name", name).ended;
    const coordinator = spawnOn(SERVER, "coordinator", "--host", "192.0.2.1");
    const waitForLog = (text) => waitUntil(() => coordinator.stderr.includes(text));
    spawnOn(GUEST, "worker", "--engine", "wasm");
    await waitForLog("joined");

    // The server's end stays up, so that packets vanish and no socket closes.
    runIpCommand(`-n ${GUEST} address flush dev eth0`);
    await submit("cut");
    // The machines share the directory but not their ports, and the lock still excludes a second coordinator.
    expect(await spawnOn(GUEST, "coordinator").ended).toEqual([2, null]);
    const local = spawnOn(SERVER, "worker", "--engine", "wasm");
    await waitForLog("Sweep cut has ended: done");
    local.child.kill("SIGTERM");
    await local.ended;

    runIpCommand(`-n ${GUEST} address add 192.0.2.2/24 dev eth0`);
    await submit("healed");
    await waitForLog("Sweep healed has ended: done");
    const [cut, healed] = ["cut", "healed"].map((name) =>
      readResultsFile(join(out, "sweeps", name)),
    );
    expect(cut.runs[0].retriedTasks).toBeGreaterThan(0);
    expect(cut.runs[0].weightsSha256).toBe(healed.runs[0].weightsSha256);
  },
);
