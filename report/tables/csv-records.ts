/** Unrounded flat records for results.csv and curves.csv. Their keys are public. */
import {
  computeAccuracyCell,
  computeGainCell,
  computeBaselineGain,
  getPaperAccuracy,
  computeUnseenAccuracyCell,
} from "./cell-statistics.js";
import { formatVariant, type SeedGroup, type RunComparison } from "./run-groups.js";
import type { AccuracyMetric } from "./table-types.js";

export type CsvRecord = Record<string, string | number | undefined>;

function getGroupColumns(
  { commonSettings }: RunComparison,
  group: SeedGroup,
  metric: AccuracyMetric,
): CsvRecord {
  const { dataset, labeled, method, variant, runs } = group;
  const settings = formatVariant({ ...variant, set: { ...commonSettings, ...variant.set } });
  const [{ scoredOn, wordVectors }] = runs;
  return { dataset, labeled, method, settings, scoredOn, wordVectors, metric };
}

/** One record per seed group. Only primary groups have the paper's values. */
export function buildResultRecords(comparison: RunComparison, metric: AccuracyMetric): CsvRecord[] {
  const primaryGroups = new Set(comparison.primaryGroups);
  return comparison.groups.map((group) => {
    const accuracy = computeAccuracyCell([group]);
    const gain = primaryGroups.has(group)
      ? computeBaselineGain(comparison, [group])
      : computeGainCell([group], (other) => comparison.getBaselineGroup(other));
    return {
      ...getGroupColumns(comparison, group, metric),
      seeds: group.runs.length,
      accuracy: accuracy?.value,
      spread: accuracy?.spread,
      unseenAccuracy: computeUnseenAccuracyCell([group])?.value,
      gain: gain?.gain,
      gainLow: gain?.interval?.[0],
      gainHigh: gain?.interval?.[1],
      paperAccuracy: primaryGroups.has(group) ? getPaperAccuracy(comparison, [group]) : undefined,
      paperGain: gain?.paper,
      dataHash: group.runs[0].dataHash,
    };
  });
}

/** One record per learning-curve point of each run. */
export function buildCurveRecords(comparison: RunComparison, metric: AccuracyMetric): CsvRecord[] {
  return comparison.groups.flatMap((group) =>
    group.runs.flatMap(({ seed, steps, curve, dataHash }) =>
      curve.map(({ step, student, teacher }) => ({
        ...getGroupColumns(comparison, group, metric),
        ...{ seed, step, steps },
        studentAccuracy: student.accuracy[metric],
        teacherAccuracy: teacher.accuracy[metric],
        studentEntityErrorRate: student.entityErrorRate,
        teacherEntityErrorRate: teacher.entityErrorRate,
        dataHash,
      })),
    ),
  );
}
