/** A preset or sweep file uploaded from the dashboard. It must not reference local files. */
import * as z from "zod";
import { slugifyFileName } from "../../datasets/custom/read-files.js";
import { InputError } from "../../common/errors.js";
import { createUnknownNameError } from "../../common/did-you-mean.js";
import { MAX_SWEEP_FILE_LENGTH, type PresetSummary } from "../../protocol/api/inspection.js";
import type { Sweep } from "../../protocol/api/sweep.js";
import { expandSweep } from "./grid-expansion.js";
import { buildSweep } from "./load-sweep.js";
import { listFilePaths } from "./custom-data-config.js";
import { PRESETS } from "./presets.js";
import { parseSweepConfig } from "./parse-yaml.js";
import { validateSweepConfig, type SweepConfig } from "./schema.js";

const overridesShape = {
  name: z.string().optional(),
  set: z.record(z.string(), z.unknown()).optional(),
};

export const uploadedSweepSchema = z.union([
  z.strictObject({ ...overridesShape, preset: z.string() }),
  z.strictObject({
    ...overridesShape,
    text: z.string().max(MAX_SWEEP_FILE_LENGTH),
    /** Only for messages and the default name. */
    fileName: z.string().max(255).default("sweep.yaml"),
  }),
]);

export type UploadedSweep = z.infer<typeof uploadedSweepSchema>;

export function listPresetSummaries(): PresetSummary[] {
  return [...PRESETS].map(([name, config]) => {
    const { runs } = expandSweep(config, {});
    const listDistinct = (axis: "dataset" | "method"): string[] => [
      ...new Set(runs.map((run) => run[axis])),
    ];
    return {
      name,
      runs: runs.length,
      datasets: listDistinct("dataset"),
      methods: listDistinct("method"),
    };
  });
}

export function buildUploadedSweep(
  upload: UploadedSweep,
  onNotice: (message: string) => void,
): Promise<Sweep> {
  const overrides = validateSweepConfig({ name: upload.name, set: upload.set }, ([key]) =>
    String(key),
  );
  return buildSweep(parseUploadedConfig(upload), overrides, { onNotice });
}

function parseUploadedConfig(upload: UploadedSweep): SweepConfig {
  if ("preset" in upload) {
    const preset = PRESETS.get(upload.preset);
    if (!preset) throw createUnknownNameError("preset", upload.preset, [...PRESETS.keys()]);
    return { name: upload.preset, ...preset };
  }
  const config = parseSweepConfig(upload.text, upload.fileName);
  const [key] = listFilePaths(config)[0] ?? [];
  if (key) {
    throw new InputError(
      `\`${key}\` names a file, and a sweep from the dashboard reads none. Run \`setnet submit\` where the files are.`,
    );
  }
  return { name: slugifyFileName(upload.fileName), ...config };
}
