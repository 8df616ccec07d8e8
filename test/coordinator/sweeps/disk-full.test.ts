/** Fills a real file system: a small tmpfs mounted by each test. */
import { execFileSync } from "node:child_process";
import { readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { readResults } from "../../../storage/results-file.js";
import { waitUntil } from "../../helpers/cli.js";
import { createTemporaryDirectory } from "../../helpers/temporary-files.js";
import {
  startTestCoordinator,
  startTestWorker,
  createSweepEntry,
  createSweep,
  trainWithSingleWorker,
  trainSteps,
} from "../../helpers/local-cluster.js";

const SWEEP = createSweep({ split: "never" });

function mountSmallDisk() {
  const directory = createTemporaryDirectory();
  execFileSync("mount", ["-t", "tmpfs", "-o", "size=4m", "setnet-test", directory]);
  onTestFinished(() => void execFileSync("umount", ["--lazy", directory]));
  const filler = join(directory, "filler");
  return {
    directory,
    fill: () => expect(() => writeFileSync(filler, Buffer.alloc(5e6))).toThrow("ENOSPC"),
    free: () => rmSync(filler),
  };
}

describe.skipIf(process.platform !== "linux" || process.getuid() !== 0)("on a full disk", () => {
  let baseline;
  const getBaselineHash = async () =>
    (baseline ??= (await trainWithSingleWorker(SWEEP)).runs[0].weightsSha256);

  test("a finished run waits and reports the cause, earlier results are kept, and it is stored once space is freed", async () => {
    const { directory, fill, free } = mountSmallDisk();
    const other = createSweepEntry({ seed: 2, set: { maxSteps: 5 } });
    const { runs: earlier } = await trainWithSingleWorker(createSweep({ runs: [other] }), {
      directory,
    });
    const coordinator = await startTestCoordinator({ directory });
    await coordinator.submitSweep(SWEEP, { isMainSweep: true });
    fill();
    const worker = await startTestWorker(coordinator);
    await waitUntil(() => /no room for .*models/.test(coordinator.getStatus().sweeps[0].problem));
    expect(coordinator.getStatus().sweeps[0].state).toBe("running");
    expect(coordinator.logLines.filter((line) => line.includes("disk is full"))).toHaveLength(1);
    expect((await readResults(directory)).runs).toEqual(earlier);

    await worker.stop();
    free();
    expect(await coordinator.waitForSweep("test")).toMatchObject({
      state: "done",
      problem: undefined,
    });
    expect((await readResults(directory)).runs).toMatchObject([
      { weightsSha256: earlier[0].weightsSha256 },
      { weightsSha256: await getBaselineHash() },
    ]);
    expect(readdirSync(directory, { recursive: true }).join()).not.toContain(".tmp");
  });

  test("shutdown reports unsaved steps, startup fails, and the last checkpoint remains valid", async () => {
    const { directory, fill, free } = mountSmallDisk();
    const first = await startTestCoordinator({ directory });
    await first.submitSweep(SWEEP, { isMainSweep: true });
    const [{ step }] = (await trainSteps(first, 3)).runs;
    await first.close();

    const second = await startTestCoordinator({ directory });
    await second.submitSweep(SWEEP, { isMainSweep: true });
    fill();
    await trainSteps(second, 3);
    await second.waitForStatus(({ runs }) => runs[0].step > step);
    await expect(second.close()).rejects.toThrow(/disk is full.*latest steps are not saved/);
    second.close = async () => {};
    free();
    fill();
    await expect(startTestCoordinator({ directory })).rejects.toThrow("The disk is full");

    free();
    const { logLines, runs } = await trainWithSingleWorker(SWEEP, { directory });
    expect(logLines.join("\n")).toContain(`from step ${step}.`);
    expect(runs[0].weightsSha256).toBe(await getBaselineHash());
  });
});
