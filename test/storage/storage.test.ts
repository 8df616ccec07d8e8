import { createHash, randomUUID } from "node:crypto";
import {
  chmodSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { hostname, tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { CheckpointStore } from "../../storage/checkpoint-store.js";
import { writeFileAtomically } from "../../storage/atomic-files.js";
import { isDirectoryLocked, lockDirectory } from "../../storage/directory-lock.js";
import { isModelReadable, readModel, writeModel } from "../../storage/model-store.js";
import { readResults } from "../../storage/results-file.js";
import { removeOrphanedFiles } from "../../storage/cleanup.js";
import { IMMEDIATE_FLUSH_MAX_RUNS, SweepStore } from "../../coordinator/sweeps/sweep-store.js";
import { viewAsBytes } from "../../common/float-arrays.js";
import { decodeSafetensors, encodeSafetensors } from "../../storage/safetensors.js";
import { InputError } from "../../common/errors.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";
import { createRunFixture } from "../report/result-fixtures.js";

const SEEDED = { seed: 5, numRuns: 60 };

test("safetensors round-trip, with aligned floats, and a truncated file is rejected", async () => {
  const tensor = fc
    .tuple(fc.integer({ min: 1, max: 3 }), fc.integer({ min: 1, max: 5 }))
    .chain(([rows, cols]) =>
      fc.record({
        name: fc.string({ unit: "grapheme" }),
        shape: fc.constant([rows, cols]),
        values: fc.float32Array({ minLength: rows * cols, maxLength: rows * cols }),
      }),
    );
  await fc.assert(
    fc.property(
      fc.uniqueArray(tensor, { selector: ({ name }) => name }),
      fc.nat(),
      (tensors, cut) => {
        const parts = encodeSafetensors({ tensors, metadata: { note: "é" } });
        const file = Buffer.concat(parts);
        expect(parts[0].length % 8).toBe(0);
        expect(decodeSafetensors(file)).toEqual({ tensors, metadata: { note: "é" } });
        expect(() => decodeSafetensors(file.subarray(0, cut % file.length))).toThrow();
      },
    ),
    SEEDED,
  );
});

test("a large sweep's results are flushed after a delay, on demand, and at its last run", async () => {
  const store = await SweepStore.open(createTemporaryDirectory());
  const storeRun = (run = createRunFixture("setnet", 1)) => store.saveRun(run.result.id, run);
  const countExtraRuns = async () =>
    (await readResults(store.directory)).runs.length - IMMEDIATE_FLUSH_MAX_RUNS;
  store.countUnfinishedRuns = () => ({ study: 1 });
  await Promise.all(Array.from({ length: IMMEDIATE_FLUSH_MAX_RUNS }, () => storeRun()));
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());

  await storeRun();
  expect(await countExtraRuns()).toBe(0);
  vi.runAllTimers();
  await store.saveJournal();
  expect(await countExtraRuns()).toBe(1);
  await storeRun();
  await store.flushResults();
  expect(await countExtraRuns()).toBe(2);
  store.countUnfinishedRuns = () => ({ study: 0 });
  await storeRun();
  expect(await countExtraRuns()).toBe(3);
});

test("a failed write keeps the old file and leaves no temporary file", async () => {
  const directory = createTemporaryDirectory();
  await writeFileAtomically(join(directory, "file"), "old");
  function* generateFailingChunks() {
    yield Buffer.from("new");
    throw new Error("disk full");
  }
  await expect(
    writeFileAtomically(join(directory, "file"), generateFailingChunks()),
  ).rejects.toThrow("disk full");
  expect(readdirSync(directory)).toEqual(["file"]);
  expect(readFileSync(join(directory, "file"), "utf8")).toBe("old");
});

describe("checkpoints", () => {
  const expectedRun = { name: "run", planHash: "plan", stateSize: 50, totalSteps: 9 };
  const readLatest = (store, overrides = {}) =>
    store.readLatestCheckpoint({ ...expectedRun, ...overrides }, expect.unreachable);
  const createCheckpoint = (step) => ({
    state: Float32Array.from({ length: 50 }, (_, i) => step + i / 7),
    decoded: [{ range: { start: step, end: 5 }, result: { score: -Infinity } }],
    progress: {
      ...{ buildHash: "build", planHash: "plan", step, numericClasses: ["plain"] },
      ...{ aggregatedSteps: 0, shardedLabels: 1, retriedTasks: 0, seconds: 1, workerSeconds: 1 },
      labels: { version: 2, labels: [{ tokens: [4], confidence: 0.1 }] },
      losses: { 0: { sum: 3, examples: 2 } },
      curve: [],
      teachers: [],
    },
  });

  test("a flipped bit causes a warning and a fallback to the previous checkpoint", async () => {
    const directory = createTemporaryDirectory();
    const checkpoints = new CheckpointStore(directory);
    await checkpoints.writeCheckpoint("run", createCheckpoint(1));
    await checkpoints.writeCheckpoint("run", createCheckpoint(2));
    expect(await readLatest(checkpoints)).toEqual(createCheckpoint(2));
    const path = join(directory, "checkpoints", "run.safetensors");
    const intactBytes = readFileSync(path);
    await fc.assert(
      fc.asyncProperty(fc.nat(intactBytes.length - 1), fc.nat(7), async (index, bit) => {
        writeFileSync(path, intactBytes.with(index, intactBytes[index] ^ (1 << bit)));
        const warnings = [];
        const read = await checkpoints.readLatestCheckpoint(expectedRun, (warning) =>
          warnings.push(warning),
        );
        // A flip in the tensor's name changes nothing that is used.
        expect(read).toEqual(createCheckpoint(warnings.length > 0 ? 1 : 2));
      }),
      SEEDED,
    );
  });

  test("a multi-chunk checkpoint without labels round-trips", async () => {
    const checkpoints = new CheckpointStore(createTemporaryDirectory());
    const state = new Float32Array(9_000_000).fill(0.5).fill(2, -1);
    const { progress } = createCheckpoint(1);
    await checkpoints.writeCheckpoint("run", {
      progress: { ...progress, labels: undefined },
      decoded: [],
      state,
    });
    const read = await readLatest(checkpoints, { stateSize: state.length });
    expect(Buffer.compare(viewAsBytes(read.state), viewAsBytes(state))).toBe(0);
    expect(read.progress.labels).toBeUndefined();
  });

  test("cleanup deletes only orphaned files", async () => {
    const directory = createTemporaryDirectory();
    const temporaryName = `x.${randomUUID()}.tmp`;
    const kept = ["notes.tmp", "models/going/model.json", `mine/${temporaryName}`];
    for (const name of [
      ...kept,
      temporaryName,
      `models/going/${temporaryName}`,
      `checkpoints/${temporaryName}`,
    ])
      await writeFileAtomically(join(directory, name), "");
    for (const run of ["going", "stored"])
      await new CheckpointStore(directory).writeCheckpoint(run, createCheckpoint(1));
    await removeOrphanedFiles(directory, [{ model: "models/stored" }]);
    const files = readdirSync(directory, { recursive: true }).filter((name) => name.includes("."));
    expect(files.sort()).toEqual([...kept, "checkpoints/going.safetensors"].sort());
  });

  test("an earlier step is rejected until the run's checkpoints are removed", async () => {
    const directory = createTemporaryDirectory();
    await new CheckpointStore(directory).writeCheckpoint("run", createCheckpoint(5));
    const checkpoints = new CheckpointStore(directory);
    await readLatest(checkpoints);
    await expect(checkpoints.writeCheckpoint("run", createCheckpoint(4))).rejects.toThrow(
      "replace step 5",
    );
    expect(await readLatest(checkpoints)).toEqual(createCheckpoint(5));
    await checkpoints.removeCheckpoints("run");
    await checkpoints.writeCheckpoint("run", createCheckpoint(1));
  });

  test.each([
    [{ planHash: "other" }, "planHash plan, expected other"],
    [{ stateSize: 51 }, "50 floats, and the run needs 51"],
    [{ totalSteps: 4 }, "step 5, and the run has 4"],
  ])("one that does not match %o is rejected and kept", async (changes, message) => {
    const checkpoints = new CheckpointStore(createTemporaryDirectory());
    await checkpoints.writeCheckpoint("run", createCheckpoint(5));
    await expect(readLatest(checkpoints, changes)).rejects.toThrow(message);
    expect(await readLatest(checkpoints)).toEqual(createCheckpoint(5));
  });
});

describe("a model directory", () => {
  const values = Float32Array.of(1, 2, 3, 4, 5, 6);
  const model = { description: { words: ["a"] }, tensors: [{ name: "w", shape: [2, 3], values }] };

  test("round-trips a model, whose hash covers the tensors' bytes", async () => {
    const directory = createTemporaryDirectory();
    expect(await writeModel(directory, model)).toBe(
      createHash("sha256").update(values).digest("hex"),
    );
    expect(await readModel(directory)).toEqual(model);
  });

  test("of a newer format is not reported as damaged, which would train it again", async () => {
    const directory = createTemporaryDirectory();
    writeFileSync(join(directory, "model.json"), '{"format": 99}');
    await expect(isModelReadable(directory)).rejects.toThrow("has format 99");
  });

  test.each([
    [
      "weights.safetensors",
      "is damaged",
      (path) => writeFileSync(path, readFileSync(path).with(-1, 0)),
    ],
    ["weights.safetensors", "is damaged", (path) => writeFileSync(path, "")],
    ["weights.safetensors", "is missing", rmSync],
    ["model.json", "is damaged", (path) => writeFileSync(path, "null")],
    ["model.json", "has format 2", (path) => writeFileSync(path, '{"format": 2}')],
    ["model.json", "There is no model", rmSync],
  ])("with an invalid %s reports: %s", async (file, message, damage) => {
    const directory = createTemporaryDirectory();
    await writeModel(directory, model);
    damage(join(directory, file));
    await expect(readModel(directory)).rejects.toThrow(InputError);
    await expect(readModel(directory)).rejects.toThrow(message);
  });
});

describe("the lock", () => {
  function createLockedDirectory(record) {
    const directory = createTemporaryDirectory();
    const path = join(directory, ".lock", "claim.json");
    mkdirSync(join(directory, ".lock"));
    writeFileSync(path, JSON.stringify(record));
    return { directory, path };
  }

  test("excludes others until it is released", async () => {
    const directory = createTemporaryDirectory();
    const unlock = await lockDirectory(directory);
    await expect(lockDirectory(directory)).rejects.toThrow(`process ${process.pid}`);
    expect(await isDirectoryLocked(directory)).toBe(true);
    await unlock();
    expect(await isDirectoryLocked(directory)).toBe(false);
  });

  test("is stale when its holder is gone, even if another process has its id", async () => {
    const earlier = createTemporaryDirectory();
    const unlock = await lockDirectory(earlier);
    const [name] = readdirSync(join(earlier, ".lock"));
    const record = JSON.parse(readFileSync(join(earlier, ".lock", name), "utf8"));
    await unlock();
    expect(await isDirectoryLocked(createLockedDirectory(record).directory)).toBe(false);
  });

  test("of another machine is live only while its mtime is recent", async () => {
    const { directory, path } = createLockedDirectory({ hostname: `not-${hostname()}`, pid: 1 });
    expect(await isDirectoryLocked(directory)).toBe(true);
    utimesSync(path, 1, 1);
    expect(await isDirectoryLocked(directory)).toBe(false);
  });

  test("of another container excludes others only if it sends a heartbeat", async () => {
    const { directory, path } = createLockedDirectory({
      hostname: hostname(),
      system: "other",
      pid: 1,
    });
    const setModifiedAgo = (seconds) => () => utimesSync(path, 1, Date.now() / 1000 - seconds);
    await expect(lockDirectory(directory, { onWait: setModifiedAgo(-1) })).rejects.toThrow(
      "process 1 on",
    );

    setModifiedAgo(19.5)();
    const unlock = await lockDirectory(directory);
    await unlock();
    expect(readdirSync(join(directory, ".lock"))).toEqual([]);
  });

  test.skipIf(process.platform === "win32")(
    "is respected while live, even if it is unreadable",
    async () => {
      // File modes do not restrict root.
      if (process.geteuid() === 0) {
        process.seteuid(65534);
        onTestFinished(() => process.seteuid(0));
      }
      const directory = mkdtempSync(join(tmpdir(), "setnet-lock-"));
      onTestFinished(() => rmSync(directory, { recursive: true }));
      const unlock = await lockDirectory(directory);
      const path = join(directory, ".lock", readdirSync(join(directory, ".lock"))[0]);
      chmodSync(path, 0);
      expect(() => readFileSync(path)).toThrow("EACCES");
      await expect(lockDirectory(directory)).rejects.toThrow(
        `Another coordinator (lock file ${path})`,
      );
      expect(await isDirectoryLocked(directory)).toBe(true);
      await unlock();
    },
  );

  test("reports a deleted output directory at the latest when it is released", async () => {
    const directory = createTemporaryDirectory();
    const onLost = vi.fn();
    const unlock = await lockDirectory(directory, { onLost });
    rmSync(directory, { recursive: true });
    await unlock();
    expect(onLost).toHaveBeenCalledExactlyOnceWith(expect.stringContaining("was deleted"));
  });

  test("notifies a holder whose lock file was deleted", async () => {
    const directory = createTemporaryDirectory();
    let onLost;
    const lost = new Promise((resolve) => (onLost = resolve));
    const unlock = await lockDirectory(directory, { onLost });
    rmSync(join(directory, ".lock", readdirSync(join(directory, ".lock"))[0]));
    expect(await lost).toContain("lost its lock");
    await unlock();
  });
});
