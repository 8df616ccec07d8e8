/** Cell statistics: means over seed groups, one per size. Undefined if any group is missing. */
import { getPublishedAccuracy } from "../../datasets/benchmarks/published-results.js";
import { mean } from "../../common/math.js";
import { PairedBootstrap, type PairedComparison } from "../../common/paired-bootstrap.js";
import { computeStandardDeviation } from "../../common/statistics.js";
import type { ScoredRunResult } from "./load-results.js";
import { BASELINE_METHOD, type SeedGroup, type RunComparison } from "./run-groups.js";
import type { AccuracyCell, GainCell } from "./table-types.js";

type SeedGroups = (SeedGroup | undefined)[];
type SeedPair = [run: ScoredRunResult, baseline: ScoredRunResult];

/** Its resamples depend only on the sample sizes, so all tables share one instance. */
const bootstrap = new PairedBootstrap();

function isComplete<T>(items: (T | undefined)[]): items is T[] {
  return items.length > 0 && !items.includes(undefined);
}

export function computeMeanIfComplete(values: (number | undefined)[]): number | undefined {
  return isComplete(values) ? mean(values) : undefined;
}

/** `spread` is set only if all groups have the same seeds. */
export function computeAccuracyCell(groups: SeedGroups, paper?: number): AccuracyCell | undefined {
  if (!isComplete(groups)) return undefined;
  const value = mean(groups.map(({ runs }) => mean(runs.map((run) => run.score))));
  const seedLists = new Set(groups.map(({ runs }) => runs.map((run) => run.seed).join()));
  if (seedLists.size > 1) return { value, paper };
  const bySeed = groups[0].runs.map((_, i) => mean(groups.map(({ runs }) => runs[i].score)));
  return { value, spread: computeStandardDeviation(bySeed), paper };
}

export function computeUnseenAccuracyCell(groups: SeedGroups): AccuracyCell | undefined {
  const value = computeMeanIfComplete(
    groups.map((group) => group && computeMeanIfComplete(group.runs.map((run) => run.unseenScore))),
  );
  return value === undefined ? undefined : { value };
}

/** Pairs the runs by seed, because the seed determines the labeled subset. */
export function computeGainCell(
  groups: SeedGroups,
  getBaseGroup: (group: SeedGroup) => SeedGroup | undefined,
  paper?: number,
): GainCell | undefined {
  const paired = groups.map((group) => group && pairBySeed(group, getBaseGroup(group)));
  if (!isComplete(paired)) return undefined;
  const gain = mean(
    paired.map((pairs) => mean(pairs.map(([run, baseline]) => run.score - baseline.score))),
  );
  const comparisons = paired.map(createPairedComparison);
  const interval = isComplete(comparisons) ? bootstrap.computeInterval(comparisons) : undefined;
  return { gain, interval, paper };
}

function pairBySeed(group: SeedGroup, baseline?: SeedGroup): SeedPair[] | undefined {
  const pairs = group.runs.flatMap((run): SeedPair[] => {
    const other = baseline?.runs.find(({ seed }) => seed === run.seed);
    return other ? [[run, other]] : [];
  });
  return pairs.length > 0 ? pairs : undefined;
}

function createPairedComparison(pairs: SeedPair[]): PairedComparison | undefined {
  const differences = pairs.map(
    ([{ correctMask }, { correctMask: baseMask }]) =>
      baseMask && correctMask?.map((isCorrect, i) => Number(isCorrect) - Number(baseMask[i])),
  );
  return isComplete(differences) ? { dataset: pairs[0][0].dataset, differences } : undefined;
}

export function getPaperAccuracy(
  comparison: RunComparison,
  groups: SeedGroups,
  method?: string,
): number | undefined {
  if (!comparison.isOnTestSplit) return undefined;
  const getValue = (group?: SeedGroup): number | undefined =>
    group && getPublishedAccuracy(group.dataset, group.labeled, method ?? group.method);
  return computeMeanIfComplete(groups.map(getValue));
}

/** The gain of primary groups over the baseline, with the paper's gain. */
export function computeBaselineGain(
  comparison: RunComparison,
  groups: SeedGroups,
): GainCell | undefined {
  const accuracy = getPaperAccuracy(comparison, groups);
  const baseline = getPaperAccuracy(comparison, groups, BASELINE_METHOD);
  const paper = accuracy === undefined || baseline === undefined ? undefined : accuracy - baseline;
  return computeGainCell(groups, (group) => comparison.getBaselineGroup(group), paper);
}

/** Such as "3", or "1-3" if the groups differ. */
export function formatSeedCounts(groups: SeedGroups): string {
  const counts = groups.flatMap((group) => group?.runs.length ?? []);
  return [...new Set([Math.min(...counts), Math.max(...counts)])].join("-");
}
