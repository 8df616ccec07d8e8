/** Expands a sweep configuration and its command-line overrides into a list of runs. */
import { InputError } from "../../common/errors.js";
import { MAX_SWEEP_RUNS, type Sweep, type SweepEntry } from "../../protocol/api/sweep.js";
import type { SweepGrid, SweepConfig } from "./schema.js";

const DEFAULT_GRID = { labeled: ["all"], method: ["setnet"], seed: [1] } satisfies SweepGrid;
const GRID_AXES = ["dataset", "labeled", "method", "seed"] as const;

export function expandSweep(config: SweepConfig, overrides: SweepConfig): Sweep {
  const grids = (config.grids ?? [{}]).map((grid) => ({
    ...DEFAULT_GRID,
    dataset: overrides.dataset,
    ...config,
    ...grid,
    set: { ...config.set, ...grid.set, ...overrides.set },
  }));
  const entries = grids.reduce<SweepEntry[]>(
    (runs, grid) => enforceRunLimit([...runs, ...expandGrid(grid)]),
    [],
  );
  // Every requested dataset gets runs, even at sizes that only other datasets' grids list.
  const groups = overrides.dataset?.map((name) =>
    applyAxisOverride(entries, "dataset", [name]),
  ) ?? [entries];
  const runs = groups.flatMap((group) =>
    (["labeled", "method", "seed"] as const).reduce(
      (selected, axis) => applyAxisOverride(selected, axis, overrides[axis]),
      group,
    ),
  );
  return {
    name: overrides.name ?? config.name ?? getDefaultSweepName(runs),
    split: overrides.split ?? config.split ?? "auto",
    reproducible: overrides.reproducible ?? config.reproducible ?? false,
    scoreOn: overrides.scoreOn ?? config.scoreOn ?? "test",
    runs: enforceRunLimit(deduplicateEntries(runs)),
  };
}

/** The dataset's name, or "mixed" if there are several. */
function getDefaultSweepName([{ dataset }, ...others]: SweepEntry[]): string {
  return others.every((run) => run.dataset === dataset) ? dataset : "mixed";
}

function expandGrid(grid: SweepGrid): SweepEntry[] {
  if (!grid.dataset) {
    throw new InputError(
      "Name a dataset, as in `--dataset geo`, a preset such as `demo`, or your own pairs with `--train FILE`.",
    );
  }
  let runs = [{ set: {}, ...(grid.choose && { choose: grid.choose }) }] as SweepEntry[];
  for (const axis of GRID_AXES) {
    runs = expandAxis<unknown>(runs, grid[axis], (run, value) => ({ ...run, [axis]: value }));
  }
  for (const key of Object.keys(grid.set ?? {}).sort()) {
    runs = expandAxis(runs, grid.set?.[key], (run, value) => ({
      ...run,
      set: { ...run.set, [key]: value },
    }));
  }
  return runs;
}

function expandAxis<T>(
  runs: SweepEntry[],
  values: T[] | undefined,
  applyValue: (run: SweepEntry, value: T) => SweepEntry,
): SweepEntry[] {
  if (!values) return runs;
  validateRunCount(runs.length * values.length);
  return runs.flatMap((run) => values.map((value) => applyValue(run, value)));
}

/** A value that occurs in `runs` filters them. Any other value replaces the axis in every run. */
function applyAxisOverride(
  runs: SweepEntry[],
  axis: (typeof GRID_AXES)[number],
  values?: unknown[],
): SweepEntry[] {
  if (!values) return runs;
  return values.reduce<SweepEntry[]>((selected, value) => {
    const matching = runs.filter((run) => run[axis] === value);
    const added = matching.length > 0 ? matching : runs.map((run) => ({ ...run, [axis]: value }));
    return enforceRunLimit([...selected, ...deduplicateEntries(added)]);
  }, []);
}

function deduplicateEntries(runs: SweepEntry[]): SweepEntry[] {
  return [...new Map(runs.map((run) => [JSON.stringify(run), run])).values()];
}

function enforceRunLimit(runs: SweepEntry[]): SweepEntry[] {
  validateRunCount(runs.length);
  return runs;
}

function validateRunCount(runs: number): void {
  if (runs > MAX_SWEEP_RUNS) {
    throw new InputError(`The sweep has more than ${MAX_SWEEP_RUNS} runs, which is the limit.`);
  }
}
