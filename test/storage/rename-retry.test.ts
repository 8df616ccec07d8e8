/** Windows fails a rename with EPERM while another process has the file open. */
import { expect, test, vi } from "vitest";
import { readResults } from "../../storage/results-file.js";
import {
  startTestCoordinator,
  createSweepEntry,
  createSweep,
  trainWithSingleWorker,
  trainSteps,
} from "../helpers/local-cluster.js";

/** The first rename to each destination fails. */
const failedDestinations = await vi.hoisted(async () => {
  const { default: fs } = await import("node:fs");
  const { rename } = fs;
  const destinations = new Set();
  fs.rename = (source, destination, callback) => {
    if (destinations.has(destination)) return rename(source, destination, callback);
    destinations.add(destination);
    callback(Object.assign(new Error("EPERM: operation not permitted"), { code: "EPERM" }));
  };
  return destinations;
});

test("a run is checkpointed and stored although each file's first rename fails", async () => {
  const sweep = createSweep({
    split: "never",
    runs: [createSweepEntry({ set: { maxSteps: 12 } })],
  });
  const first = await startTestCoordinator();
  await first.submitSweep(sweep, { isMainSweep: true });
  await trainSteps(first, 3);
  await first.close();
  const { runs, logLines } = await trainWithSingleWorker(sweep, { directory: first.directory });
  expect([...failedDestinations].join()).toMatch(/previous\.safetensors.*results\.json/);
  expect(logLines.join("\n")).toContain("Resuming");
  expect(runs).toHaveLength(1);
  expect((await readResults(first.directory)).runs).toEqual(runs);
});
