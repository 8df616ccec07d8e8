import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { DATASETS } from "../../../datasets/benchmarks/registry.js";
import { loadDataset } from "../../../datasets/benchmarks/load-dataset.js";
import {
  getPublishedAccuracy,
  PAPER_TABLES,
} from "../../../datasets/benchmarks/published-results.js";
import { createTemporaryDirectory } from "../../helpers/temporary-files.js";

const dataDir = process.env.SETNET_DATA_DIR;

function createGeoDirectory(train) {
  const directory = createTemporaryDirectory();
  mkdirSync(join(directory, "geo"));
  writeFileSync(join(directory, "geo/train.txt"), train);
  writeFileSync(join(directory, "geo/test.txt"), "a\t( b )");
  return directory;
}

test.skipIf(!dataDir).each([
  ["geo", 600, undefined, 280],
  ["jobs", 500, undefined, 140],
  ["atis", 4434, 491, 448],
])("%s has its published sizes and hashes", async (name, ...sizes) => {
  const { train, dev, test } = await loadDataset(name, { dataDir });
  expect([train.length, dev?.length, test.length]).toEqual(sizes);
});

test("a missing or malformed file is reported with a hint", async () => {
  await expect(loadDataset("geo", { dataDir: createTemporaryDirectory() })).rejects.toThrow(
    /train\.txt: there is no such file\. `setnet data fetch/,
  );
  await expect(
    loadDataset("geo", { dataDir: createGeoDirectory("a\t( b )\nc\t( d") }),
  ).rejects.toThrow(/train\.txt, line 2: .*`setnet data fetch/);
});

test("a well-formed file that is not the published one is rejected, suggesting --train", async () => {
  await expect(loadDataset("geo", { dataDir: createGeoDirectory("x y\t( z )") })).rejects.toThrow(
    /train\.txt does not match the pinned hash of geo.*data fetch.*--train/,
  );
});

function copyBenchmark(name, rewrite) {
  const directory = createTemporaryDirectory();
  for (const { file } of DATASETS.get(name).sources) {
    mkdirSync(dirname(join(directory, file)), { recursive: true });
    writeFileSync(join(directory, file), rewrite(readFileSync(join(dataDir, file), "utf8")));
  }
  return directory;
}

test.skipIf(!dataDir).each(["geo", "jobs", "atis", "mspars"])(
  "%s is unchanged by a byte-order mark, CRLF, extra spaces and blank lines",
  async (name) => {
    const reformatted = copyBenchmark(
      name,
      (text) => `\uFEFF${text.trim().replace(/\r?\n/g, " \r\n\r\n")}`,
    );
    const [copy, published] = await Promise.all(
      [reformatted, dataDir].map((directory) => loadDataset(name, { dataDir: directory })),
    );
    expect(copy.name).toBe(name);
    expect(JSON.stringify(copy) === JSON.stringify(published)).toBe(true);
  },
);

test.skipIf(!dataDir).each([
  ["a pair removed", (text) => text.replace(/.*\n/, "")],
  ["two pairs swapped", (text) => text.replace(/(.*\n)(.*\n)/, "$2$1")],
  ["a word added", (text) => `please ${text}`],
])("GEO with %s is rejected", async (_, rewrite) => {
  await expect(loadDataset("geo", { dataDir: copyBenchmark("geo", rewrite) })).rejects.toThrow(
    /pinned hash/,
  );
});

test("the error for an unknown dataset lists the known ones", async () => {
  await expect(loadDataset("gio")).rejects.toThrow(/"gio".*demo, geo, jobs, atis/);
});

test("the demo is deterministic, has distinct utterances, and train covers every token", async () => {
  const demo = await loadDataset("demo");
  expect(await loadDataset("demo")).toEqual(demo);
  const pairs = [...demo.train, ...demo.dev, ...demo.test];
  expect(new Set(pairs.map(({ utterance }) => utterance.join(" "))).size).toBe(pairs.length);
  const schema = new Set(demo.train.flatMap(({ form }) => form));
  expect(pairs.flatMap(({ form }) => form).filter((token) => !schema.has(token))).toEqual([]);
});

test("the published accuracies average to the paper's means over 13 settings", () => {
  const computeMean = (method) =>
    Object.entries(PAPER_TABLES)
      .flatMap(([name, { labeled }]) =>
        labeled.slice(0, -1).map((n) => getPublishedAccuracy(name, n, method)),
      )
      .reduce((sum, accuracy) => sum + accuracy / 13, 0);
  expect(computeMean("setnet")).toBeCloseTo(71.8, 1);
  expect(computeMean("setnet") - computeMean("supervised")).toBeCloseTo(6.4, 0);
  expect(getPublishedAccuracy("geo", 600, "cvt")).toBeUndefined();
  expect(getPublishedAccuracy("demo", 30, "setnet")).toBeUndefined();
});

test("a data directory one level too deep is rejected, suggesting its parent", async () => {
  const directory = createGeoDirectory("a\t( b )");
  await expect(loadDataset("geo", { dataDir: join(directory, "geo") })).rejects.toThrow(
    `Use --data-dir "${directory}"`,
  );
});
