import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { CostModel } from "../../../coordinator/scheduler/cost-model.js";
import {
  startTestCoordinator,
  testDataset,
  startTestWorker,
  createSweepEntry,
  createSweep,
  trainWithSingleWorker,
} from "../../helpers/local-cluster.js";

const SWEEP = createSweep({ split: "never", runs: [createSweepEntry({ set: { maxSteps: 30 } })] });
const loadDataset = async () => ({ ...testDataset, test: testDataset.train });

// For a single worker, decoding is partitioned only if its estimated time exceeds a lease.
vi.spyOn(CostModel.prototype, "flopsToMs").mockReturnValue(10_000);

const getTaskRanges = ({ received }, kind) =>
  received.filter(({ spec }) => spec?.operation.kind === kind).map(({ spec }) => spec.range);
const countBatches = (ranges) => ranges.reduce((sum, { start, end }) => sum + end - start, 0);
const readPredictionsText = ({ directory, runs }) =>
  readFileSync(join(directory, runs[0].predictions), "utf8");

test.each(["label", "parse"])(
  "a restart in the middle of a %s operation repeats no completed batch, and changes no result",
  async (kind) => {
    const first = await startTestCoordinator({ loadDataset });
    await first.submitSweep(SWEEP, { isMainSweep: true });
    const stopping = new AbortController();
    const onSend = ({ output }) => void (output?.kind === kind && stopping.abort());
    const early = await startTestWorker(first, { onSend, signal: stopping.signal });
    await early.ended;
    await first.waitForStatus(({ workers }) => workers.length === 0);
    await first.close();

    const resumed = await trainWithSingleWorker(SWEEP, { directory: first.directory, loadDataset });
    const baseline = await trainWithSingleWorker(SWEEP, { loadDataset });
    const [left, all] = [resumed, baseline].map(({ worker }) =>
      countBatches(getTaskRanges(worker, kind)),
    );
    expect(left).toBeGreaterThan(0);
    expect(left).toBeLessThanOrEqual(all - countBatches(getTaskRanges(early, kind).slice(0, 1)));
    const { weightsSha256, shardedLabels } = baseline.runs[0];
    expect(resumed.runs[0]).toMatchObject({ weightsSha256, shardedLabels });
    expect(readPredictionsText(resumed)).toBe(readPredictionsText(baseline));
  },
);
