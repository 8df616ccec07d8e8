import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { hashPlan } from "../../experiments/preprocessing/plan-hash.js";
import { CheckpointStore } from "../../storage/checkpoint-store.js";
import { RecipeRunPlan } from "../../training/create-run-plan.js";
import { prepareRunInput } from "../../training/prepare-run-input.js";
import {
  startTestCoordinator,
  testDataset,
  createSweepEntry,
  createSweep,
  trainSteps,
} from "../helpers/local-cluster.js";

test("another build resumes a checkpoint, unless its vocabulary has other ids", async () => {
  const sweep = createSweep({ split: "never" });
  const first = await startTestCoordinator();
  const { directory } = first;
  await first.submitSweep(sweep, { isMainSweep: true });
  const [{ step }] = (await trainSteps(first, 3)).runs;
  await first.close();

  const rebuilt = await startTestCoordinator({ directory, buildHash: "other" });
  await rebuilt.submitSweep(sweep, { isMainSweep: true });
  await rebuilt.waitForStatus(({ runs }) => runs[0].state === "running");
  expect(rebuilt.logLines.join("\n")).toContain(`from step ${step}.`);
  await rebuilt.close();

  const run = new RecipeRunPlan(prepareRunInput(testDataset, createSweepEntry()));
  const { stateSize, totalSteps } = run;
  const name = basename(readdirSync(join(directory, "checkpoints")).sort().at(-1), ".safetensors");
  const checkpoints = new CheckpointStore(directory);
  const checkpoint = await checkpoints.readLatestCheckpoint(
    { name, planHash: hashPlan(run), stateSize, totalSteps },
    expect.unreachable,
  );
  expect(checkpoint.progress.planHash).toBe(hashPlan(run));
  // The state keeps its size, but each embedding row now belongs to another word.
  const { modelConfig } = run.recipe;
  modelConfig.coding = { ...modelConfig.coding, words: modelConfig.coding.words.toReversed() };
  checkpoint.progress.planHash = hashPlan(run);
  await checkpoints.writeCheckpoint(name, checkpoint);

  const changed = await startTestCoordinator({ directory });
  await changed.submitSweep(sweep, { isMainSweep: true });
  expect(await changed.waitForSweep("test")).toMatchObject({ state: "failed" });
  expect(changed.logLines.join("\n")).toContain("has another vocabulary, layout or schedule");
});
