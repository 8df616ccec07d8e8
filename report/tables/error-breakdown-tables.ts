/** Breakdowns by error category and by question type, for datasets that provide them. */
import { computeMeanIfComplete } from "./cell-statistics.js";
import {
  compareVariantTitles,
  formatDatasetSize,
  formatVariant,
  type SeedGroup,
  type RunComparison,
} from "./run-groups.js";
import type { AccuracyMetric, ResultTable } from "./table-types.js";

export function buildBreakdownTables(
  comparison: RunComparison,
  metric: AccuracyMetric,
): ResultTable[] {
  const getTitle = ({ variant }: SeedGroup): string => formatVariant(variant, "");
  const counted = comparison.groups.filter(({ runs }) => runs.every((run) => run.errorKinds));
  const groups = [...Map.groupBy(counted, ({ method }) => method).values()].flatMap((subset) =>
    subset.sort((a, b) => compareVariantTitles(getTitle(a), getTitle(b))),
  );
  return [...Map.groupBy(groups, formatDatasetSize)].flatMap(([size, subset]) => [
    buildErrorCategoryTable(size, subset),
    buildQuestionTypeTable(size, subset, metric),
  ]);
}

/** Numbers its rows for the question type table, where settings would not fit in a header. */
function buildErrorCategoryTable(size: string, groups: SeedGroup[]): ResultTable {
  const kinds = Object.keys(groups[0].runs[0].errorKinds!);
  return {
    title: `${size}: forms that are not exactly right, counted by kind of error`,
    columns: ["row", "method", "settings", ...kinds],
    rows: groups.map(({ method, variant, runs }, index) => [
      String(index + 1),
      method,
      formatVariant(variant),
      ...kinds.map((kind) =>
        computeMeanIfComplete(runs.map((run) => run.errorKinds![kind]))?.toFixed(0),
      ),
    ]),
  };
}

function buildQuestionTypeTable(
  size: string,
  groups: SeedGroup[],
  metric: AccuracyMetric,
): ResultTable {
  return {
    title: `${size}: accuracy by question type, for the rows above`,
    columns: ["type", "questions", ...groups.map((_, index) => `row ${index + 1}`)],
    rows: (groups[0].runs[0].accuracyByType ?? []).map(({ type, examples }, index) => [
      type,
      String(examples),
      ...groups.map(({ runs }) => {
        const value = computeMeanIfComplete(runs.map((run) => run.accuracyByType?.[index][metric]));
        return value === undefined ? undefined : { value };
      }),
    ]),
  };
}
