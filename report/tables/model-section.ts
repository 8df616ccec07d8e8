/** The report section on a single model: accuracy, confidence, losses and wrong parses. */
import { readRunHistory, readPredictions } from "../../storage/run-artifacts.js";
import { join, relative } from "node:path";
import type { ChartSeries } from "../charts/chart-spec.js";
import { buildLossChart } from "../charts/series.js";
import { formatCount } from "../../common/format.js";
import type { RunHistory } from "../../protocol/api/run-history.js";
import { formatRunTitle } from "../../protocol/api/run-title.js";
import type { ScoredRunResult } from "./load-results.js";
import {
  hasRows,
  type TableCell,
  type AccuracyMetric,
  type TableSection,
  type ResultTable,
} from "./table-types.js";

/** Describes the newest run of the first sweep directory, with up to `mistakes` wrong parses. */
export async function readModelSection(
  root: string,
  runs: ScoredRunResult[],
  metric: AccuracyMetric,
  mistakes: number,
): Promise<TableSection> {
  const run = runs.findLast(({ sweepDirectory }) => sweepDirectory === runs[0].sweepDirectory)!;
  const path = relative(root, join(run.sweepDirectory, run.model));
  const history = await readRunHistory(run.sweepDirectory, run);
  const predictions = (mistakes > 0 && (await readPredictions(run.sweepDirectory, run))) || [];
  const wrong = predictions.filter((prediction) => !prediction[metric]);
  const shown = wrong.slice(0, mistakes);
  return {
    title: "Model",
    description: `Run ${formatRunTitle(run)}, stored in ${path}.`,
    tables: [
      buildAccuracyTable(run),
      buildConfidenceTable(run),
      buildLossTable(history),
      {
        title: `Wrong parses: ${shown.length} of ${wrong.length}`,
        columns: ["utterance", "right form", "parse"],
        rows: shown.map(({ utterance, gold, predicted }) => [utterance, gold, predicted]),
      },
    ].filter(hasRows),
  };
}

function buildAccuracyTable(run: ScoredRunResult): ResultTable {
  const { accuracy, accuracyUnseen, devAccuracy, estimate } = run;
  const buildRow = (pairs: string, { tree, exact }: typeof accuracy): TableCell[] => [
    pairs,
    { value: tree },
    { value: exact },
  ];
  const estimated = estimate && [
    `${formatCount(estimate.examples, "held-out pair")}, as an estimate from trials`,
    { value: accuracy.tree, interval: estimate.treeInterval },
    { value: accuracy.exact },
  ];
  return {
    title: "Accuracy",
    columns: ["on", "equal trees", "equal tokens"],
    rows: [
      estimated ?? buildRow(`the ${run.scoredOn} pairs`, accuracy),
      accuracyUnseen &&
        buildRow(`the ${accuracyUnseen.examples} of them that it did not train on`, accuracyUnseen),
      devAccuracy && buildRow("the dev pairs", devAccuracy),
    ].filter((row) => row !== undefined),
  };
}

function buildConfidenceTable({ confidence }: ScoredRunResult): ResultTable {
  const { cutoffs = [], examples = 0, on } = confidence ?? {};
  const buildSeries = (name: string, field: "coverage" | "precision"): ChartSeries => ({
    name,
    marks: true,
    points: cutoffs.flatMap(({ minConfidence: x, [field]: y }) =>
      y === undefined ? [] : { x, y },
    ),
  });
  return {
    title: `Confidence, on ${formatCount(examples, `${on} pair`)}`,
    columns: ["--min-confidence", "coverage", "precision"],
    rows: cutoffs.map(({ minConfidence, coverage, precision }) => [
      minConfidence.toFixed(2),
      { value: coverage },
      precision === undefined ? undefined : { value: precision },
    ]),
    charts: [
      {
        title: "Answers by least confidence",
        x: { label: "--min-confidence", min: 0, max: 1 },
        y: { label: "%", max: 100 },
        series: [
          buildSeries("precision: answers that are right", "precision"),
          buildSeries("coverage: sentences with an answer", "coverage"),
        ],
      },
    ],
  };
}

function buildLossTable(history: RunHistory = { epochs: [], teachers: [] }): ResultTable {
  const trained = history.epochs.filter(({ loss }) => loss !== undefined);
  return {
    title: "Training loss",
    columns: ["objective", "epochs", "first loss", "last loss"],
    rows: [...Map.groupBy(trained, ({ objective }) => objective)].map(([objective, epochs]) => [
      objective,
      String(epochs.length),
      ...[epochs[0], epochs[epochs.length - 1]].map(({ loss }) => loss?.toFixed(3)),
    ]),
    charts: [buildLossChart(history)],
  };
}
