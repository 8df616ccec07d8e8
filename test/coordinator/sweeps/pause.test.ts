import { expect, test } from "vitest";
import { EtaEstimator } from "../../../coordinator/sweeps/eta-estimator.js";
import { runSetnet } from "../../helpers/cli.js";
import {
  startTestCoordinator,
  startTestWorker,
  createSweepEntry,
  createSweep,
  trainWithSingleWorker,
  trainSteps,
} from "../../helpers/local-cluster.js";

const getSweepState = (coordinator, name) =>
  coordinator.getStatus().sweeps.find((sweep) => sweep.name === name).state;

test("a paused sweep releases its workers, survives a restart, and resumes to the same weights", async () => {
  const first = await startTestCoordinator();
  await first.submitSweep(createSweep());
  const { step } = (await trainSteps(first, 10)).runs[0];
  expect(await first.resumeSweeps()).toEqual([]);
  expect(await first.pauseSweeps("test")).toEqual(["test"]);
  expect(await first.pauseSweeps()).toEqual([]);

  const worker = await startTestWorker(first);
  await first.submitSweep(
    createSweep({ name: "other", runs: [createSweepEntry({ set: { maxSteps: 10 } })] }),
  );
  expect((await first.waitForSweep("other")).state).toBe("done");
  expect(first.getStatus().runs[0]).toMatchObject({ state: "paused", step });
  await worker.stop();
  await first.close();

  const second = await startTestCoordinator({ directory: first.directory });
  expect(getSweepState(second, "test")).toBe("paused");
  await startTestWorker(second);
  expect(await second.resumeSweeps()).toEqual(["test"]);
  await second.waitForStatus(({ runs }) =>
    runs.some((run) => run.sweep === "test" && run.step > step),
  );
  await second.pauseSweeps("test");
  await second.resumeSweeps("test");
  expect((await second.waitForSweep("test")).state).toBe("done");
  expect(second.logLines.join()).toContain(`from step ${step}.`);
  const [baseline] = (await trainWithSingleWorker()).runs;
  expect(second.getResults("test").runs[0].weightsSha256).toBe(baseline.weightsSha256);
});

test("the commands pause and resume, and a paused sweep can be cancelled or submitted again", async () => {
  const coordinator = await startTestCoordinator();
  await coordinator.submitSweep(createSweep());
  const run = async (command) =>
    (await runSetnet([command, "--out", coordinator.directory])).stdout;
  expect(await run("pause")).toContain("Paused test.");
  expect(await run("resume")).toBe("Resumed test.\n");
  await coordinator.pauseSweeps();
  expect((await coordinator.submitSweep(createSweep())).state).toBe("running");
  await coordinator.waitForStatus(({ runs }) => runs[0].state === "running");
  await coordinator.pauseSweeps();
  expect(await coordinator.cancelSweeps()).toEqual(["test"]);
  expect(getSweepState(coordinator, "test")).toBe("cancelled");
  expect(coordinator.getStatus().runs[0].state).toBe("cancelled");
});

test("a run without an assigned worker is waiting, even if it begins with scoring", async () => {
  const coordinator = await startTestCoordinator();
  await coordinator.submitSweep(createSweep({ runs: [createSweepEntry({ set: { probes: 2 } })] }));
  const { runs } = await coordinator.waitForStatus(({ runs }) => runs[0].state === "running");
  expect(runs[0].phase).toBe("waiting");
});

test("the ETA follows the last minute's throughput, and is undefined without progress", () => {
  let seconds = 0;
  let done = 500;
  const estimator = new EtaEstimator(done, () => 1000 * seconds);
  const after = (duration, rate) => {
    for (
      const end = seconds + duration;
      seconds < end;
      estimator.estimateRemainingSeconds(1000, done)
    ) {
      seconds++;
      done += rate;
    }
    return estimator.estimateRemainingSeconds(1000, done);
  };
  expect([after(0, 0), after(10, 10), after(70, 20), after(70, 0)]).toEqual([
    undefined,
    100,
    50,
    undefined,
  ]);
});
