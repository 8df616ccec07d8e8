/** The learning curves of runs with `probes`: the paper's figures 4 and 5. */
import { isDeepStrictEqual } from "node:util";
import { arange, sortBy } from "../../common/collections.js";
import { mean } from "../../common/math.js";
import { ABLATION_SETTING } from "../../datasets/benchmarks/published-results.js";
import type { CurvePoint } from "../../protocol/api/results.js";
import type { ChartSeries, ChartSpec } from "../charts/chart-spec.js";
import { createMeanPoint, getMethodColorIndex } from "../charts/series.js";
import { formatAccuracyLabel } from "./accuracy-charts.js";
import {
  BASELINE_METHOD,
  formatDatasetSize,
  formatVariant,
  listMethods,
  type RunComparison,
  type SeedGroup,
} from "./run-groups.js";
import type { AccuracyMetric, ResultTable, TableCell } from "./table-types.js";

/** Methods have different step counts, so each run is divided into this many bins. */
const BIN_COUNT = 10;
/** Headers are ranges, because an evaluation can be anywhere in its bin. */
const formatBin = (bin: number): string =>
  `${(100 * bin) / BIN_COUNT}-${(100 * (bin + 1)) / BIN_COUNT}%`;
const COLUMNS = ["method", ...arange(BIN_COUNT).map(formatBin)];

/** One row of a table, and one line of its chart. */
interface LearningCurve {
  group: SeedGroup;
  role?: "student" | "teacher";
  getValue(point: CurvePoint): number;
}

export function buildLearningCurveTables(
  comparison: RunComparison,
  metric: AccuracyMetric,
): ResultTable[] {
  const evaluated = comparison.groups.filter(({ runs }) =>
    runs.some(({ curve }) => curve.length > 0),
  );
  return [...Map.groupBy(evaluated, formatDatasetSize)].flatMap(([size, groups]) => {
    const isInPaper = comparison.isOnTestSplit && size === formatDatasetSize(ABLATION_SETTING);
    const formatTitle = (figure: number, subject: string): string =>
      `${isInPaper ? `Figure ${figure}: ` : ""}${size}, ${subject} in each tenth of training`;
    const errors = groups.map((group): LearningCurve => ({
      group,
      getValue: ({ student }) => student.entityErrorRate,
    }));
    const accuracies = groups.flatMap((group): LearningCurve[] =>
      hasDistinctTeacher(group)
        ? (["student", "teacher"] as const).map((role) => ({
            ...{ group, role },
            getValue: (point) => point[role].accuracy[metric],
          }))
        : [{ group, getValue: ({ student }) => student.accuracy[metric] }],
    );
    // As in the paper, plot only the baseline beside teacher and student, to avoid overlap.
    const plotted = accuracies.some(({ role }) => role)
      ? accuracies.filter(({ group, role }) => role || group.method === BASELINE_METHOD)
      : accuracies;
    const errorTitle = `${size}: entity errors during training`;
    const accuracyTitle = `${size}: accuracy during training`;
    return [
      {
        title: formatTitle(4, "missed and mismatched entity predicates"),
        columns: COLUMNS,
        rows: errors.map(buildCurveRow),
        charts: [buildCurveChart(errorTitle, "pairs with an entity error, %", errors)],
      },
      {
        title: formatTitle(5, "accuracy"),
        columns: COLUMNS,
        rows: accuracies.map(buildCurveRow),
        charts: [buildCurveChart(accuracyTitle, formatAccuracyLabel(comparison), plotted)],
      },
    ];
  });
}

function hasDistinctTeacher({ runs }: SeedGroup): boolean {
  return runs.some(({ curve }) =>
    curve.some(({ student, teacher }) => !isDeepStrictEqual(student, teacher)),
  );
}

function formatCurveName({ group: { method, variant }, role }: LearningCurve): string {
  return `${method} ${formatVariant(variant, "")}`.trim() + (role ? `, ${role}` : "");
}

/** Omits step 0, which evaluates the initial weights. */
function getCurvePoints({ group, getValue }: LearningCurve): { progress: number; value: number }[] {
  return group.runs.flatMap(({ curve, steps }) =>
    curve
      .filter(({ step }) => step > 0)
      .map((point) => ({ progress: point.step / steps, value: getValue(point) })),
  );
}

/** Each cell is the mean over all seeds and evaluations in its bin. */
function buildCurveRow(curve: LearningCurve): TableCell[] {
  const bins = Map.groupBy(getCurvePoints(curve), ({ progress }) =>
    Math.ceil(BIN_COUNT * progress),
  );
  const cells = arange(BIN_COUNT).map((bin) => {
    const points = bins.get(bin + 1);
    return points && { value: mean(points.map(({ value }) => value)) };
  });
  return [formatCurveName(curve), ...cells];
}

/** Each point is the mean over the seeds that were evaluated at that progress. */
function buildCurveChart(title: string, label: string, curves: LearningCurve[]): ChartSpec {
  const groups = [...new Set(curves.map(({ group }) => group))];
  const colorsByMethod = listMethods(groups).length === groups.length;
  const series = curves.map((curve): ChartSeries => {
    const points = [...Map.groupBy(getCurvePoints(curve), ({ progress }) => progress)].map(
      ([progress, samples]) => {
        const values = samples.map(({ value }) => value);
        // Omit the teacher's band, which would overlap the student's.
        return createMeanPoint(100 * progress, curve.role === "teacher" ? [mean(values)] : values);
      },
    );
    return {
      name: formatCurveName(curve),
      points: sortBy(points, ({ x }) => x),
      tone: colorsByMethod && !curve.role ? getMethodColorIndex(curve.group.method) : undefined,
      dashed: curve.role === "teacher",
    };
  });
  const x = { label: "share of the run's steps, %", min: 0, max: 100 };
  return { title, x, y: { label }, series };
}
