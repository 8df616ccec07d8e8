/** One row for each setting and one column for each method, with the paper's figure for comparison. */
import { isDeepStrictEqual } from "node:util";
import { getPublishedAccuracy } from "../../datasets/benchmarks/published-results.js";
import { computeMeanIfComplete } from "../../report/tables/cell-statistics.js";
import { BASELINE_METHOD, getFixedSettings } from "../../report/tables/run-groups.js";
import { formatGain } from "../../common/format.js";
import type { RunResult } from "../../protocol/api/results.js";
import { createConditionLister } from "../../protocol/api/run-conditions.js";
import { formatSettings } from "../../protocol/api/run-title.js";
import { formatTable, type ColumnAlignment } from "../../common/text-table.js";

type ResultFields = Pick<
  RunResult,
  "dataset" | "labeled" | "method" | "seed" | "set" | "choice" | "scoredOn" | "accuracy"
> & { dataHash?: string };

/** A result whose `set` holds only the settings that may distinguish rows. */
interface GroupedResult extends ResultFields {
  /** Whether it is a grid-search result that shares the row of its method's defaults. */
  replacesDefault: boolean;
  /** How its evaluation split or data differs from other runs on its dataset. */
  conditions: string[];
}

interface ResultsRow {
  dataset: string;
  labeled: number;
  /** The settings that distinguish it from other rows. */
  variant: string;
  runs: GroupedResult[];
}

interface ResultsColumn {
  title: string;
  /** One for each row. */
  values: (number | undefined)[];
  signed?: boolean;
  /** For each row, whether its value includes a run with `replacesDefault`. */
  footnoteFlags?: boolean[];
}

export function formatResultsTable(runs: ResultFields[]): string {
  const grouped = assignRowSettings(runs);
  const rows = buildRows(grouped);
  const columns = buildColumns(rows, [...new Set(runs.map((run) => run.method))]);
  const hasVariants = rows.some((row) => row.variant);
  const getLeadingCells = (...cells: string[]): string[] => cells.slice(0, hasVariants ? 3 : 2);
  const lines = [
    [...getLeadingCells("dataset", "labeled", "settings"), ...columns.map(({ title }) => title)],
    undefined,
    ...rows.map((row, i) => [
      ...getLeadingCells(row.dataset, String(row.labeled), row.variant),
      ...columns.map((column) => formatValue(column.values[i], column, column.footnoteFlags?.[i])),
    ]),
  ];
  // A mean over alternative settings of one size, or over different conditions, is meaningless.
  const sizes = new Set(rows.map(({ dataset, labeled }) => `${dataset} ${labeled}`));
  const isComparable = grouped.every(
    (run) => run.conditions.length === 0 && run.scoredOn === runs[0].scoredOn,
  );
  if (isComparable && sizes.size > 1 && sizes.size === rows.length) {
    const means = columns.map((column) => {
      const hasFootnote = column.footnoteFlags?.includes(true);
      return formatValue(computeMeanIfComplete(column.values), column, hasFootnote);
    });
    lines.push(undefined, [...getLeadingCells("mean", "", ""), ...means]);
  }
  const alignments = [...getLeadingCells("left", "right", "left"), ...columns.map(() => "right")];
  const table = formatTable(lines, alignments as ColumnAlignment[]);
  return [formatCaption(runs), "", table, ...formatFootnotes(grouped, columns)].join("\n");
}

/** A grid-search result gets its own row only if the method also ran with defaults or another grid. */
function assignRowSettings(runs: ResultFields[]): GroupedResult[] {
  const getGroupKey = (run: ResultFields): string => {
    const settings = Object.entries(getRowSettings(run)).sort();
    return JSON.stringify([run.dataset, run.labeled, run.method, run.scoredOn, settings]);
  };
  const groups = Map.groupBy(runs, getGroupKey);
  const listConditions = createConditionLister(runs);
  return runs.map((run) => {
    const choose = run.choice?.choose;
    const replacesDefault =
      choose !== undefined &&
      groups
        .get(getGroupKey(run))!
        .every((other) => isDeepStrictEqual(other.choice?.choose, choose));
    const chosen = replacesDefault
      ? []
      : getSearchedSettingNames(run).map((name) => [name, "chosen"]);
    const set = { ...getRowSettings(run), ...Object.fromEntries(chosen) };
    return { ...run, set, replacesDefault, conditions: listConditions(run) };
  });
}

function getSearchedSettingNames({ choice }: ResultFields): string[] {
  return Object.keys(choice?.chosen ?? {});
}

function getRowSettings(run: ResultFields): ResultFields["set"] {
  return Object.fromEntries(getFixedSettings(run.set, run));
}

function findSharedSettings(runs: ResultFields[]): ResultFields["set"] {
  const entries = Object.entries(runs[0].set);
  return Object.fromEntries(
    entries.filter(([name, value]) => runs.every((run) => run.set[name] === value)),
  );
}

function formatFootnotes(runs: GroupedResult[], columns: ResultsColumn[]): string[] {
  const chosen = new Set(
    runs.filter((run) => run.replacesDefault).flatMap(getSearchedSettingNames),
  );
  const shared = Object.entries(findSharedSettings(runs));
  const needsPaperNote = shared.length > 0 && columns.some(({ title }) => title === "paper");
  return [
    chosen.size > 0 ? `* With ${[...chosen].join(", ")} chosen by trials.` : "",
    needsPaperNote
      ? `Set for every run: ${formatSettings(Object.fromEntries(shared))}. The paper's figures are for its own settings and full training.`
      : "",
  ].filter(Boolean);
}

function formatCaption(runs: ResultFields[]): string {
  const seeds = new Set(runs.map((run) => run.seed)).size;
  const synthetic = runs.some((run) => run.dataset === "demo")
    ? " The demo data is synthetic."
    : "";
  const averaged = seeds > 1 ? `, mean of up to ${seeds} seeds` : "";
  const pairs = [...new Set(runs.map((run) => run.scoredOn))].join(" or ");
  return `${pairs[0].toUpperCase()}${pairs.slice(1)} accuracy in percent (tree)${averaged}.${synthetic}`;
}

function buildRows(runs: GroupedResult[]): ResultsRow[] {
  const shared = findSharedSettings(runs);
  const varied = [...new Set(runs.flatMap((run) => Object.keys(run.set)))]
    .filter((key) => !(key in shared))
    .sort();
  const rows = new Map<string, ResultsRow>();
  for (const run of runs) {
    const { dataset, labeled, set } = run;
    const settings = varied.flatMap((key) => (key in set ? `${key}=${set[key]}` : [])).join(" ");
    const variant = [settings, ...run.conditions].filter(Boolean).join(", ");
    const key = `${dataset} ${labeled} ${variant}`;
    const row = rows.get(key) ?? { dataset, labeled, variant, runs: [] };
    // The newest result wins: a directory may also hold one that was trained with older defaults.
    const others = row.runs.filter(
      ({ method, seed }) => method !== run.method || seed !== run.seed,
    );
    rows.set(key, { ...row, runs: [...others, run] });
  }
  const datasets = [...new Set(runs.map((run) => run.dataset))];
  return [...rows.values()].sort(
    (a, b) =>
      datasets.indexOf(a.dataset) - datasets.indexOf(b.dataset) ||
      a.labeled - b.labeled ||
      a.variant.localeCompare(b.variant, "en", { numeric: true }),
  );
}

function buildColumns(rows: ResultsRow[], methods: string[]): ResultsColumn[] {
  const baselineFirst = methods.toSorted(
    (a, b) => Number(b === BASELINE_METHOD) - Number(a === BASELINE_METHOD),
  );
  return baselineFirst
    .flatMap((method): ResultsColumn[] => [
      {
        title: method,
        values: rows.map((row) => computeMeanIfComplete(getAccuracies(row, method))),
        footnoteFlags: rows.map((row) =>
          row.runs.some((run) => run.method === method && run.replacesDefault),
        ),
      },
      {
        title: "gain",
        values: rows.map((row) => computeGain(row, getBaselineRuns(row, rows), method)),
        signed: true,
      },
      { title: "paper", values: rows.map((row) => getRowPaperAccuracy(row, method)) },
    ])
    .filter(({ values }) => values.some((value) => value !== undefined));
}

/** The paper's figures apply only to the test split with default settings. */
function getRowPaperAccuracy(row: ResultsRow, method: string): number | undefined {
  const { dataset, labeled, variant, runs } = row;
  const isComparable = !variant && runs[0].scoredOn === "test";
  return isComparable ? getPublishedAccuracy(dataset, labeled, method) : undefined;
}

function getAccuracies(row: ResultsRow, method: string): number[] {
  return row.runs.filter((run) => run.method === method).map((run) => run.accuracy.tree);
}

/** The row's baseline runs, or else those of the default-settings row of the same size. */
function getBaselineRuns(row: ResultsRow, rows: ResultsRow[]): ResultFields[] {
  const conditions = row.runs[0].conditions.join(", ");
  const defaultRow = rows.find(
    (other) =>
      other.dataset === row.dataset &&
      other.labeled === row.labeled &&
      other.variant === conditions,
  );
  const [inRow, inDefaultRow] = [row, defaultRow].map(
    (candidate) => candidate?.runs.filter((run) => run.method === BASELINE_METHOD) ?? [],
  );
  return inRow.length > 0 ? inRow : inDefaultRow;
}

/** The mean difference paired by seed, since the seed determines the labeled subset. */
function computeGain(
  { runs }: ResultsRow,
  baselines: ResultFields[],
  method: string,
): number | undefined {
  if (method === BASELINE_METHOD) return undefined;
  const gains = runs
    .filter((run) => run.method === method)
    .flatMap((run) => {
      const base = baselines.find((other) => other.seed === run.seed);
      return base ? run.accuracy.tree - base.accuracy.tree : [];
    });
  return computeMeanIfComplete(gains);
}

function formatValue(
  value: number | undefined,
  { signed, footnoteFlags }: ResultsColumn,
  hasFootnote = false,
): string {
  // The padding keeps a column's digits aligned.
  const padding = footnoteFlags?.includes(true) ? " " : "";
  if (value === undefined) return `-${padding}`;
  return (signed ? formatGain(value) : value.toFixed(1)) + (hasFootnote ? "*" : padding);
}
