/** Groups comparable runs into seed groups, whose runs differ only in their seed. */
import { isDeepStrictEqual } from "node:util";
import { PAPER_TABLES } from "../../datasets/benchmarks/published-results.js";
import { sortBy } from "../../common/collections.js";
import { sum } from "../../common/math.js";
import { METHOD_NAMES } from "../../training/methods/registry.js";
import { formatSettings } from "../../protocol/api/run-title.js";
import type { GridSearchSpace, SettingValues } from "../../protocol/api/sweep.js";
import type { ScoredRunResult } from "./load-results.js";

export const BASELINE_METHOD = "supervised";

/** A dataset and a labeled size, which the paper calls a setting. */
export interface DatasetSize {
  dataset: string;
  labeled: number;
}

/** The settings and search space by which runs differ from their method's defaults. */
export interface SettingsVariant {
  set: SettingValues;
  choose?: GridSearchSpace;
}

export const DEFAULT_VARIANT: SettingsVariant = { set: {} };

export interface SeedGroup extends DatasetSize {
  method: string;
  variant: SettingsVariant;
  /** One run per seed, sorted by seed. */
  runs: ScoredRunResult[];
}

const getLookupKey = (size: DatasetSize, method: string): string =>
  `${formatDatasetSize(size)} ${method}`;

export class RunComparison {
  /** Non-default settings that all runs share. They are not part of any variant. */
  readonly commonSettings: SettingValues;
  /** Sorted by dataset, labeled size and method. */
  readonly groups: SeedGroup[];
  /** Whether the scores are comparable with the paper's. */
  readonly isOnTestSplit: boolean;
  private readonly groupsByKey: Map<string, SeedGroup[]>;

  /** `runs` must have one `dataHash` per dataset. Runs with outdated defaults are dropped. */
  constructor(runs: ScoredRunResult[]) {
    this.commonSettings = findCommonSettings(runs);
    this.isOnTestSplit = runs[0].scoredOn === "test";

    const getGroupKey = (run: ScoredRunResult): string =>
      JSON.stringify([run.dataset, run.labeled, run.method, getVariant(run, this.commonSettings)]);
    const datasets = [...Object.keys(PAPER_TABLES), ...new Set(runs.map((run) => run.dataset))];
    this.groups = [...Map.groupBy(runs, getGroupKey).values()]
      .map((matching): SeedGroup => {
        const { dataset, labeled, method } = matching[0];
        const variant = getVariant(matching[0], this.commonSettings);
        return { dataset, labeled, method, variant, runs: selectLatestRuns(matching) };
      })
      .sort(
        (a, b) =>
          datasets.indexOf(a.dataset) - datasets.indexOf(b.dataset) ||
          a.labeled - b.labeled ||
          METHOD_NAMES.indexOf(a.method) - METHOD_NAMES.indexOf(b.method),
      );
    this.groupsByKey = Map.groupBy(this.groups, (group) => getLookupKey(group, group.method));
  }

  get defaultGroups(): SeedGroup[] {
    return this.groups.filter(({ variant }) => isDeepStrictEqual(variant, DEFAULT_VARIANT));
  }

  /** The group that represents each method at each size. */
  get primaryGroups(): SeedGroup[] {
    return this.groups.filter((group) => group === this.getPrimaryGroup(group, group.method));
  }

  /** Returns the group with default settings, or else the only grid search group. */
  getPrimaryGroup(size: DatasetSize, method: string): SeedGroup | undefined {
    const chosen = this.groupsByKey
      .get(getLookupKey(size, method))
      ?.filter(({ variant }) => variant.choose && Object.keys(variant.set).length === 0);
    return this.findGroup(size, method) ?? (chosen?.length === 1 ? chosen[0] : undefined);
  }

  /** A requested setting also matches if it is the default at `size`, or `method` ignores it. */
  findGroup(
    size: DatasetSize,
    method: string,
    requested: SettingsVariant = DEFAULT_VARIANT,
  ): SeedGroup | undefined {
    return this.groupsByKey
      .get(getLookupKey(size, method))
      ?.findLast(
        ({ variant, runs: [{ settings }] }) =>
          isDeepStrictEqual(variant.choose, requested.choose) &&
          Object.keys(variant.set).every((name) => name in requested.set) &&
          Object.entries(requested.set).every(
            ([name, value]) => (settings[name] ?? value) === value,
          ),
      );
  }

  /**
   * Returns the variant that the others are compared with: the defaults if they were run, or else
   * (as for ablations of a preset) the variant with the fewest total differences from the others.
   */
  getReferenceVariant(method: string): SettingsVariant {
    const groups = this.groups.filter((group) => group.method === method);
    if (groups.some((group) => this.findGroup(group, method))) return DEFAULT_VARIANT;
    const getDistance = (group: SeedGroup): number =>
      sum(groups.map((other) => countSettingDifferences(group.variant, other.variant)));
    const byTitle = groups.toSorted((a, b) =>
      compareVariantTitles(formatVariant(a.variant), formatVariant(b.variant)),
    );
    return sortBy(byTitle, getDistance)[0]?.variant ?? DEFAULT_VARIANT;
  }

  /** Returns the baseline with the same variant, or else its primary or reference group. */
  getBaselineGroup(group: SeedGroup): SeedGroup | undefined {
    if (group.method === BASELINE_METHOD) return undefined;
    const matching =
      this.findGroup(group, BASELINE_METHOD, group.variant) ??
      this.getPrimaryGroup(group, BASELINE_METHOD);
    // A primary group is compared with the paper, whose baseline has default settings.
    if (matching || group === this.getPrimaryGroup(group, group.method)) return matching;
    return this.findGroup(group, BASELINE_METHOD, this.getReferenceVariant(BASELINE_METHOD));
  }
}

export function listDatasetSizes(groups: DatasetSize[]): DatasetSize[] {
  return [...Map.groupBy(groups, formatDatasetSize).values()].map(([{ dataset, labeled }]) => ({
    dataset,
    labeled,
  }));
}

export function listMethods(groups: SeedGroup[]): string[] {
  const methods = new Set(groups.map((group) => group.method));
  return sortBy([...methods], (method) => METHOD_NAMES.indexOf(method));
}

export function formatDatasetSize({ dataset, labeled }: DatasetSize): string {
  return `${dataset.toUpperCase()} ${labeled}`;
}

export function formatVariant({ set, choose }: SettingsVariant, defaultLabel = "default"): string {
  const parts = [formatSettings(set)].filter(Boolean);
  if (choose) {
    const lists = Object.entries(choose.among).map(
      ([name, values]) => `${name}=${values.join("/")}`,
    );
    parts.push(...lists, `chosen on ${choose.on === "dev" ? "dev" : `${choose.folds} folds`}`);
  }
  return parts.join(" ") || defaultLabel;
}

/** Compares by setting name, then by value. Numeric collation would sort 0.5 before 0.25. */
export function compareVariantTitles(a: string, b: string): number {
  const [[nameA, valueA], [nameB, valueB]] = [a.split("="), b.split("=")];
  return (
    nameA.localeCompare(nameB) || parseFloat(valueA) - parseFloat(valueB) || a.localeCompare(b)
  );
}

/** Omits `probes`, which does not affect training, and settings selected by grid search. */
export function getFixedSettings(
  settings: SettingValues,
  { choice }: Pick<ScoredRunResult, "choice">,
): [string, SettingValues[string]][] {
  return Object.entries(settings).filter(
    ([name]) => name !== "probes" && !(choice && name in choice.chosen),
  );
}

function findCommonSettings(runs: ScoredRunResult[]): SettingValues {
  const changed = new Map(runs.flatMap((run) => getFixedSettings(run.changed, run)));
  return Object.fromEntries(
    [...changed].filter(([name, value]) =>
      runs.every((run) => (run.settings[name] ?? value) === value),
    ),
  );
}

function getVariant(run: ScoredRunResult, common: SettingValues): SettingsVariant {
  const set = Object.fromEntries(
    getFixedSettings(run.changed, run).filter(([name]) => !(name in common)),
  );
  return run.choice ? { set, choose: run.choice.choose } : { set };
}

function countSettingDifferences({ set: a }: SettingsVariant, { set: b }: SettingsVariant): number {
  return Object.keys({ ...a, ...b }).filter((name) => a[name] !== b[name]).length;
}

function selectLatestRuns(runs: ScoredRunResult[]): ScoredRunResult[] {
  const getSettings = (run: ScoredRunResult): SettingValues =>
    Object.fromEntries(getFixedSettings(run.settings, run));
  const newest = getSettings(runs.at(-1)!);
  const matching = runs.filter((run) => isDeepStrictEqual(getSettings(run), newest));
  // Among runs with the same seed, prefer one that has a learning curve.
  const curvesLast = sortBy(matching, (run) => Math.sign(run.curve.length));
  return sortBy([...new Map(curvesLast.map((run) => [run.seed, run])).values()], (run) => run.seed);
}
