import { expect, test } from "vitest";
import { formatOfflineStatusSections } from "../../../cli/output/offline-status.js";
import { validateStateSize } from "../../../coordinator/scheduler/admission-control.js";
import { readSweepSnapshots } from "../../../storage/sweep-snapshots.js";
import {
  startTestCoordinator,
  runSweepToCompletion,
  startTestWorker,
  createSweepEntry,
  createSweep,
} from "../../helpers/local-cluster.js";

test("a run that no machine could hold fails at once, and the others train; the journal keeps the reason", async () => {
  const coordinator = await startTestCoordinator();
  await startTestWorker(coordinator);
  const set = { model: "transformer", layers: 24, embedding: 1024, hidden: 4096 };
  const runs = [
    createSweepEntry({ method: "supervised", set }),
    createSweepEntry({ set: { maxSteps: 10 } }),
  ];
  await runSweepToCompletion(coordinator, createSweep({ runs }));
  expect(coordinator.getStatus().runs).toMatchObject([
    { state: "failed", error: expect.stringMatching(/takes [\d.]+ GB, and the limit is 4.3 GB/) },
    { state: "done" },
  ]);

  const { directory } = coordinator;
  const [{ title, error }] = coordinator.getStatus().runs;
  await coordinator.close();
  expect(
    formatOfflineStatusSections(directory, await readSweepSnapshots(directory)).at(-1),
  ).toContain(`${title} failed: ${error}`);
  expect((await startTestCoordinator({ directory })).getStatus().unfinished).toMatchObject([
    { runs: 1, failed: [{ title, error }] },
  ]);
});

test("the coordinator rejects a run state of more than a third of its memory", () => {
  expect(validateStateSize(200e6, 2.4e9)).toBeUndefined();
  expect(validateStateSize(200e6, 2e9)).toMatch(/takes 0.8 GB.*has 2.0 GB/);
});
