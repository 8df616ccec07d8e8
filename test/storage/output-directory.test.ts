import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { join as joinPath } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { runSetnet, spawnSetnet, TINY_MODEL_FLAGS, waitForStatus } from "../helpers/cli.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";
import {
  startTestCoordinator,
  createSweepEntry,
  createSweep,
  trainWithSingleWorker,
  trainSteps,
} from "../helpers/local-cluster.js";

const TRAIN = "train --dataset demo --labeled 10 --method supervised"
  .split(" ")
  .concat(TINY_MODEL_FLAGS);

test.skipIf(process.platform === "win32")(
  "under umask 022, only the owner has access to anything in a new output directory",
  async () => {
    const previousUmask = process.umask(0o022);
    onTestFinished(() => void process.umask(previousUmask));
    const parent = createTemporaryDirectory();
    const directory = joinPath(parent, "out");
    await trainWithSingleWorker(
      createSweep({ runs: [createSweepEntry({ set: { maxSteps: 4 } })] }),
      { directory },
    );
    expect((await runSetnet(["report", directory])).code).toBe(0);
    const coordinator = await startTestCoordinator({ directory, host: "0.0.0.0" });
    const train = [..."abcdefghij"].map((word) => ({ utterance: word, form: `( f ${word} )` }));
    const data = { name: "own", unorderedOperators: [], train, test: train };
    const runs = [createSweepEntry({ dataset: "own", labeled: "all", method: "supervised" })];
    await coordinator.submitSweep(
      createSweep({ name: "own", split: "never", runs, data, folds: 0 }),
    );
    await trainSteps({ ...coordinator, joinLink: coordinator.localJoinLink }, 3);
    await coordinator.pauseSweeps();

    const paths = readdirSync(parent, { recursive: true });
    for (const name of ["submitted/", "checkpoints/", "predictions", "report/", "certificate"])
      expect(paths.join()).toContain(name);
    expect(paths.filter((path) => statSync(joinPath(parent, path)).mode & 0o077)).toEqual([]);
  },
);

test("train exits with 1 and the cause when its output directory is deleted", async () => {
  const directory = joinPath(createTemporaryDirectory(), "out");
  const training = spawnSetnet([...TRAIN, "--workers", "0", "--out", directory]);
  await waitForStatus(directory, ({ runs }) => runs[0]?.state === "running");
  rmSync(directory, { recursive: true, maxRetries: 3 });
  expect(await training.ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("output directory was deleted"),
  });
});

test("train exits with 1 when a finished run's model is deleted before the sweep ends", async () => {
  const directory = createTemporaryDirectory();
  const args = [...TRAIN, "--set", "maxSteps=2", "--out", directory];
  await runSetnet([...args, "--workers", "1"]);
  const training = spawnSetnet([...args, "--seed", "1,2", "--workers", "0"]);
  await waitForStatus(directory, ({ runs }) => runs.length === 2);
  expect(existsSync(joinPath(directory, "models"))).toBe(true);
  rmSync(joinPath(directory, "models"), { recursive: true });
  const worker = spawnSetnet(["worker", "--out", directory]);
  expect(await training.ended).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/models.*was deleted or damaged/),
  });
  worker.child.kill();
});
