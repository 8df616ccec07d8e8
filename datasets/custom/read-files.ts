/** Reads all custom data files, collecting every invalid row instead of stopping at the first. */
import { parse } from "node:path";
import { createLanguage, type Language } from "../../parser/notation/language.js";
import type { Entity } from "../../parser/values/gazetteer.js";
import { DATASET_NAMES } from "../benchmarks/registry.js";
import type { ColumnOptions } from "../formats/columns.js";
import { parseFileSpec } from "../formats/file-spec.js";
import { MAX_ROWS } from "../formats/limits.js";
import {
  type FilePair,
  type InlinePair,
  readInlinePairs,
  readTextPairs,
  type TextPairFile,
  tokenizeFile,
} from "../formats/pair-file.js";
import { type RowError, throwOnRowErrors } from "../formats/table.js";
import { readUnlabeledCorpus, type UnlabeledCorpus } from "../formats/unlabeled-file.js";
import {
  type CustomData,
  DEFAULT_UNORDERED_OPERATORS,
  inferPairNotation,
} from "./create-dataset.js";
import { readEntities, readLexicon, readSchema } from "./resource-files.js";

/** One file, several files that are read in order, or inline pairs. */
type PairSource = string | string[] | InlinePair[];

/** `file` is set if the split has several files, where `line` alone would be ambiguous. */
export type LocatedPair = FilePair & { file?: string };

/** A string is a file: `FILE`, `FILE#SHEET`, or for pairs `UTTERANCES,FORMS`. */
export interface CustomDataFiles extends ColumnOptions {
  train: PairSource;
  dev?: PairSource;
  test?: PairSource;
  unlabeled?: string | string[];
  entities?: string | Entity[];
  schema?: string;
  lexicon?: string;
  /** Operators with unordered arguments. Defaults to `and`, `or` and Prolog's comma. */
  unordered?: string[];
}

export interface LoadedCustomData {
  /** Contains only the valid rows. */
  data: CustomData;
  language: Language;
  train: LocatedPair[];
  dev?: LocatedPair[];
  test?: LocatedPair[];
  unlabeledCorpus?: UnlabeledCorpus;
  rowErrors: RowError[];
}

/** Returns a slug for a directory name, or undefined if `file` has no ASCII letter or digit. */
export function slugifyFileName(file: string): string | undefined {
  return parse(file)
    .name.slice(0, 60)
    .match(/[a-z0-9]+/gi)
    ?.join("-");
}

export function isFileList(value: unknown): value is string[] {
  return Array.isArray(value) && typeof value[0] === "string";
}

/** A file that is named twice is read once. */
async function readPairSource(
  source: PairSource,
  split: string,
  options: ColumnOptions,
): Promise<TextPairFile[]> {
  if (typeof source === "string") return [await readTextPairs(source, options)];
  if (!isFileList(source)) return [await readInlinePairs(source, split)];
  const texts = [];
  for (const path of new Set(source)) texts.push(await readTextPairs(path, options));
  return texts;
}

/** Avoids benchmark names, for which reports would show the published results. */
function getDatasetName(train: CustomDataFiles["train"]): string {
  const first = isFileList(train) ? train[0] : train;
  const name = (typeof first === "string" && slugifyFileName(parseFileSpec(first).file)) || "pairs";
  return DATASET_NAMES.includes(name) ? `own-${name}` : name;
}

export async function readCustomData(files: CustomDataFiles): Promise<LoadedCustomData> {
  const { entities, schema, lexicon, unlabeled, onNotice } = files;
  const rowErrors: RowError[] = [];
  const report = (rowError: RowError): void => {
    // The unlabeled file has no row limit, and all its rows may be invalid.
    if (rowErrors.push(rowError) > MAX_ROWS) throwOnRowErrors(rowErrors.slice(0, 1));
  };

  const trainText = await readPairSource(files.train, "train", files);
  const notation = inferPairNotation(
    trainText.flatMap(({ pairs }) => pairs.map(({ text }) => text)),
  );
  const unorderedOperators = files.unordered ?? DEFAULT_UNORDERED_OPERATORS;
  const language = createLanguage({ notation, unorderedOperators });
  const tokenizeSplit = (texts: TextPairFile[]): LocatedPair[] =>
    texts.flatMap((text) => {
      const { file, pairs, rowErrors } = tokenizeFile(text, language);
      rowErrors.forEach(report);
      return texts.length > 1 ? pairs.map((pair) => ({ ...pair, file })) : pairs;
    });
  const train = tokenizeSplit(trainText);
  const readSplit = async (split: "dev" | "test"): Promise<LocatedPair[] | undefined> =>
    files[split] === undefined
      ? undefined
      : tokenizeSplit(await readPairSource(files[split], split, files));
  const [dev, test] = [await readSplit("dev"), await readSplit("test")];

  const tokens = new Set<string>();
  for (const { form } of train) for (const token of form) tokens.add(token);
  const forms = { notation, tokens };
  const options = { onNotice, report };
  const schemaTokens = schema === undefined ? undefined : await readSchema(schema, forms, options);
  for (const token of schemaTokens ?? []) tokens.add(token);
  const unlabeledCorpus =
    unlabeled === undefined ? undefined : await readUnlabeledCorpus(unlabeled, files, report);
  const data: CustomData = {
    name: getDatasetName(files.train),
    unorderedOperators,
    train: train.map(({ text }) => text),
    dev: dev?.map(({ text }) => text),
    test: test?.map(({ text }) => text),
    unlabeled: unlabeledCorpus && [...unlabeledCorpus.counts.keys()],
    entities: typeof entities === "string" ? await readEntities(entities, options) : entities,
    schema: schemaTokens,
    lexicon: lexicon === undefined ? undefined : await readLexicon(lexicon, forms, options),
  };
  return { data, language, train, dev, test, unlabeledCorpus, rowErrors };
}
