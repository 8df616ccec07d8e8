import { z } from "zod";
import type { SweepFlags } from "../experiments/sweep-file/flags.js";
import { loadSweepFromSource } from "../experiments/sweep-file/load-sweep.js";
import { customDataConfigSchema } from "../experiments/sweep-file/custom-data-config.js";
import type { ColumnOptions } from "../datasets/formats/columns.js";
import type { Sweep } from "../protocol/api/sweep.js";
import { callbackSchema, validatePath, stringListSchema } from "../inference/argument-schemas.js";
import {
  validateArgument,
  createUniformShape,
  createOptionsSchema,
} from "../inference/option-schemas.js";

const flagValueSchema = z.string('give a string, as on the command line, such as "30,60"');

const sweepFlagsSchema = createOptionsSchema({
  ...createUniformShape(
    [...Object.keys(customDataConfigSchema.shape), "name", "split", "scoreOn", "codes"],
    z.unknown(),
  ),
  ...createUniformShape(
    ["dataset", "labeled", "method", "model", "seed", "folds"],
    flagValueSchema,
  ),
  set: stringListSchema,
  reproducible: z.unknown(),
  onNotice: callbackSchema,
});

/** `source` is a preset or a sweep file. Without one, the flags alone describe the sweep. */
export async function loadSweep(
  source?: string | URL,
  flags: SweepFlags & Pick<ColumnOptions, "onNotice"> = {},
): Promise<Sweep> {
  validateArgument(sweepFlagsSchema, flags, "flags");
  const path = source === undefined ? undefined : validatePath(source, "source");
  return loadSweepFromSource(path, flags);
}
