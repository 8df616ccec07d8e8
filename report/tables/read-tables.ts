import { z } from "zod";
import { sortBy } from "../../common/collections.js";
import { abbreviateHash } from "../../protocol/api/run-conditions.js";
import { formatRemainingRuns } from "../../protocol/api/status.js";
import { validatePath } from "../../inference/argument-schemas.js";
import { validateArgument } from "../../inference/option-schemas.js";
import { buildLearningCurveTables } from "./learning-curves.js";
import { buildMethodTables } from "./method-tables.js";
import { buildBreakdownTables } from "./error-breakdown-tables.js";
import { buildCurveRecords, buildResultRecords, type CsvRecord } from "./csv-records.js";
import {
  loadResults,
  type ScoredRunResult,
  type LoadedResults,
  type SweepTiming,
} from "./load-results.js";
import { RunComparison, formatVariant } from "./run-groups.js";
import {
  hasRows,
  dropEmptyColumns,
  type AccuracyMetric,
  type TableSection,
  type ResultTable,
} from "./table-types.js";
import { buildAblationTables } from "./ablation-tables.js";

export interface Tables {
  /** One notice per unfinished sweep. */
  notices: string[];
  /** One section per combination of evaluation split, data version and word vectors. */
  sections: TableSection[];
  time: ResultTable;
  results: CsvRecord[];
  curves: CsvRecord[];
}

const METRIC_DESCRIPTIONS: Record<AccuracyMetric, string> = {
  tree: "In percent, where a parse is right if its tree is the form's.",
  exact: "In percent, where a parse is right if its tokens are the form's.",
};

/** Builds the tables for the finished runs of all sweeps in `directory`. */
export async function readTables(
  directory: string | URL,
  metric: AccuracyMetric = "tree",
): Promise<Tables> {
  const metricSchema = z.enum(Object.keys(METRIC_DESCRIPTIONS), 'give "tree" or "exact"');
  validateArgument(metricSchema, metric, "metric");
  return buildTables(await loadResults(validatePath(directory, "directory"), metric), metric);
}

export function buildTables(
  { runs, sweeps, unfinished }: LoadedResults,
  metric: AccuracyMetric,
): Tables {
  const notices = unfinished.map(
    (sweep) => `${formatRemainingRuns(sweep)} These figures are of the finished ones.`,
  );
  const time = buildTimingTable(sweeps);
  const tables: Tables = { notices, sections: [], time, results: [], curves: [] };
  for (const [conditions, group] of groupByConditions(runs)) {
    const comparison = new RunComparison(group);
    const resultTables = [
      ...buildMethodTables(comparison),
      ...buildAblationTables(comparison),
      ...buildBreakdownTables(comparison, metric),
      ...buildLearningCurveTables(comparison, metric),
    ];
    tables.sections.push({
      title: `Accuracy ${conditions}`,
      description: [METRIC_DESCRIPTIONS[metric], ...getSectionNotes(comparison, group)].join(" "),
      tables: resultTables.filter(hasRows).map(dropEmptyColumns),
    });
    tables.results.push(...buildResultRecords(comparison, metric));
    tables.curves.push(...buildCurveRecords(comparison, metric));
  }
  return tables;
}

/** The newest versions of all datasets form one group. Each earlier version forms its own. */
function groupByConditions(
  runs: ScoredRunResult[],
): [conditions: string, runs: ScoredRunResult[]][] {
  return [...Map.groupBy(runs, formatEvalConditions)].flatMap(([conditions, group]) => {
    const newestHashes = new Map(group.map((run) => [run.dataset, run.dataHash]));
    const versions = Map.groupBy(group, ({ dataset, dataHash }) =>
      dataHash === newestHashes.get(dataset)
        ? conditions
        : `${conditions}, with the earlier data ${abbreviateHash(dataHash)} of ${dataset}`,
    );
    return sortBy([...versions], ([title]) => Number(title !== conditions));
  });
}

function formatEvalConditions({ scoredOn, wordVectors, settings }: ScoredRunResult): string {
  const vectors =
    wordVectors > 0 ? `with word vectors of width ${settings.embedding}` : "without word vectors";
  return `on the ${scoredOn} pairs, ${vectors}`;
}

function getSectionNotes(
  { commonSettings, groups, primaryGroups }: RunComparison,
  runs: ScoredRunResult[],
): string[] {
  const shown = new Set(groups.flatMap((group) => group.runs.map((run) => run.weightsSha256)));
  const omittedCount = runs.filter((run) => !shown.has(run.weightsSha256)).length;
  const changed = formatVariant({ set: commonSettings }, "");
  return [
    changed && `Changed for every run: ${changed}.`,
    primaryGroups.some(({ variant }) => variant.choose)
      ? "A figure with * is of chosen settings, since the method has no run with its defaults."
      : "",
    runs.some(({ dataset }) => dataset === "demo") ? "The demo data is synthetic." : "",
    omittedCount > 0
      ? `Runs left out for newer ones, such as those of earlier defaults: ${omittedCount}.`
      : "",
  ].filter(Boolean);
}

function buildTimingTable(sweeps: SweepTiming[]): ResultTable {
  return {
    title: "Time: wall time over all starts, and worker time of the finished runs",
    columns: ["sweep", "finished runs", "wall time", "worker time"],
    rows: sweeps.map(({ name, runs, wallSeconds, workerSeconds }) => [
      name,
      String(runs),
      wallSeconds === undefined ? undefined : { seconds: wallSeconds },
      { seconds: workerSeconds },
    ]),
  };
}
