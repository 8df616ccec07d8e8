import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { parse } from "csv-parse/sync";
import { expect, test } from "vitest";
import { readJournal, writeJournal } from "../../storage/journal.js";
import { readTables } from "../../report/tables/read-tables.js";
import { ROOT } from "../../scripts/root.js";
import { runSetnet, TINY_MODEL_FLAGS } from "../helpers/cli.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";
import { createRunFixture, writeRunFixtures } from "./result-fixtures.js";
import { createTab } from "../helpers/browser.js";
import { findAxeViolations } from "../helpers/accessibility.js";

const MARKUP = '=1+1 </style><img src=x onerror="alert(1)"> | *a* \\input{x} 5% $&_#';

const createScores = (tree) => ({ accuracy: { exact: 0, tree }, entityErrorRate: 100 - tree });
const createCurve = (teacherLead) =>
  [0, 20, 80].map((step) => ({
    step,
    student: createScores(step),
    teacher: createScores(step + teacherLead),
  }));

function createStudyRuns() {
  const methods = ["supervised", "cvt", "setnet-tg", "setnet", "setnet-plus"];
  return methods.flatMap((method, rank) =>
    [1, 2].flatMap((seed) => [
      createRunFixture(method, 4 + 2 * rank + 2 * seed, {
        seed,
        curve: createCurve(method === "setnet-tg" ? 5 : 0),
      }),
      createRunFixture(method, 18 - rank, { seed, labeled: 100 }),
    ]),
  );
}

async function writeReport(directory, ...flags) {
  const { code, stdout, stderr } = await runSetnet(["report", directory, ...flags]);
  expect(code, stderr).toBe(0);
  const path = stdout.trim();
  const partsDirectory = join(path, "../report");
  return {
    path,
    names: readdirSync(partsDirectory),
    read: (name) => readFileSync(join(partsDirectory, name), "utf8"),
  };
}

/** `pageErrors` collects subresource requests and console messages, such as CSP violations. */
async function openReport({ path }) {
  const { page } = await createTab();
  const url = pathToFileURL(path).href;
  const pageErrors = [];
  page.on("request", (request) => request.url() !== url && pageErrors.push(request.url()));
  page.on("console", (message) => pageErrors.push(message.text()));
  await page.goto(url);
  return { page, pageErrors };
}

test("charts plot the table values, error bands, published values and learning curves", async () => {
  const { sections } = await readTables(await writeRunFixtures(createStudyRuns()));
  const charts = sections[0].tables.flatMap((table) => table.charts ?? []);
  expect(charts.map(({ title, series }) => [title, ...series.map(({ name }) => name)])).toEqual([
    [
      "JOBS: accuracy by labeled size",
      "setnet-plus",
      "setnet",
      "setnet, as published",
      "supervised",
      "supervised, as published",
    ],
    ["JOBS: cvt", "cvt", "as published", "supervised"],
    ["JOBS: setnet-tg", "setnet-tg", "as published", "supervised"],
    [
      "JOBS 50: entity errors during training",
      "supervised",
      "cvt",
      "setnet",
      "setnet-tg",
      "setnet-plus",
    ],
    ["JOBS 50: accuracy during training", "supervised", "setnet-tg, student", "setnet-tg, teacher"],
  ]);
  const [, measured, published] = charts[0].series;
  expect(measured.points[0]).toEqual({
    x: 50,
    y: 65,
    low: expect.closeTo(57.93, 2),
    high: expect.closeTo(72.07, 2),
  });
  expect(published.points).toEqual([
    { x: 50, y: 70.7 },
    { x: 100, y: 72.1 },
  ]);
  expect(charts[4].series[2].points).toEqual([
    { x: 20, y: 25 },
    { x: 80, y: 85 },
  ]);
});

test("a study's page loads nothing, fits a phone, works by keyboard and passes axe", async () => {
  const files = await writeReport(await writeRunFixtures(createStudyRuns()));
  expect(files.names).toEqual([
    "curves.csv",
    "jobs-50-accuracy-during-training.svg",
    "jobs-50-entity-errors-during-training.svg",
    "jobs-accuracy-by-labeled-size.svg",
    "jobs-cvt.svg",
    "jobs-setnet-tg.svg",
    "results.csv",
    "tables.md",
    "tables.tex",
  ]);
  const rows = parse(files.read("results.csv"), { columns: true, cast: true });
  expect(rows.find(({ method, labeled }) => method === "setnet" && labeled === 100)).toMatchObject({
    ...{ dataset: "jobs", seeds: 2, accuracy: 75, spread: 0, gain: -15, paperAccuracy: 72.1 },
  });
  expect(files.read("tables.tex")).toContain(
    "setnet & 65.0 $\\pm$ 7.1 & 75.0 $\\pm$ 0.0 & 2 \\\\\nsetnet, as published & 70.7 & 72.1 & - \\\\",
  );

  const { page, pageErrors } = await openReport(files);
  expect(pageErrors).toEqual([]);
  const table = page.getByRole("table", { name: "JOBS, accuracy by labeled size" });
  expect(await table.getByRole("row").nth(3).textContent()).toContain("65.0 ± 7.1 paper 70.7");
  expect(
    await page.getByRole("img", { name: "setnet: 65 at 50 to 75 at 100." }).count(),
  ).toBeGreaterThan(0);

  await page.keyboard.press("Tab");
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.keyboard.press("Enter"),
  ]);
  expect(readFileSync(await download.path(), "utf8")).toBe(
    files.read(download.suggestedFilename()),
  );

  expect(await findAxeViolations(page)).toEqual([]);
  await page.emulateMedia({ colorScheme: "dark" });
  await page.setViewportSize({ width: 320, height: 700 });
  expect(await page.evaluate("getComputedStyle(document.body).backgroundColor")).toBe(
    "rgb(15, 20, 19)",
  );
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(320);
  expect(await findAxeViolations(page)).toEqual([]);
});

test("user text is escaped in every file, and utterances appear only with --mistakes", async () => {
  const run = createRunFixture("setnet", 19, {
    dataset: MARKUP,
    sweep: MARKUP,
    set: { note: MARKUP },
  });
  Object.assign(run.predictions[19], { utterance: `private ${MARKUP}`, gold: `[${MARKUP}` });
  const directory = await writeRunFixtures([run]);
  expect(readFileSync((await writeReport(directory)).path, "utf8")).not.toContain("private");

  const files = await writeReport(directory, "--mistakes", "5", "--to", createTemporaryDirectory());
  const { page, pageErrors } = await openReport(files);
  expect(await page.locator("h1").textContent()).toBe(MARKUP);
  expect(await page.getByRole("rowheader", { name: "private" }).textContent()).toBe(
    `private ${MARKUP}`,
  );
  expect(await page.locator("img, script").count()).toBe(0);
  expect(pageErrors).toEqual([]);
  // The CSP would block inline handlers even if markup were injected.
  await page.evaluate(
    `document.body.insertAdjacentHTML("beforeend", '<b onclick="this.remove()">x</b>')`,
  );
  await page.locator("body > b").click();
  expect(await page.locator("body > b").count()).toBe(1);

  expect(parse(files.read("results.csv"), { columns: true })[0].dataset).toBe(`'${MARKUP}`);
  expect(files.read("tables.md")).toContain(
    '| private =1+1 \\</style\\>\\<img src=x onerror="alert(1)"\\> \\| \\*a\\*',
  );
  expect(files.read("tables.md")).not.toMatch(/(?<!\\)</);
  expect(files.read("tables.tex")).toContain("\\textbackslash{}input\\{x\\} 5\\% \\$\\&\\_\\#");
  expect(files.read("tables.tex")).not.toMatch(/\\input|(?<!\\)[_#]/i);
  expect(files.names.join()).toMatch(/^[\w.,-]+$/);
});

test("one run on a user's own pairs gets its estimate, confidence and losses", async () => {
  const out = createTemporaryDirectory();
  const pairs = join(ROOT, "examples/orders/pairs.csv");
  const flags = "--method supervised --folds 2 --set maxSteps=20 --workers 1".split(" ");
  const args = ["train", "--train", pairs, "--out", out, ...flags, ...TINY_MODEL_FLAGS];
  expect((await runSetnet(args)).code).toBe(0);
  const { page } = await openReport(await writeReport(out));
  const text = await page.locator("body").textContent();
  expect(text).toMatch(/Model.*as an estimate from trials.*Confidence, on.*Training loss/);
  expect(text).not.toMatch(/paper|undefined|NaN/);
  expect(text).not.toContain(out);
});

test("an unfinished sweep gets a notice, and a directory without results is an error", async () => {
  const directory = createTemporaryDirectory();
  const getError = async () => {
    const { code, stderr } = await runSetnet(["report", directory]);
    return `${code} ${stderr}`;
  };
  expect(await getError()).toMatch(/^2 error: .* holds no finished run/);
  await writeJournal(directory, { ...(await readJournal(directory)), unfinished: { study: 3 } });
  expect(await getError()).toMatch(/^2 error: No run in .* has finished yet/);
  const files = await writeReport(
    await writeRunFixtures([createRunFixture("setnet", 10)], directory),
  );
  const page = readFileSync(files.path, "utf8");
  for (const text of [page, files.read("tables.md"), files.read("tables.tex")]) {
    expect(text).toContain("Sweep study has 3 runs left.");
  }
});
