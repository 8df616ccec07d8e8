/** Reads files of utterance-form pairs. Every row yields a pair or a `RowError`. */
import { sortBy } from "../../common/collections.js";
import { InputError } from "../../common/errors.js";
import { type FormInput, stringifyForm } from "../../parser/notation/form-input.js";
import type { Language } from "../../parser/notation/language.js";
import type { Pair } from "../../parser/tokens.js";
import { getUtteranceLengthError } from "../../parser/values/words.js";
import { areMostlyForms } from "./cell-heuristics.js";
import { type ColumnOptions, type ColumnSpec, UTTERANCE_COLUMN_ALIASES } from "./columns.js";
import { parseFileSpec } from "./file-spec.js";
import { validateFirstRow, validatePositionalColumns } from "./headerless-checks.js";
import { isMsparsFile, readMsparsRecords } from "./mspars-records.js";
import { type CollectedRecords, collectRecords, openRecordReader } from "./record-reader.js";
import { createLineError, type RowError, throwOnRowErrors } from "./table.js";
import { readTextFile } from "./text-file.js";

export type TextPair = { utterance: string; form: string };
export type InlinePair = { utterance: string; form: FormInput };
export type FilePair = Pair & { line: number; text: TextPair };
type PairFile<Item> = { file: string; pairs: Item[]; rowErrors: RowError[] };
export type TextPairFile = PairFile<Pick<FilePair, "line" | "text" | "type">>;
type PairTokenizer = Pick<Language, "tokenizeUtterance" | "parseForm">;

const FORM_COLUMN_ALIASES = [
  "form logicalform lf mr meaning meaningrepresentation parse semanticparse semantics program " +
    "sql sqlquery funql prolog lambda targetformula formula",
  "output target tgt gold expected expectedoutput completion annotation code json",
  "query querie label",
  "answer response",
].map((rank) => rank.split(" "));

function createPairColumns({ utteranceColumn, formColumn }: ColumnOptions): ColumnSpec[] {
  return [
    {
      title: "utterance",
      rankedAliases: UTTERANCE_COLUMN_ALIASES,
      flag: "--utterance-column",
      userSelector: utteranceColumn,
      matchesCells: (cells) => !areMostlyForms(cells),
    },
    {
      title: "form",
      rankedAliases: FORM_COLUMN_ALIASES,
      flag: "--form-column",
      userSelector: formColumn,
      matchesCells: areMostlyForms,
    },
  ];
}

async function readParallelFiles(
  file: string,
  formFile: string,
  columns: ColumnSpec[],
): Promise<CollectedRecords> {
  const [utterances, forms] = await Promise.all(
    [file, formFile].map(async (path) => (await readTextFile(path)).trimEnd().split("\n")),
  );
  if (utterances.length !== forms.length) {
    throw new InputError(
      `${file} ends at line ${utterances.length} and ${formFile} at line ${forms.length}, so they cannot be paired line by line.`,
    );
  }
  const rows = utterances.map((utterance, index) => [utterance, forms[index]]);
  return collectRows(`${file},${formFile}`, rows, columns);
}

function collectRows(
  file: string,
  rows: string[][],
  columns: ColumnSpec[],
): Promise<CollectedRecords> {
  const scan = async (visit: (cells: string[], line: number) => void): Promise<void> =>
    rows.forEach((row, index) => {
      const cells = row.map((cell) => cell.trim());
      if (cells.some(Boolean)) visit(cells, index + 1);
    });
  return collectRecords({ file, scan }, { columns });
}

function toTextPairFile({ file, rows, rowErrors }: CollectedRecords): TextPairFile {
  if (rows.length + rowErrors.length === 0) throw new InputError(`${file} holds no pairs.`);
  const pairs = rows.map(({ line, cells: [utterance, form] }) => ({
    line,
    text: { utterance, form },
  }));
  return { file, pairs, rowErrors };
}

/** Validates in-memory pairs like a file's. A pair's `line` is its 1-based index. */
export async function readInlinePairs(
  pairs: readonly InlinePair[],
  name: string,
): Promise<TextPairFile> {
  const list = `The list "${name}"`;
  const rows = pairs.map(({ utterance, form }, index) => {
    try {
      return [utterance, stringifyForm(form)];
    } catch (error) {
      throw createLineError(list, index + 1, (error as InputError).message);
    }
  });
  return toTextPairFile(await collectRows(list, rows, createPairColumns({})));
}

async function readMsparsPairs(file: string): Promise<TextPairFile> {
  const pairs = (await readMsparsRecords(file)).map(({ line, question, form, type }) => {
    if (form) return { line, text: { utterance: question, form }, ...(type && { type }) };
    const hint = "`setnet parse MODEL --records FILE` parses records that have none";
    throw createLineError(file, line, `the record has no logical form. ${hint}`);
  });
  return { file, pairs, rowErrors: [] };
}

/** Throws `InputError` if the file as a whole cannot be read. */
export async function readTextPairs(
  path: string,
  options: ColumnOptions = {},
): Promise<TextPairFile> {
  if (await isMsparsFile(path)) return readMsparsPairs(path);
  const source = parseFileSpec(path);
  const tableOptions = { columns: createPairColumns(options), onNotice: options.onNotice };
  const collected = source.formsFile
    ? await readParallelFiles(source.file, source.formsFile, tableOptions.columns)
    : await collectRecords(await openRecordReader(source, tableOptions), tableOptions);
  if (!collected.layout?.header && collected.rows.length > 0) {
    validatePositionalColumns(collected, tableOptions.columns);
    if (!source.formsFile) validateFirstRow(collected, options);
  }
  return toTextPairFile(collected);
}

/** Throws an `InputError` whose message is a clause about the row. */
export function tokenizePair(text: TextPair, language: PairTokenizer): Pair {
  const lengthError = getUtteranceLengthError(text.utterance);
  if (lengthError) throw new InputError(lengthError);
  const utterance = language.tokenizeUtterance(text.utterance);
  if (utterance.length === 0) throw new InputError("the utterance has no words");
  try {
    return { utterance, form: language.parseForm(text.form) };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw new InputError(`the form cannot be read, because ${error.message}`);
  }
}

export function tokenizeFile(
  { file, ...textFile }: TextPairFile,
  language: PairTokenizer,
): PairFile<FilePair> {
  const rowErrors = [...textFile.rowErrors];
  const pairs = textFile.pairs.flatMap((pair) => {
    try {
      return { ...tokenizePair(pair.text, language), ...pair };
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      rowErrors.push({ file, line: pair.line, cause: error.message });
      return [];
    }
  });
  return { file, pairs, rowErrors: sortBy(rowErrors, ({ line }) => line) };
}

/** Throws `InputError` if any row is invalid. */
export async function readPairs(
  source: string,
  language: PairTokenizer,
  options?: ColumnOptions,
): Promise<FilePair[]> {
  const { pairs, rowErrors } = tokenizeFile(await readTextPairs(source, options), language);
  throwOnRowErrors(rowErrors);
  return pairs;
}
