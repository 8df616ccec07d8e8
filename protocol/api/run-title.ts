import type { RunResult } from "./results.js";
import type { SettingValues } from "./sweep.js";

type RunTitleFields = Pick<
  RunResult,
  "dataset" | "labeled" | "method" | "seed" | "set" | "settings" | "trial" | "scoredOn"
>;

export function formatSettings(set: SettingValues): string {
  return Object.entries(set)
    .map(([name, value]) => `${name}=${value}`)
    .join(" ");
}

/** Includes overrides that equal the default, since they distinguish grid-search candidates. */
export function formatRunTitle(run: RunTitleFields): string {
  const overrides = Object.entries(run.set).filter(([name]) => name in run.settings);
  const settings =
    overrides.length > 0 ? ` (${formatSettings(Object.fromEntries(overrides))})` : "";
  const trial = run.trial ? `, trial on ${run.scoredOn}` : "";
  return `${run.dataset} ${run.labeled} ${run.method} seed ${run.seed}${settings}${trial}`;
}
