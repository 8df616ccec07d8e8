import { expect, test } from "vitest";
import { sanitizeTerminalText } from "../../cli/output/print.js";
import { formatResultsTable } from "../../cli/output/results-table.js";

const createRun = (dataset, labeled, method, tree, overrides = {}) => ({
  ...{ dataset, labeled, method, seed: 1, set: {}, scoredOn: "test", accuracy: { exact: 0, tree } },
  ...overrides,
});
const formatRows = (runs) =>
  formatResultsTable(runs)
    .split("\n")
    .slice(2)
    .filter((line) => !line.startsWith("--"))
    .map((line) => line.replace(/ +/g, " "));

test("the table has the paper's figures, the gain and the mean", () => {
  const runs = [
    createRun("geo", 60, "setnet", 50),
    createRun("geo", 30, "setnet", 30),
    createRun("geo", 30, "supervised", 32),
    createRun("geo", 60, "supervised", 40),
  ];
  expect(formatRows(runs)).toEqual([
    "dataset labeled supervised paper setnet gain paper",
    "geo 30 32.0 18.2 30.0 -2.0 26.0",
    "geo 60 40.0 43.7 50.0 +10.0 49.1",
    "mean 36.0 31.0 40.0 +4.0 37.5",
  ]);
});

test("seeds are averaged, settings are kept apart, and alternative settings have no mean", () => {
  const runs = [
    createRun("demo", 30, "setnet", 10, { set: { beam: 1, hidden: 8 } }),
    createRun("demo", 30, "setnet", 20, { set: { beam: 1, hidden: 8 }, seed: 2 }),
    createRun("demo", 30, "supervised", 5, { set: { beam: 1, hidden: 8 }, seed: 2 }),
    createRun("demo", 30, "setnet", 45, { set: { beam: 5, hidden: 8 } }),
  ];
  expect(formatRows(runs)).toEqual([
    "dataset labeled settings supervised setnet gain",
    "demo 30 beam=1 5.0 15.0 +15.0",
    "demo 30 beam=5 - 45.0 -",
  ]);
});

test("a column with a gap has no mean", () => {
  const runs = [
    createRun("demo", 30, "setnet", 15),
    createRun("demo", 30, "supervised", 5),
    createRun("demo", 60, "setnet", 45),
  ];
  expect(formatRows(runs).at(-1)).toBe("mean - 30.0 -");
});

test("probes add no row, and variants and other splits show no paper figure", () => {
  const runs = [
    createRun("geo", 30, "setnet", 30, { set: { probes: 5 } }),
    createRun("geo", 30, "setnet", 20, { set: { unlabeled: 0 } }),
  ];
  expect(formatRows(runs).slice(1, 3)).toEqual(["geo 30 30.0 26.0", "geo 30 unlabeled=0 20.0 -"]);
  expect(formatRows([createRun("geo", 30, "setnet", 30, { scoredOn: "held-out" })])[1]).toBe(
    "geo 30 30.0",
  );
});

test("a grid-search result takes its method's row, unless the method also ran with defaults", () => {
  const choice = { choose: { among: { frequency: [1, 5] }, on: "dev" }, chosen: { frequency: 1 } };
  const runs = [
    createRun("jobs", 50, "supervised", 50),
    createRun("jobs", 50, "setnet", 70, { set: choice.chosen, choice }),
  ];
  expect(formatRows(runs).slice(1)).toEqual([
    "jobs 50 50.0 51.4 70.0* +20.0 70.7",
    "* With frequency chosen by trials.",
  ]);
  expect(formatRows([...runs, createRun("jobs", 50, "setnet", 60)]).slice(1, 3)).toEqual([
    "jobs 50 50.0 51.4 60.0 +10.0 70.7",
    "jobs 50 frequency=chosen - - 70.0 +20.0 -",
  ]);
});

test("a shortened run beside the paper's figure gets a note", () => {
  expect(formatRows([createRun("geo", 30, "setnet", 3, { set: { maxSteps: 30 } })]).at(-1)).toMatch(
    /maxSteps=30.*paper's figures/,
  );
});

test("control characters are replaced in terminal output", () => {
  expect(sanitizeTerminalText("é\u001b[2J\r\u009b\n")).toBe("é\uFFFD[2J\uFFFD\uFFFD\n");
});
