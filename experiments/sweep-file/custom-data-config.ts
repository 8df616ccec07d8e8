/** The sweep-file keys that describe custom data. */
import * as z from "zod";
import { resolveFileSpec } from "../../datasets/formats/file-spec.js";
import { isFileList } from "../../datasets/custom/read-files.js";
import { formInputSchema } from "../../parser/notation/form-input.js";
import { entitySchema } from "../../parser/values/gazetteer.js";

const FOLDS_MESSAGE = "the number of folds is 0, or a whole number from 2 to 100";

const filePathSchema = z.string("name one file").min(1, "name a file");
const createFileOrListSchema = <Item>(
  item: z.ZodType<Item>,
  items: string,
): z.ZodType<string | Item[]> =>
  z.union(
    [filePathSchema, z.array(item).min(1, "the list is empty")],
    `name one file, or list ${items}`,
  );
const pairsSchema = z.union(
  [
    filePathSchema,
    z.array(filePathSchema).min(1, "the list is empty"),
    z.array(z.object({ utterance: z.string(), form: formInputSchema })).min(1, "the list is empty"),
  ],
  "name one file, or list files, or list pairs, each with an utterance and a form",
);
const DATA_FILE_NAME = /\.(txt|[ct]sv|jsonl?|ndjson|xls[xm])$/i;
const unlabeledSchema = createFileOrListSchema(z.string(), "utterances").refine(
  (value) => !Array.isArray(value) || !value.every((text) => DATA_FILE_NAME.test(text)),
  "a list here holds utterances, but these are file names. Join the files, and name the result",
);
const columnSchema = z
  .union([z.string(), z.int()], "a column is a name or a number")
  .transform((name) => String(name).trim())
  .refine((name) => !/^(0*|-\d+)$/.test(name), "a column is a name, or a number from 1");

const FILE_SCHEMAS = {
  train: pairsSchema,
  dev: pairsSchema,
  test: pairsSchema,
  unlabeled: unlabeledSchema,
  entities: createFileOrListSchema(entitySchema, "entities, each with a name"),
  schema: filePathSchema,
  lexicon: filePathSchema,
};

export const customDataConfigSchema = z
  .object({
    ...FILE_SCHEMAS,
    utteranceColumn: columnSchema,
    formColumn: columnSchema,
    unlabeledColumn: columnSchema,
    unordered: z
      .union([z.string(), z.array(z.string())], "list the operators, as in and,or")
      .transform(parseOperatorList),
    folds: z
      .int(FOLDS_MESSAGE)
      .refine((count) => count === 0 || (count >= 2 && count <= 100), FOLDS_MESSAGE),
  })
  .partial();

export type CustomDataConfig = z.output<typeof customDataConfigSchema>;
const CUSTOM_DATA_KEYS = Object.keys(customDataConfigSchema.shape) as (keyof CustomDataConfig)[];

/** The list is comma-separated, so the comma operator is written as "comma". */
function parseOperatorList(list: string | string[]): string[] {
  const names = (Array.isArray(list) ? list : list.split(",")).flatMap((name) => name.trim() || []);
  return names.filter((name) => name !== "none").map((name) => (name === "comma" ? "," : name));
}

/** Returns the custom-data entries of `source` that are not undefined. */
export function pickCustomDataConfig<Keys extends { [key in keyof CustomDataConfig]?: unknown }>(
  source: Keys,
): Pick<Keys, keyof CustomDataConfig> {
  const definedKeys = CUSTOM_DATA_KEYS.filter((key) => source[key] !== undefined);
  return Object.fromEntries(definedKeys.map((key) => [key, source[key]])) as Pick<
    Keys,
    keyof CustomDataConfig
  >;
}

/** Paths in a sweep file are relative to its `directory`. */
export function resolveFilePaths(directory: string, config: CustomDataConfig): CustomDataConfig {
  const resolveSource = (path: string): string => resolveFileSpec(directory, path);
  return Object.fromEntries(
    listFilePaths(config).map(([key, paths]) => [
      key,
      typeof paths === "string" ? resolveSource(paths) : paths.map(resolveSource),
    ]),
  );
}

export function listFilePaths(config: CustomDataConfig): [key: string, paths: string | string[]][] {
  return Object.entries(config).filter((entry): entry is [string, string | string[]] => {
    const [key, value] = entry;
    const mayListFiles = (FILE_SCHEMAS as Record<string, unknown>)[key] === pairsSchema;
    return (
      key in FILE_SCHEMAS && (typeof value === "string" || (mayListFiles && isFileList(value)))
    );
  });
}
