/** Tables that compare the methods' primary groups: the paper's tables 1 to 4, and their mean. */
import {
  isPaperSetting,
  isWholeTrainingSet,
  PAPER_TABLES,
  PUBLISHED_SYSTEMS,
} from "../../datasets/benchmarks/published-results.js";
import { mean, sum } from "../../common/math.js";
import { buildAccuracyBySizeCharts } from "./accuracy-charts.js";
import {
  computeAccuracyCell,
  computeBaselineGain,
  getPaperAccuracy,
  formatSeedCounts,
  computeUnseenAccuracyCell,
} from "./cell-statistics.js";
import {
  BASELINE_METHOD,
  listMethods,
  listDatasetSizes,
  formatDatasetSize,
  type SeedGroup,
  type DatasetSize,
  type RunComparison,
} from "./run-groups.js";
import type { TableCell, ResultTable } from "./table-types.js";

export function buildMethodTables(comparison: RunComparison): ResultTable[] {
  const sizes = listDatasetSizes(comparison.primaryGroups);
  return [
    ...buildMeanTables(comparison, sizes),
    buildPublishedSystemsTable(comparison, sizes.filter(isWholeTrainingSet)),
    ...[...Map.groupBy(sizes, (size) => size.dataset).values()].flatMap((subset) =>
      buildDatasetTables(comparison, subset),
    ),
    buildUnseenAccuracyTable(comparison, sizes),
  ];
}

/** One row per method that has a value, with one cell per size. */
function buildMethodRows(
  comparison: RunComparison,
  sizes: DatasetSize[],
  buildCell = (group: SeedGroup): TableCell => buildCellWithPaperValue(comparison, [group]),
): TableCell[][] {
  return listMethods(comparison.primaryGroups).flatMap((method) => {
    const groups = sizes.map((size) => comparison.getPrimaryGroup(size, method));
    const cells = groups.map((group) => group && buildCell(group));
    return cells.some(Boolean) ? [[method, ...cells]] : [];
  });
}

function buildCellWithPaperValue(comparison: RunComparison, groups: SeedGroup[]): TableCell {
  const cell = computeAccuracyCell(groups, getPaperAccuracy(comparison, groups));
  return cell && groups.some(({ variant }) => variant.choose) ? { ...cell, chosen: true } : cell;
}

/** Means over different sizes are not comparable, so each distinct set of sizes gets a table. */
function buildMeanTables(comparison: RunComparison, allSizes: DatasetSize[]): ResultTable[] {
  const hasPaperSizes = allSizes.some(isPaperSetting);
  const sizes = hasPaperSizes ? allSizes.filter(isPaperSetting) : allSizes;
  if (sizes.length < 2) return [];
  const sets = listMethods(comparison.primaryGroups)
    .map((method) => sizes.filter((size) => comparison.getPrimaryGroup(size, method)))
    .filter((subset) => subset.length > 0)
    .sort((a, b) => b.length - a.length);
  return [...Map.groupBy(sets, (subset) => subset.map(formatDatasetSize).join(", "))].map(
    ([names, [subset]]) => {
      const title = `Mean over ${subset.length} of the ${hasPaperSizes ? "paper's settings" : "sizes"}`;
      const suffix = subset.length < sizes.length ? `: ${names}` : "";
      return buildMeanTable(comparison, subset, title + suffix);
    },
  );
}

/** Includes only the methods that were run at all `sizes`. */
function buildMeanTable(
  comparison: RunComparison,
  sizes: DatasetSize[],
  title: string,
): ResultTable {
  const rows = listMethods(comparison.primaryGroups).flatMap((method) => {
    const groups = sizes.flatMap((size) => comparison.getPrimaryGroup(size, method) ?? []);
    if (groups.length < sizes.length) return [];
    const gain = computeBaselineGain(comparison, groups);
    const gains = groups.map((group) => computeBaselineGain(comparison, [group])?.gain ?? 0);
    const seconds = sum(groups.map(({ runs }) => mean(runs.map((run) => run.workerSeconds))));
    return [
      [
        method,
        String(groups.length),
        formatSeedCounts(groups),
        buildCellWithPaperValue(comparison, groups),
        gain,
        gain && String(gains.filter((value) => value > 1e-9).length),
        computeUnseenAccuracyCell(groups),
        { seconds },
      ],
    ];
  });
  return {
    title,
    columns: [
      "method",
      "settings",
      "seeds",
      "accuracy",
      `gain over ${BASELINE_METHOD}`,
      "gains in",
      "unseen pairs",
      "worker time a seed",
    ],
    rows,
  };
}

function buildPublishedSystemsTable(comparison: RunComparison, sizes: DatasetSize[]): ResultTable {
  const published = Object.entries(PUBLISHED_SYSTEMS).flatMap(([system, accuracyByDataset]) => {
    const cells = sizes.map(({ dataset }) =>
      dataset in accuracyByDataset ? { value: accuracyByDataset[dataset] } : undefined,
    );
    return cells.some(Boolean) ? [[`${system}, as published`, ...cells]] : [];
  });
  return {
    title: "Table 1: accuracy with all labels",
    columns: ["method", ...sizes.map(formatDatasetSize)],
    rows: comparison.isOnTestSplit ? [...published, ...buildMethodRows(comparison, sizes)] : [],
  };
}

function buildDatasetTables(comparison: RunComparison, sizes: DatasetSize[]): ResultTable[] {
  const [{ dataset }] = sizes;
  const number = comparison.isOnTestSplit && PAPER_TABLES[dataset]?.number;
  const name = `${number ? `Table ${number}: ` : ""}${dataset.toUpperCase()}`;
  const columns = ["method", ...sizes.map(({ labeled }) => String(labeled))];
  const accuracies = buildMethodRows(comparison, sizes);
  const formatSeeds = (method: TableCell): string =>
    formatSeedCounts(sizes.map((size) => comparison.getPrimaryGroup(size, String(method))));
  return [
    {
      title: `${name}, accuracy by labeled size`,
      columns: [...columns, "seeds"],
      rows: accuracies.map((row) => [...row, formatSeeds(row[0])]),
      charts: buildAccuracyBySizeCharts(comparison, sizes, accuracies),
    },
    {
      title: `${name}, gain over ${BASELINE_METHOD}`,
      columns,
      rows: buildMethodRows(comparison, sizes, (group) => computeBaselineGain(comparison, [group])),
    },
  ];
}

function buildUnseenAccuracyTable(comparison: RunComparison, sizes: DatasetSize[]): ResultTable {
  const methods = listMethods(comparison.primaryGroups);
  return {
    title: "Accuracy on the pairs that are not in the labeled subset",
    columns: ["setting", "pairs", ...methods],
    rows: sizes.flatMap((size) => {
      const groups = methods.map((method) => comparison.getPrimaryGroup(size, method));
      const counts = groups
        .flatMap((group) => group?.runs ?? [])
        .map((run) => run.accuracyUnseen?.examples ?? 0);
      const cells = groups.map((group) => computeUnseenAccuracyCell([group]));
      return cells.some(Boolean)
        ? [[formatDatasetSize(size), mean(counts).toFixed(0), ...cells]]
        : [];
    }),
  };
}
