/**
 * Tables that compare settings of one method: the paper's tables 5 and 6, ablations, grid search.
 */
import { ABLATION_SETTING, PAPER_ABLATIONS } from "../../datasets/benchmarks/published-results.js";
import { computeAccuracyCell, computeGainCell, formatSeedCounts } from "./cell-statistics.js";
import {
  type DatasetSize,
  type RunComparison,
  type SeedGroup,
  type SettingsVariant,
  BASELINE_METHOD,
  compareVariantTitles,
  DEFAULT_VARIANT,
  formatDatasetSize,
  formatVariant,
  listDatasetSizes,
  listMethods,
} from "./run-groups.js";
import type { ResultTable } from "./table-types.js";

interface VariantRow extends SettingsVariant {
  paper?: number;
}

export function buildAblationTables(comparison: RunComparison): ResultTable[] {
  const defaults = new Set(comparison.defaultGroups);
  const varied = comparison.groups.filter((group) => !defaults.has(group));
  const inPaperTables = new Set<SeedGroup>();
  const paperTables = (comparison.isOnTestSplit ? PAPER_ABLATIONS : []).flatMap(
    ({ number, method, setting, values, figures }) => {
      const rows = values.map((value, i) => ({ set: { [setting]: value }, paper: figures[i] }));
      const groups = rows.map((row) => comparison.findGroup(ABLATION_SETTING, method, row));
      const methodGroups = varied.filter((group) => groups.includes(group));
      for (const group of methodGroups) inPaperTables.add(group);
      const title = `Table ${number}: ${method} by ${setting}`;
      return methodGroups.length > 0
        ? [{ title, ...buildVariantComparison(comparison, method, [ABLATION_SETTING], rows) }]
        : [];
    },
  );
  const otherTables = listMethods(varied).flatMap((method) => {
    const methodGroups = varied.filter((group) => group.method === method);
    const byVariant = [...Map.groupBy(methodGroups, (group) => formatVariant(group.variant))]
      .filter(([, groups]) => !groups.every((group) => inPaperTables.has(group)))
      .sort(([a], [b]) => compareVariantTitles(a, b))
      .map(([, groups]) => groups);
    if (byVariant.length === 0) return [];
    const sizes = listDatasetSizes(
      methodGroups.filter((group) => byVariant.flat().includes(group)),
    );
    const reference = comparison.getReferenceVariant(method);
    const others = byVariant
      .map(([{ variant }]) => variant)
      .filter((variant) => formatVariant(variant) !== formatVariant(reference));
    const rows = [reference, ...others];
    const table = buildVariantComparison(comparison, method, sizes, rows, reference);
    return [{ title: `${method} with other settings`, ...table }];
  });
  return [...paperTables, ...otherTables, buildGridSearchTable(varied)];
}

/** Each row's gains are averaged over the sizes at which it was run. */
function buildVariantComparison(
  comparison: RunComparison,
  method: string,
  sizes: DatasetSize[],
  rows: VariantRow[],
  reference = DEFAULT_VARIANT,
): Omit<ResultTable, "title"> {
  const getReferenceGroup = (size: DatasetSize): SeedGroup | undefined =>
    comparison.findGroup(size, method, reference);
  return {
    columns: [
      "settings",
      ...sizes.map(formatDatasetSize),
      "mean",
      reference === DEFAULT_VARIANT ? "against default" : "against the first row",
      `gain over ${BASELINE_METHOD}`,
      "seeds",
    ],
    rows: rows.flatMap((row) => {
      const groups = sizes.map((size) => comparison.findGroup(size, method, row));
      const present = groups.filter((group) => group !== undefined);
      if (present.length === 0) return [];
      return [
        [
          formatVariant(row),
          ...groups.map((group) => computeAccuracyCell([group], row.paper)),
          sizes.length > 1 ? computeAccuracyCell(groups) : undefined,
          present.every((group) => group === getReferenceGroup(group))
            ? undefined
            : computeGainCell(present, getReferenceGroup),
          computeGainCell(present, (group) => comparison.getBaselineGroup(group)),
          formatSeedCounts(present),
        ],
      ];
    }),
  };
}

function buildGridSearchTable(groups: SeedGroup[]): ResultTable {
  return {
    title: "Choices",
    columns: ["setting", "method", "seed", "chosen", "on", "its trials", "the worst candidate's"],
    rows: groups.flatMap((group) =>
      group.runs.flatMap(({ seed, choice }) => {
        if (!choice) return [];
        const scores = choice.scores.map(({ tree }) => tree);
        const chosen = formatVariant({ set: { ...group.variant.set, ...choice.chosen } });
        const range = [{ value: Math.max(...scores) }, { value: Math.min(...scores) }];
        const label = [formatDatasetSize(group), group.method, String(seed)];
        return [[...label, chosen, choice.choose.on, ...range]];
      }),
    ),
  };
}
