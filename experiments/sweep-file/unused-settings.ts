import { METHOD_NAMES } from "../../training/methods/registry.js";
import { DEFAULT_MODEL, MODEL_NAMES } from "../../parser/models/registry.js";
import { describeSettings } from "../../training/settings.js";
import type { Sweep, SweepEntry } from "../../protocol/api/sweep.js";
import { getDefaultSettings } from "./setting-defaults.js";

function getModelNames({ set, choose }: SweepEntry): string[] {
  return (choose?.among.model ?? [set.model ?? DEFAULT_MODEL]).map(String);
}

/**
 * Returns a warning for each setting that no run reads. Unknown names are rejected during planning.
 */
export function getUnusedSettingWarnings({ runs, data, codes }: Sweep): string[] {
  return describeSettings().flatMap(({ name }) => {
    const affectedRuns = runs.filter(
      ({ set, choose }) =>
        name in set || name in (choose?.among ?? {}) || (codes && name === "merges"),
    );
    const methods = [...new Set(affectedRuns.map((run) => run.method))];
    const models = [...new Set(affectedRuns.flatMap(getModelNames))];
    const readsSetting = (method: string, model: string): boolean => {
      const defaults = getDefaultSettings(data ? "custom" : "demo", method, model);
      return !defaults || name in defaults;
    };
    const readsWithAnyModel = (method: string): boolean =>
      models.some((model) => readsSetting(method, model));
    if (affectedRuns.length === 0 || methods.some(readsWithAnyModel)) return [];

    const alternatives = {
      methods: METHOD_NAMES.filter(readsWithAnyModel),
      models: MODEL_NAMES.filter((model) => methods.some((method) => readsSetting(method, model))),
    };
    let reason = `no method reads it on ${data ? "your own data" : "the benchmarks or the demo"}`;
    if (alternatives.models.length > 0)
      reason = `it needs --model ${alternatives.models.join(" or ")}`;
    else if (alternatives.methods.length > 0) {
      reason = `it is read by ${alternatives.methods.join(", ")}, and not by ${methods.join(", ")}`;
    }
    return `The setting ${name} has no effect: ${reason}.`;
  });
}
