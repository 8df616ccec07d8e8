import { InputError } from "../../common/errors.js";
import type { SettingValue } from "../../training/run-plan.js";
import { pickCustomDataConfig, type CustomDataConfig } from "./custom-data-config.js";
import { validateSweepConfig, type SweepConfig } from "./schema.js";

type PairRole = "train" | "dev" | "test";

/** As typed on the command line, with commas between the values of a list. */
export interface SweepFlags
  extends
    Partial<Record<Exclude<keyof CustomDataConfig, PairRole>, string>>,
    Partial<Record<PairRole, string | string[]>> {
  dataset?: string;
  labeled?: string;
  method?: string;
  model?: string;
  seed?: string;
  /** Each is `KEY=VALUE`. */
  set?: string[];
  name?: string;
  split?: string;
  reproducible?: boolean;
  scoreOn?: string;
  codes?: string;
}

export function parseSweepFlags(flags: SweepFlags): SweepConfig {
  const { name, split, reproducible, scoreOn, codes } = flags;
  const [dataset, labeled, method, seed] = [
    flags.dataset,
    flags.labeled,
    flags.method,
    flags.seed,
  ].map((text) => text?.split(",").map(parseSettingValue));
  const set = mergeSettings([
    ...(flags.model ? [`model=${flags.model}`] : []),
    ...(flags.set ?? []),
  ]);
  const customData = {
    ...pickCustomDataConfig(flags),
    folds: flags.folds && parseSettingValue(flags.folds),
  };
  return validateSweepConfig(
    {
      dataset,
      labeled,
      method,
      seed,
      set,
      name,
      split,
      reproducible,
      scoreOn,
      codes,
      ...customData,
    },
    ([flag]) => toFlagName(String(flag)),
  );
}

export function hasSweepFlags(flags: SweepFlags): boolean {
  const { set = {}, ...others } = parseSweepFlags(flags);
  return [...Object.values(set), ...Object.values(others)].some((value) => value !== undefined);
}

export function toFlagName(key: string): string {
  return `--${key.replace(/[A-Z]/g, "-$&").toLowerCase()}`;
}

/** A key that occurs several times gets all of its values. */
function mergeSettings(assignments: string[]): Record<string, SettingValue[]> {
  const groups = Map.groupBy(assignments.map(parseSetting), ([key]) => key);
  return Object.fromEntries(
    [...groups].map(([key, group]) => [key, group.flatMap(([, values]) => values)]),
  );
}

function parseSetting(text: string): [string, SettingValue[]] {
  const [, key, values] = /^\s*([^=\s]+)\s*=([^=]+)$/.exec(text) ?? [];
  if (!key)
    throw new InputError(`--set: write one KEY=VALUE, as in maxSteps=100 (found "${text}").`);
  return [key, values.split(",").map(parseSettingValue)];
}

function parseSettingValue(untrimmed: string): SettingValue {
  const text = untrimmed.trim();
  if (text === "true" || text === "false") return text === "true";
  return text !== "" && Number.isFinite(Number(text)) ? Number(text) : text;
}
