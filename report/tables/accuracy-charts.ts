/** Charts of accuracy by labeled size, built from a table's cells. */
import type { ChartSeries, ChartSpec } from "../charts/chart-spec.js";
import { createPercentPoint, getMethodColorIndex } from "../charts/series.js";
import { BASELINE_METHOD, type DatasetSize, type RunComparison } from "./run-groups.js";
import type { TableCell } from "./table-types.js";

/** More error bands than this overlap too much. */
const MAX_METHODS_PER_CHART = 4;
const PRIMARY_METHODS = ["setnet-plus", "setnet"];

export function formatAccuracyLabel({ groups }: RunComparison): string {
  return `${groups[0].runs[0].scoredOn} accuracy, %`;
}

/**
 * Each row holds a method name and its accuracy at each of one dataset's `sizes`. With many
 * methods, the primary ones share a chart, and each other method is plotted against the baseline.
 */
export function buildAccuracyBySizeCharts(
  comparison: RunComparison,
  sizes: DatasetSize[],
  rows: TableCell[][],
): ChartSpec[] {
  const ticks = sizes.map(({ labeled }) => labeled);
  const lines = rows.map(([method, ...cells]) => buildMethodSeries(String(method), ticks, cells));
  const yValues = lines.flatMap(({ measured, paper }) =>
    [...measured.points, ...paper.points].flatMap(({ y, low = y, high = y }) => [low, high]),
  );
  const buildChart = (subject: string, series: ChartSeries[]): ChartSpec => ({
    title: `${sizes[0].dataset.toUpperCase()}: ${subject}`,
    x: { label: "labeled pairs", log: true, ticks },
    y: {
      label: formatAccuracyLabel(comparison),
      min: Math.max(0, 10 * Math.ceil(Math.min(...yValues) / 10 - 1)),
      max: Math.min(100, 10 * Math.floor(Math.max(...yValues) / 10 + 1)),
    },
    series: series.filter(({ points }) => points.length > 0),
  });
  const primary = lines.filter(
    ({ measured }) =>
      lines.length <= MAX_METHODS_PER_CHART ||
      [BASELINE_METHOD, ...PRIMARY_METHODS].includes(measured.name),
  );
  const baseline = lines.flatMap(({ measured }) =>
    measured.name === BASELINE_METHOD ? measured : [],
  );
  const shared = primary.toReversed().flatMap(({ measured, paper }) => [measured, paper]);
  return [
    ...(shared.length > 0 ? [buildChart("accuracy by labeled size", shared)] : []),
    ...lines
      .filter((line) => !primary.includes(line))
      .map(({ measured, paper }) =>
        buildChart(measured.name, [measured, { ...paper, name: "as published" }, ...baseline]),
      ),
  ];
}

function buildMethodSeries(
  method: string,
  xs: number[],
  cells: TableCell[],
): { measured: ChartSeries; paper: ChartSeries } {
  const accuracies = cells.flatMap((cell, i) =>
    typeof cell === "object" && "value" in cell ? { ...cell, x: xs[i] } : [],
  );
  const style = { tone: getMethodColorIndex(method), marks: true };
  return {
    measured: {
      ...style,
      name: method,
      points: accuracies.map(({ x, value, spread }) => createPercentPoint(x, value, spread)),
    },
    paper: {
      ...style,
      name: `${method}, as published`,
      dashed: true,
      points: accuracies.flatMap(({ x, paper }) => (paper === undefined ? [] : { x, y: paper })),
    },
  };
}
