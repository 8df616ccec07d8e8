import { formatSettings } from "../../../protocol/api/run-title.js";
import type { RunStatus } from "../../../protocol/api/status.js";

/** Returns the run's overridden settings as `name=value` strings. */
export function listSettings({ set }: RunStatus): string[] {
  return Object.entries(set).map(([name, value]) => formatSettings({ [name]: value }));
}

/** Returns the `name=value` overrides that all `runs` have in common. */
export function findSharedSettings(runs: RunStatus[]): string[] {
  const settingsByRun = runs.map(listSettings);
  return (settingsByRun[0] ?? []).filter((setting) =>
    settingsByRun.every((settings) => settings.includes(setting)),
  );
}

export function stripSettingsFromTitle(shared: string[], title: string): string {
  return title.replace(/ \((.*)\)/, (_, text: string) => {
    const settings = text.split(" ").filter((setting) => !shared.includes(setting));
    return settings.length > 0 ? ` (${settings.join(" ")})` : "";
  });
}
