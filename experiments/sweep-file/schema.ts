/**
 * Schema of a sweep file. Any value may be a list, and a grid is the Cartesian product of its lists.
 */
import * as z from "zod";
import { InputError } from "../../common/errors.js";
import { formatDidYouMean } from "../../common/did-you-mean.js";
import { truncateText } from "../../common/format.js";
import {
  EVAL_SPLITS,
  SPLIT_MODES,
  sweepSchema,
  type GridSearchSpace,
} from "../../protocol/api/sweep.js";
import { customDataConfigSchema } from "./custom-data-config.js";

function createListSchema<T extends z.ZodType>(item: T): z.ZodType<z.output<T>[]> {
  return z.preprocess(
    (value) => (Array.isArray(value) ? value : [value]),
    z.array(item).min(1, "the list is empty"),
  );
}

const SIZE_MESSAGE = 'a size is a whole number from 1, or "all"';
const SEED_MESSAGE = "a seed is a whole number from 0";
const FOLDS_MESSAGE = "the number of folds is a whole number from 2";
const DEFAULT_FOLD_COUNT = 5;

const settingListsSchema = z.record(
  z.string(),
  createListSchema(
    z.union([z.number(), z.string(), z.boolean()], "a setting is a number or a word"),
  ),
  "settings are written as `name: value`",
);

const gridSearchConfigSchema = z.strictObject(
  {
    among: settingListsSchema,
    on: z.enum(["dev", "folds"], "write `on: dev` or `on: folds`; the test set never chooses"),
    folds: z.int(FOLDS_MESSAGE).min(2, FOLDS_MESSAGE).optional(),
  },
  "a choice is written as `{ among: { frequency: [1, 5] }, on: folds }`",
);

const gridSchema = z.strictObject({
  dataset: createListSchema(sweepSchema.shape.name).optional(),
  labeled: createListSchema(
    z.union([z.int(SIZE_MESSAGE).positive(SIZE_MESSAGE), z.literal("all")], SIZE_MESSAGE),
  ).optional(),
  method: createListSchema(z.string("a method is a name")).optional(),
  seed: createListSchema(z.int(SEED_MESSAGE).nonnegative(SEED_MESSAGE)).optional(),
  set: settingListsSchema.optional(),
  choose: gridSearchConfigSchema
    .refine(({ on, folds }) => on === "folds" || !folds, "`folds` goes with `on: folds`")
    .transform(({ among, on, folds = DEFAULT_FOLD_COUNT }): GridSearchSpace =>
      on === "dev" ? { among, on } : { among, on, folds },
    )
    .optional(),
});

const sweepConfigSchema = z.strictObject(
  {
    ...gridSchema.shape,
    ...customDataConfigSchema.shape,
    codes: z.string("name one file").min(1, "name a file").optional(),
    /** Each grid inherits its missing keys from the top level. */
    grids: z.array(gridSchema).min(1, "the list is empty").optional(),
    name: sweepSchema.shape.name.optional(),
    split: z.enum(SPLIT_MODES, `choose from ${SPLIT_MODES.join(", ")}`).optional(),
    reproducible: z.boolean("write true or false").optional(),
    scoreOn: z.enum(EVAL_SPLITS, `choose from ${EVAL_SPLITS.join(", ")}`).optional(),
  },
  "a sweep is written as `key: value` lines, such as `dataset: geo`",
);

export type SweepGrid = z.output<typeof gridSchema>;
export type SweepConfig = z.output<typeof sweepConfigSchema>;

/** Bounds input that is quoted in an error message, since it may be a whole data file. */
export const truncateInput = (text: string): string => truncateText(text, 200);

/** `formatLocation` formats the source location of an invalid value from its key path. */
export function validateSweepConfig(
  value: unknown,
  formatLocation: (path: PropertyKey[]) => string,
): SweepConfig {
  const parsed = sweepConfigSchema.safeParse(value, { reportInput: true });
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  if (issue.code === "unrecognized_keys") {
    const [key] = issue.keys;
    const inGridSearch = issue.path.at(-1) === "choose";
    const inner = inGridSearch ? gridSearchConfigSchema : gridSchema;
    const known = Object.keys((issue.path.length ? inner : sweepConfigSchema).shape);
    throw new InputError(
      `${formatLocation([...issue.path, key])}: there is no such key.${formatDidYouMean(key, known)} The keys are ` +
        `${known.join(", ")}; a method's settings go under ${inGridSearch ? "among" : "set"}.`,
    );
  }
  const found = ["object", "undefined"].includes(typeof issue.input)
    ? ""
    : ` (found ${truncateInput(JSON.stringify(issue.input))})`;
  throw new InputError(`${formatLocation(issue.path)}: ${issue.message}${found}.`);
}
