import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { formatTables } from "../../report/render/text.js";
import { loadSweepFromSource } from "../../experiments/sweep-file/load-sweep.js";
import { getPublishedAccuracy } from "../../datasets/benchmarks/published-results.js";
import { readTables } from "../../report/tables/read-tables.js";
import { DEFAULT_SETTINGS, createRunFixture, writeRunFixtures } from "./result-fixtures.js";

const renderMarkdown = async (directory) =>
  formatTables(await readTables(directory), { markdown: true });

/** Returns the rows of the first table whose title starts with `title`, without intervals. */
function getRows(text, title) {
  expect(text).toContain(`### ${title}`);
  const table = text.split(`### ${title}`)[1].split("\n\n")[1];
  return table
    .replace(/ \[.*?\]/g, "")
    .replace(/ +/g, " ")
    .split("\n")
    .toSpliced(1, 1);
}

test("tables show the mean, standard deviation and published value, and gains pair the seeds", async () => {
  const directory = await writeRunFixtures([
    createRunFixture("setnet", 14),
    createRunFixture("setnet", 16, { seed: 2 }),
    createRunFixture("setnet", 18, { seed: 3 }),
    createRunFixture("supervised", 10, { seed: 2 }),
  ]);
  const text = await renderMarkdown(directory);
  expect(getRows(text, "Table 4: JOBS, accuracy")).toEqual([
    "| method | 50 | seeds |",
    "| supervised | 50.0 | 1 |",
    "| supervised, as published | 51.4 | - |",
    "| setnet | 80.0 ± 10.0 | 3 |",
    "| setnet, as published | 70.7 | - |",
  ]);
  expect(text).toMatch(
    /\| setnet +\| +\+30\.0 \[\+10\.0, \+50\.0\] \|\n\| setnet, as published \| +\+19\.3 +\|/,
  );
  expect(getRows(text, "Accuracy on the pairs")[1]).toBe("| JOBS 50 | 15 | 10.0 | 16.0 |");
  expect(getRows(text, "Time")[1]).toBe("| study | 4 | - | 8 s |");
  expect(formatTables(await readTables(directory, "exact"), {})).toMatch(/setnet +0\.0 ± 0\.0/);

  rmSync(join(directory, "runs"), { recursive: true });
  expect(await renderMarkdown(directory)).toMatch(/\| setnet +\| +\+30\.0 \|/);
});

test("the runs of paper-full fill the paper's six tables and two figures", async () => {
  const createScores = (tree) => ({ accuracy: { exact: 0, tree }, entityErrorRate: 100 - tree });
  const { runs } = await loadSweepFromSource("paper-full", { seed: "1" });
  const directory = await writeRunFixtures(
    runs.map(({ dataset, labeled, method, set }) => {
      const teacherLead = method === "setnet-tg" ? 1 : 0;
      const curve = [0, 4, 10, 95].map((step) => ({
        step,
        student: createScores(step),
        teacher: createScores(step + teacherLead),
      }));
      const correctCount = Math.round(getPublishedAccuracy(dataset, labeled, method) / 5);
      return createRunFixture(method, correctCount, {
        dataset,
        labeled,
        set,
        curve: set.probes ? curve : [],
      });
    }),
  );
  const text = await renderMarkdown(directory);
  expect(text.match(/(?<=### )(Table|Figure) \d/g).join()).toBe(
    "Table 1,Table 3,Table 3,Table 4,Table 4,Table 2,Table 2,Table 5,Table 6,Figure 4,Figure 5",
  );
  expect(text).not.toMatch(/other settings|left out/);
  expect(getRows(text, "Mean over 13 of the paper's").join("\n")).toMatch(
    /^\| setnet \| 13 \| 1 \|.*\n\| setnet, as published \| - \| - \| 71\.8 \| \+6\.4 /m,
  );
  expect(getRows(text, "Table 5").slice(-2)).toEqual([
    "| unlabeled=500 | 70.0 | - | +20.0 | 1 |",
    "| unlabeled=500, as published | 70.7 | - | - | - |",
  ]);
  expect(getRows(text, "Figure 4")[0]).toBe("| method | 0-10% | 90-100% |");
  expect(getRows(text, "Figure 4")[1]).toBe("| supervised | 93.0 | 5.0 |");
  expect(getRows(text, "Figure 5")).toContain("| setnet-tg, teacher | 8.0 | 96.0 |");
  expect((await readTables(directory)).curves).toHaveLength(4 * 4);
});

test("an ablation is compared with the default at its own sizes, across the sweeps of a directory", async () => {
  const geo = { dataset: "geo", labeled: 60 };
  const directory = await writeRunFixtures([
    createRunFixture("setnet", 16),
    createRunFixture("setnet", 12, geo),
  ]);
  const ablations = [
    createRunFixture("setnet", 15, { set: { lexicon: false }, sweep: "parts" }),
    createRunFixture("setnet", 9, { ...geo, set: { lexicon: false }, sweep: "parts" }),
    createRunFixture("setnet", 11, { ...geo, set: { unlabeled: 0 }, sweep: "parts" }),
  ];
  await writeRunFixtures(ablations, join(directory, "sweeps/parts"));
  const text = await renderMarkdown(directory);
  expect(getRows(text, "setnet with other settings")).toEqual([
    "| settings | GEO 60 | JOBS 50 | mean | against default | seeds |",
    "| default | 60.0 | 80.0 | 70.0 | - | 1 |",
    "| lexicon=false | 45.0 | 75.0 | 60.0 | -10.0 | 1 |",
    "| unlabeled=0 | 55.0 | - | - | -5.0 | 1 |",
  ]);
  expect(getRows(text, "Time")).toHaveLength(3);
});

test("without a default run, ablations of a preset are compared with the preset's run", async () => {
  const preset = { merges: 1500, share: true };
  const settings = (set) => ({ set, settings: { merges: 1000, share: true, ...set } });
  const directory = await writeRunFixtures([
    createRunFixture("supervised", 4, settings({ ...preset, merges: 0 })),
    createRunFixture("supervised", 10, settings(preset)),
    createRunFixture("supervised", 2, settings({ ...preset, share: false })),
    createRunFixture("self-train", 15, settings({ ...preset, merges: 7 })),
  ]);
  const text = await renderMarkdown(directory);
  expect(getRows(text, "supervised with other settings")).toEqual([
    "| settings | JOBS 50 | against the first row | seeds |",
    "| merges=1500 share=true | 50.0 | - | 1 |",
    "| merges=0 share=true | 20.0 | -30.0 | 1 |",
    "| merges=1500 share=false | 10.0 | -40.0 | 1 |",
  ]);
  expect(getRows(text, "self-train with other settings")[1]).toContain("| 75.0 | +25.0 |");
});

test("runs on other pairs, vectors, data or defaults are never averaged together", async () => {
  const directory = await writeRunFixtures([
    createRunFixture("setnet", 1, { seed: 2, dataHash: "earlier" }),
    createRunFixture("setnet", 2, { seed: 3, settings: { ...DEFAULT_SETTINGS, emaDecay: 0.5 } }),
    createRunFixture("setnet", 3),
    createRunFixture("setnet", 4, { scoredOn: "held-out" }),
    createRunFixture("setnet", 5, { wordVectors: 7, set: { embedding: 50 } }),
    createRunFixture("setnet", 6, { seed: 4, trial: true }),
  ]);
  const text = await renderMarkdown(directory);
  const accuracies = text.match(/(?<=\| setnet(, as published)? +\| +)\d+\.\d/g);
  // The held-out run (20.0) has no published value.
  expect(accuracies).toEqual(["15.0", "70.7", "5.0", "70.7", "20.0", "25.0", "70.7"]);
  expect(text).toMatch(
    /earlier defaults: 1\.[^]*earlier data earlie of jobs[^]*held-out pairs[^]*vectors of width 50/,
  );
});

test("seeds whose grid search selected different values share a row, apart from the default", async () => {
  const choose = { among: { emaDecay: [0.9, 0.99] }, on: "folds", folds: 5 };
  const createSearchRun = (emaDecay, seed) => {
    const scores = [40, 30].map((tree) => ({ set: {}, tree, trials: [] }));
    return createRunFixture("setnet", 12, {
      seed,
      set: { emaDecay },
      choice: { choose, chosen: { emaDecay }, scores },
    });
  };
  const text = await renderMarkdown(
    await writeRunFixtures([
      createSearchRun(0.9, 1),
      createSearchRun(0.99, 2),
      createRunFixture("setnet", 10),
    ]),
  );
  expect(getRows(text, "setnet with other settings").slice(1)).toEqual([
    "| default | 50.0 | - | 1 |",
    "| emaDecay=0.9/0.99 chosen on 5 folds | 60.0 ± 0.0 | +10.0 | 2 |",
  ]);
  expect(getRows(text, "Choices")[2]).toBe(
    "| JOBS 50 | setnet | 2 | emaDecay=0.99 | folds | 40.0 | 30.0 |",
  );
});

test("a grid search run represents its method if there is no default run, and is marked", async () => {
  const choose = { among: { emaDecay: [0.9, 0.99] }, on: "dev" };
  const set = { emaDecay: 0.99 };
  const choice = { choose, chosen: set, scores: [{ set, tree: 1, trials: [] }] };
  const directory = await writeRunFixtures([
    createRunFixture("supervised", 10),
    createRunFixture("setnet", 14, { set, choice }),
  ]);
  const text = await renderMarkdown(directory);
  expect(getRows(text, "Table 4: JOBS, accuracy").slice(3)).toEqual([
    "| setnet | 70.0* | 1 |",
    "| setnet, as published | 70.7 | - |",
  ]);
  expect(getRows(text, "Table 4: JOBS, gain").slice(1)).toEqual([
    "| setnet | +20.0 |",
    "| setnet, as published | +19.3 |",
  ]);
  await writeRunFixtures([createRunFixture("setnet", 12)], directory);
  expect(getRows(await renderMarkdown(directory), "Table 4")[3]).toBe("| setnet | 60.0 | 1 |");
});

test("a method with only some of the settings is compared over those, in a table of its own", async () => {
  const geo = { dataset: "geo", labeled: 60 };
  const runs = [
    createRunFixture("supervised", 10),
    createRunFixture("supervised", 6, geo),
    createRunFixture("setnet", 14),
  ];
  const text = await renderMarkdown(await writeRunFixtures(runs));
  const rows = getRows(text, "Mean over 2 of the paper's settings");
  expect(rows.map((row) => row.split("|")[1].trim())).toEqual([
    "method",
    "supervised",
    "supervised, as published",
  ]);
  expect(getRows(text, "Mean over 1 of the paper's settings: JOBS 50").slice(1)).toEqual([
    expect.stringContaining("| supervised | 1 | 1 | 50.0 "),
    expect.stringContaining("| supervised, as published | - | - | 51.4 "),
    expect.stringContaining("| setnet | 1 | 1 | 70.0 "),
    expect.stringContaining("| setnet, as published | - | - | 70.7 "),
  ]);
});

test("error categories are sorted by settings, whatever the order in which runs finished", async () => {
  const runs = [0.99, 0.9, 0.5].map((emaDecay, other) =>
    createRunFixture("setnet", 10, { set: { emaDecay }, errorKinds: { other } }),
  );
  const { sections } = await readTables(await writeRunFixtures(runs));
  const { rows } = sections[0].tables.find(({ title }) => title.includes("kind of error"));
  expect(rows).toEqual([
    ["1", "setnet", "default", "1"],
    ["2", "setnet", "emaDecay=0.5", "2"],
    ["3", "setnet", "emaDecay=0.99", "0"],
  ]);
});
