/**
 * A sweep as plain JSON, with presets, lists and flags expanded. It contains no paths: the user's
 * files are embedded as contents.
 */
import * as z from "zod";

export const SPLIT_MODES = ["auto", "always", "never"] as const;
/** `held-out` is a part of the training pairs that is excluded from training. */
export const EVAL_SPLITS = ["test", "dev", "held-out"] as const;
export const MAX_SWEEP_RUNS = 10_000;

/** Names must be valid directory names on every platform. */
const nameSchema = z
  .string("a name is a word")
  .regex(
    /^[a-z0-9](?:[\w.-]{0,62}[a-z0-9])?$/i,
    "a name has up to 64 letters, digits, '.', '_' or '-', and starts and ends with a letter or digit",
  );

const settingValueSchema = z.union([z.number(), z.string(), z.boolean()]);
export const settingValuesSchema = z.record(z.string(), settingValueSchema);

const candidateValuesSchema = z.record(z.string(), z.array(settingValueSchema).min(1));

/** Grid search over the Cartesian product of `among`, evaluated on the split `on`. */
export const gridSearchSpaceSchema = z.discriminatedUnion("on", [
  z.strictObject({ among: candidateValuesSchema, on: z.literal("dev") }),
  z.strictObject({ among: candidateValuesSchema, on: z.literal("folds"), folds: z.int().min(2) }),
]);

const sweepEntrySchema = z.strictObject({
  dataset: nameSchema,
  labeled: z.union([z.int().positive(), z.literal("all")]),
  method: z.string(),
  seed: z.int().nonnegative(),
  /** The user's overrides only. */
  set: settingValuesSchema,
  choose: gridSearchSpaceSchema.optional(),
});

const textPairsSchema = z.array(z.object({ utterance: z.string(), form: z.string() })).min(1);
const stringListSchema = z.array(z.string());

export const customDataSchema = z.strictObject({
  /** The `dataset` value by which the sweep's runs refer to this data. */
  name: nameSchema,
  unorderedOperators: stringListSchema,
  train: textPairsSchema,
  dev: textPairsSchema.optional(),
  test: textPairsSchema.optional(),
  unlabeled: stringListSchema.optional(),
  entities: z
    .array(
      z.object({ name: z.string(), type: z.string().optional(), value: z.string().optional() }),
    )
    .optional(),
  schema: stringListSchema.optional(),
  lexicon: z.array(z.tuple([z.string().regex(/\S/), z.string()])).optional(),
});

export const sweepSchema = z.strictObject({
  name: nameSchema,
  split: z.enum(SPLIT_MODES),
  /** Restricts workers to plain SIMD, which is bit-identical on every machine. */
  reproducible: z.boolean(),
  scoreOn: z.enum(EVAL_SPLITS).default("test"),
  runs: z.array(sweepEntrySchema).min(1).max(MAX_SWEEP_RUNS),
  /** BPE merges. A word-final subword ends in a space. */
  codes: z
    .array(z.tuple([z.string().regex(/^[^ \n]+$/), z.string().regex(/^[^ \n]+ ?$/)]))
    .optional(),
  data: customDataSchema.optional(),
  /** Number of cross-validation folds for `data`. The default depends on the number of pairs. */
  folds: z.int().nonnegative().optional(),
});

export type SplitMode = (typeof SPLIT_MODES)[number];
export type EvalSplit = (typeof EVAL_SPLITS)[number];
export type SettingValues = z.infer<typeof settingValuesSchema>;
export type GridSearchSpace = z.infer<typeof gridSearchSpaceSchema>;
export type SweepEntry = z.infer<typeof sweepEntrySchema>;
export type Sweep = z.infer<typeof sweepSchema>;

const WINDOWS_DEVICE_NAME = /^(con|prn|aux|nul|com\d|lpt\d)(\.|$)/i;

/** Windows allows no directory named after a device, with or without an extension. */
export function isReservedName(name: string): boolean {
  return WINDOWS_DEVICE_NAME.test(name);
}
