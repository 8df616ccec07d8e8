import * as fc from "fast-check";
import { once } from "node:events";
import { expect, test } from "vitest";
import { hasSweepFlags } from "../../experiments/sweep-file/flags.js";
import { loadSweepFromSource } from "../../experiments/sweep-file/load-sweep.js";
import { getPublishedAccuracy } from "../../datasets/benchmarks/published-results.js";
import { InputError } from "../../common/errors.js";
import { sweepSchema } from "../../protocol/api/sweep.js";
import { createTemporaryFile } from "../helpers/temporary-files.js";

const loadRunTitles = async (source, flags) =>
  (await loadSweepFromSource(source, flags)).runs.map(({ dataset, labeled, method, seed, set }) =>
    [dataset, labeled, method, seed, ...Object.entries(set).map((s) => s.join("="))].join(" "),
  );

test("the paper preset is the 13 settings, with setnet and seed 1", async () => {
  const sizes = {
    geo: [30, 60, 150, 300, 450],
    jobs: [50, 100, 250, 400],
    atis: [500, 1000, 2000, 3000],
  };
  expect(await loadRunTitles("paper")).toEqual(
    Object.entries(sizes).flatMap(([name, list]) => list.map((n) => `${name} ${n} setnet 1`)),
  );
});

test("the demo preset is 13 sizes of two methods", async () => {
  const sweep = sweepSchema.parse(await loadSweepFromSource("demo"));
  expect(sweep).toMatchObject({ name: "demo", split: "auto", reproducible: false });
  expect(sweep.runs).toHaveLength(26);
  expect(new Set(sweep.runs.map((run) => run.labeled)).size).toBe(13);
});

test("paper-full has a run for each figure of the paper, and curves for its figures 4 and 5", async () => {
  const { runs } = await loadSweepFromSource("paper-full");
  const plain = runs.filter(({ set }) => Object.keys(set).every((name) => name === "probes"));
  const cells = plain.filter(({ seed }) => seed === 1);
  expect(cells).toHaveLength(13 * 7 + 3 * 4);
  for (const { dataset, labeled, method } of cells) {
    expect(getPublishedAccuracy(dataset, labeled, method)).toBeDefined();
  }
  const countRunsWithSetting = (name) => runs.filter(({ set }) => name in set).length;
  expect([
    countRunsWithSetting("probes"),
    countRunsWithSetting("unlabeled"),
    countRunsWithSetting("emaDecay"),
  ]).toEqual([4 * 3, 6 * 3, 3 * 3]);
});

test("plus is the 16 sizes with three seeds", async () => {
  const { runs } = await loadSweepFromSource("plus");
  expect(runs.map(({ method }) => method)).toEqual(Array(16 * 3).fill("setnet-plus"));
});

test("grids inherit a grid search, which defaults to five folds", async () => {
  const file = createTemporaryFile(
    "s.yaml",
    "choose: {among: {rate: 0.1}, on: folds}\ngrids: [{dataset: geo}]",
  );
  const [{ choose }] = sweepSchema.parse(await loadSweepFromSource(file)).runs;
  expect(choose).toEqual({ among: { rate: [0.1] }, on: "folds", folds: 5 });
});

test.each([
  [undefined, { dataset: "geo" }, ["geo all setnet 1"]],
  [
    undefined,
    { dataset: "jobs", labeled: "5, all", method: "supervised", seed: "0", set: ["b=x", "a=1e-3"] },
    ["jobs 5 supervised 0 a=0.001 b=x", "jobs all supervised 0 a=0.001 b=x"],
  ],
  ["paper", { labeled: "30,50" }, ["geo 30 setnet 1", "jobs 50 setnet 1"]],
  ["paper", { dataset: "geo,jobs", labeled: "30" }, ["geo 30 setnet 1", "jobs 30 setnet 1"]],
  [
    "paper",
    { labeled: "all", method: "supervised" },
    ["geo all supervised 1", "jobs all supervised 1", "atis all supervised 1"],
  ],
  ["paper", { labeled: "60", seed: "1,2" }, ["geo 60 setnet 1", "geo 60 setnet 2"]],
])("%s with the flags %j", async (source, flags, expected) => {
  expect(await loadRunTitles(source, flags)).toEqual(expected);
});

test("a file is a union of grids, which inherit its top level, and flags override it", async () => {
  const file = createTemporaryFile(
    "My study.yaml",
    `\uFEFFdataset: geo\r\nsplit: never\r\nlabeled: 30\r\nset: {a: 1, b: 2}\r\ngrids:\r\n` +
      `  - method: [supervised, setnet]\r\n  - {dataset: jobs, set: {a: [3, 4]}}\r\n`,
  );
  expect(await loadSweepFromSource(file)).toMatchObject({ name: "My-study", split: "never" });
  expect(await loadSweepFromSource(file, { split: "always" })).toMatchObject({ split: "always" });
  expect(await loadRunTitles(file, { set: ["b=true"] })).toEqual([
    "geo 30 supervised 1 a=1 b=true",
    "geo 30 setnet 1 a=1 b=true",
    "jobs 30 setnet 1 a=3 b=true",
    "jobs 30 setnet 1 a=4 b=true",
  ]);
});

test("a JSON file and equivalent flags give the same runs", async () => {
  const numbers = fc.uniqueArray(fc.integer({ min: 1, max: 99 }), { minLength: 1, maxLength: 3 });
  const property = fc.asyncProperty(numbers, numbers, numbers, async (labeled, seed, a) => {
    const json = JSON.stringify({ dataset: "geo", labeled, seed, set: { a } }, null, "\t");
    const fromFile = await loadRunTitles(createTemporaryFile("s.json", json));
    const flags = { dataset: "geo", labeled: `${labeled}`, seed: `${seed}`, set: [`a=${a}`] };
    expect(fromFile).toHaveLength(labeled.length * seed.length * a.length);
    expect((await loadRunTitles(undefined, flags)).sort()).toEqual(fromFile.sort());
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

const createYamlFile = (text) => createTemporaryFile("s.yaml", text);
const many = Array.from({ length: 200 }, (_, i) => i + 1).join();

test.each([
  [/"papr" is neither a file nor a preset.*demo, paper/, "papr", {}],
  [/Name a dataset/, undefined, { labeled: "30" }],
  [/--labeled: a size is a whole number.*found "3O"/, "paper", { labeled: "3O" }],
  [/--labeled: a size is a whole number.*found 0/, "paper", { labeled: "0" }],
  [/--seed: a seed is a whole number.*found ""/, "paper", { seed: "1," }],
  [/--split: choose from auto, always, never/, "paper", { split: "often" }],
  [/--score-on: choose from test, dev, held-out/, "paper", { scoreOn: "train" }],
  [
    /line 3, on: .*the test set never chooses/,
    createYamlFile("choose:\n among: {a: 1}\n on: test"),
    {},
  ],
  [
    /`folds` goes with `on: folds`/,
    createYamlFile("choose: {among: {a: 1}, on: dev, folds: 3}"),
    {},
  ],
  [
    /rate: there is no such key.*under among/,
    createYamlFile("choose: {among: {a: 1}, on: dev, rate: 1}"),
    {},
  ],
  [/--set: write one KEY=VALUE/, "paper", { set: ["hidden"] }],
  [/--name: a name has/, "paper", { name: "../x" }],
  [/more than 10000 runs/, "paper", { set: [`a=${many}`, `b=${many}`, `c=${many}`] }],
  [/line 2, seeds: there is no such key.*seed,/, createYamlFile("dataset: geo\nseeds: [1]"), {}],
  [/line 3, labeled: a size is/, createYamlFile("dataset: geo\ngrids:\n - labeled: 30, 60"), {}],
  [/line 2, method: the list is empty/, createYamlFile("dataset: geo\nmethod: []"), {}],
  [/line 2: Map keys must be unique/, createYamlFile("dataset: geo\ndataset: jobs"), {}],
  [/s\.yaml: Unresolved alias/, createYamlFile("dataset: *geo"), {}],
  [/s\.yaml: a sweep is written as/, createYamlFile(""), {}],
])("an invalid sweep is rejected with %s", async (message, source, flags) => {
  const error = await loadSweepFromSource(source, flags).catch((error) => error);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toMatch(message);
});

test.each([
  ["supervised,setnet", "members=2", [expect.stringMatching(/members has no effect.*setnet-plus/)]],
  ["setnet", "stem=false", [expect.stringMatching(/stem has no effect.*benchmarks/)]],
  ["setnet,setnet-plus", "members=2", []],
  ["setnet", "layers=3", ["The setting layers has no effect: it needs --model transformer."]],
  ["setnet", "layers=3 model=lstm,transformer", []],
])("a setting that no method reads gets a notice: %s with %s", async (method, set, expected) => {
  const notices = [];
  await loadSweepFromSource("demo", {
    method,
    set: set.split(" "),
    onNotice: (text) => notices.push(text),
  });
  expect(notices).toEqual(expected);
});

test("without onNotice, an unused setting emits a process warning", async () => {
  const warned = once(process, "warning");
  await loadSweepFromSource("demo", { set: ["members=2"] });
  expect((await warned)[0].message).toMatch(/members has no effect/);
});

test("any flag of a sweep counts as describing one", () => {
  const flags = [{}, { model: "lstm" }, { codes: "a" }, { seed: "0" }, { folds: "0" }];
  expect(flags.map(hasSweepFlags)).toEqual([false, true, true, true, true]);
});

test("a large custom-data sweep warns that planning takes time", async () => {
  const rows = Array.from({ length: 5000 }, (_, index) => `go ${index}\tgo(${index})`);
  const notices = [];
  const train = createTemporaryFile("large.tsv", rows.join("\n"));
  await loadSweepFromSource(undefined, { train, onNotice: (text) => notices.push(text) });
  expect(notices.at(-1)).toMatch(/Before training starts/);
});
