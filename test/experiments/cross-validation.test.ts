import { readFileSync } from "node:fs";
import { basename, dirname, join as joinPath } from "node:path";
import { expect, test } from "vitest";
import { connectToCoordinator } from "../../coordinator/admin-client.js";
import { readModel } from "../../storage/model-store.js";
import { loadSweepFromSource, buildSweep } from "../../experiments/sweep-file/load-sweep.js";
import { planSweep } from "../../experiments/sweep-plan.js";
import { createCustomDataset } from "../../datasets/custom/create-dataset.js";
import { prepareRunInput } from "../../training/prepare-run-input.js";
import { createTemporaryFile } from "../helpers/temporary-files.js";
import {
  startTestCoordinator,
  runSweepToCompletion,
  startTestWorker,
} from "../helpers/local-cluster.js";

const WORDS = "red blue green big small old new fast slow cheap".split(" ");
const createPairs = (count, start = 0) =>
  Array.from({ length: count }, (_, index) => {
    const words = [...String(start + index).padStart(4, "0")].map((digit) => WORDS[digit]);
    return { utterance: `show ${words.join(" ")} cars`, form: `cars(${words[3]})` };
  });

const set = { hidden: [8], embedding: [4], maxSteps: [30], rate: [0.1], batch: [4], beam: [2] };
const createCustomSweep = (keys) => buildSweep({}, { set, ...keys }, {});
const options = { loadDataset: async (data) => createCustomDataset(data) };

async function planRuns(keys) {
  const sweep = await createCustomSweep(keys);
  return (await planSweep(sweep, new Map([["pairs", createCustomDataset(sweep.data)]]))).runs;
}

test("a held-out utterance leaks into its trial neither as a duplicate nor as unlabeled text", async () => {
  const pairs = createPairs(30);
  const train = [...pairs, ...pairs.map((p) => ({ ...p, utterance: `${p.utterance}?` }))];
  const unlabeled = pairs.map(({ utterance }) => utterance.toUpperCase());
  const [run] = await planRuns({ train, unlabeled, labeled: [40] });
  expect(run.request).toMatchObject({ labeled: 40, method: "setnet-plus" });
  expect(run.trials.flatMap(({ dataset }) => dataset.test)).toHaveLength(40);
  for (const { dataset, request } of run.trials) {
    const getText = ({ utterance }) => utterance.join(" ").replace("?", "");
    const seen = dataset.train.map(getText);
    expect(dataset.test.map(getText).filter((text) => seen.includes(text))).toEqual([]);
    expect(dataset.unlabeled).toEqual([]);
    expect(prepareRunInput(dataset, request).labeled).toHaveLength(40 - dataset.test.length);
  }
});

test("a large set holds out one fold, a dev set needs none, and a tiny set is rejected", async () => {
  const [large] = await planRuns({ train: createPairs(700) });
  expect(large.trials.map(({ dataset }) => dataset.test.length)).toEqual([140]);
  const [withDev] = await planRuns({ train: createPairs(3), dev: createPairs(3, 50) });
  expect([withDev.trials, withDev.provenance.scoredOn]).toEqual([undefined, "dev"]);
  await expect(planRuns({ train: createPairs(4) })).rejects.toThrow(/at least 5 different/);
  await expect(planRuns({ train: createPairs(9), folds: 0 })).rejects.toThrow(/--test or --dev/);
});

test("the directory's default model is the latest one, and test pairs never calibrate it", async () => {
  const coordinator = await startTestCoordinator(options);
  await startTestWorker(coordinator);
  const train = async (keys) => {
    const runs = await runSweepToCompletion(
      coordinator,
      await createCustomSweep({ folds: 2, ...keys }),
    );
    const { calibration, minConfidence } = (await readModel(coordinator.directory)).description;
    return { ...runs.at(-1), calibration, minConfidence, stored: runs.length };
  };
  const first = await train({ train: createPairs(20) });
  const { trials } = coordinator.getResults("pairs");
  expect(first).toMatchObject({ labeled: 20, scoredOn: "held-out", estimate: { examples: 20 } });
  expect(first.accuracy.tree).toBeCloseTo((trials[0].accuracy.tree + trials[1].accuracy.tree) / 2);
  expect(first.calibration).toBeDefined();
  expect(first.minConfidence).toBeGreaterThan(0);
  expect(first.confidence.minConfidence).toBe(first.minConfidence);

  const more = await train({ train: createPairs(24) });
  expect(more.labeled).toBe(24);
  expect(more.calibration).not.toEqual(first.calibration);
  expect(await train({ train: createPairs(20) })).toEqual({ ...first, stored: 2 });

  const tested = await train({ train: createPairs(20), test: createPairs(10, 100) });
  expect([tested.scoredOn, tested.estimate]).toEqual(["test", undefined]);
  expect([tested.weightsSha256, tested.calibration]).toEqual([
    first.weightsSha256,
    first.calibration,
  ]);
  const onDev = await train({
    train: createPairs(20),
    dev: createPairs(10, 100),
    folds: undefined,
  });
  expect(onDev).toMatchObject({
    accuracy: tested.accuracy,
    confidence: { on: "dev", examples: 10 },
  });
});

test("a submitted sweep embeds contents rather than paths, and resumes after a restart", async () => {
  const pairs = createTemporaryFile("cars.json", JSON.stringify(createPairs(20)));
  const keys = { train: `../${basename(dirname(pairs))}/cars.json`, folds: 2, set };
  const sweep = await loadSweepFromSource(createTemporaryFile("mine.json", JSON.stringify(keys)));
  expect(JSON.stringify(sweep)).not.toContain("cars.json");

  const before = await startTestCoordinator(options);
  const client = await connectToCoordinator(before.directory);
  for (const path of [{ train: pairs }, { data: { ...sweep.data, train: pairs } }]) {
    await expect(client.submitSweep({ ...sweep, ...path })).rejects.toThrow(/not valid/);
  }
  const { folder: directory } = await client.submitSweep(sweep);
  await before.close();
  expect(readFileSync(joinPath(directory, "journal.json"), "utf8")).not.toContain("show red");

  const after = await startTestCoordinator({ ...options, directory: before.directory });
  await startTestWorker(after);
  expect((await after.waitForSweep("mine")).state).toBe("done");
  expect(after.getResults("mine").runs).toMatchObject([
    { dataset: "cars", estimate: { examples: 20 } },
  ]);
});

test("a run whose trial fails is not stored as if it were calibrated", async () => {
  const coordinator = await startTestCoordinator(options);
  await startTestWorker(coordinator, { onSend: ({ output }) => void output?.parses?.pop() });
  expect(
    await runSweepToCompletion(
      coordinator,
      await createCustomSweep({ train: createPairs(20), folds: 2 }),
    ),
  ).toEqual([]);
  expect(coordinator.getStatus().runs.at(-1).error).toMatch(/needs the run .* fold 1 of 2/);
});
