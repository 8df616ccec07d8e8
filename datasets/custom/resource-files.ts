/** Reads the optional resource files of custom data: entities, schema and lexicon. */
import { sortUnique } from "../../common/collections.js";
import { InputError, catchInputError } from "../../common/errors.js";
import { lexForm } from "../../parser/notation/lexer.js";
import type { Notation } from "../../parser/notation/notation.js";
import type { Entity } from "../../parser/values/gazetteer.js";
import { normalizeText } from "../../common/unicode.js";
import { normalizeColumnName, type ColumnSpec, type ColumnOptions } from "../formats/columns.js";
import {
  collectRecords,
  openRecordReader,
  createRecordReader,
  readSourceTables,
  type CollectedRecords,
} from "../formats/record-reader.js";
import { parseFileSpec } from "../formats/file-spec.js";
import type { RowError } from "../formats/table.js";
import { normalizeUtterance } from "../../parser/values/words.js";

interface ResourceOptions extends Pick<ColumnOptions, "onNotice"> {
  report(rowError: RowError): void;
}

/** The training forms' notation and tokens. */
interface FormVocabulary {
  notation: Notation;
  tokens: ReadonlySet<string>;
}

const defineColumn = (title: string, aliases: string, optional = false): ColumnSpec => ({
  title,
  rankedAliases: [[title], aliases.split(" ")],
  optional,
});

const ENTITY_COLUMNS = [
  defineColumn("name", "entity entitie entityname phrase text mention alias"),
  defineColumn("type", "kind category class entitytype slot", true),
  defineColumn("value", "canonical constant form", true),
];
const SCHEMA_COLUMNS = [defineColumn("token", "name predicate symbol schema")];
const LEXICON_COLUMNS = [
  defineColumn("phrase", "word text synonym utterance"),
  defineColumn("token", "predicate symbol form value name"),
];

function getValidRows(
  { file, rows, rowErrors }: CollectedRecords,
  { report }: ResourceOptions,
): CollectedRecords["rows"] {
  if (rows.length + rowErrors.length === 0) throw new InputError(`${file} holds no rows.`);
  rowErrors.forEach((rowError) => report(rowError));
  return rows;
}

async function readResourceFile(
  path: string,
  columns: ColumnSpec[],
  options: ResourceOptions,
): Promise<CollectedRecords> {
  const tableOptions = { columns, onNotice: options.onNotice };
  return collectRecords(await openRecordReader(parseFileSpec(path), tableOptions), tableOptions);
}

/** In a JSON object of several arrays, each key is the entity type of its array. */
async function readEntityLists(
  path: string,
  options: ResourceOptions,
): Promise<[CollectedRecords, string?][]> {
  const source = parseFileSpec(path);
  const tableOptions = { columns: ENTITY_COLUMNS };
  const tables = /\.json$/i.test(source.file) ? await readSourceTables(source, tableOptions) : [];
  if (tables.length < 2) return [[await readResourceFile(path, ENTITY_COLUMNS, options)]];
  return Promise.all(
    tables.map(async (table) => [
      await collectRecords(createRecordReader(table, path, tableOptions), tableOptions),
      table.name,
    ]),
  );
}

export async function readEntities(path: string, options: ResourceOptions): Promise<Entity[]> {
  // Types are compared case-insensitively and keep their first spelling.
  const types = new Map<string, string>();
  const getType = (text: string): string => {
    const key = normalizeColumnName(text);
    return types.get(key) ?? types.set(key, text).get(key)!;
  };
  return (await readEntityLists(path, options)).flatMap(([records, listName]) =>
    getValidRows(records, options).flatMap(({ line, cells }) => {
      const [name, type, value] = cells.map((cell) => normalizeText(cell).replace(/\s+/g, " "));
      if (normalizeUtterance(name))
        return { name, type: type ? getType(type) : listName, value: value || undefined };
      options.report({ file: records.file, line, cause: "the name has no words" });
      return [];
    }),
  );
}

/** Like `Language.parseForm`, but a slot's bracket and a known string's quotes are optional. */
function parseSchemaTokens(cell: string, { notation, tokens }: FormVocabulary): string[] {
  const text = normalizeText(cell);
  const { family, quotes } = notation;
  const variants = [text, `[${text}`, `"${text}":`, ...quotes.map((quote) => quote + text + quote)];
  const known = variants.find((variant) => tokens.has(variant));
  if (known) return [known];
  if (family === "slots") return /^\[?[^\s[\]]+$/.test(text) ? [text.replace(/^\[?/, "[")] : [];
  if (family === "json") {
    const [, inner, colon] = /^"?(.*?)"?(:?)$/s.exec(text)!;
    return [JSON.stringify(inner) + colon];
  }
  const lexemes = catchInputError(() => lexForm(text, notation)) ?? [];
  return lexemes.map((lexeme) => lexeme.text).filter((token) => !/^[()[\]{},;]$/.test(token));
}

export async function readSchema(
  path: string,
  forms: FormVocabulary,
  options: ResourceOptions,
): Promise<string[]> {
  const records = await readResourceFile(path, SCHEMA_COLUMNS, options);
  const tokens = getValidRows(records, options).flatMap(({ line, cells: [text] }) => {
    const parsed = parseSchemaTokens(text, forms);
    if (parsed.length === 0)
      options.report({ file: records.file, line, cause: formatInvalidTokenError(text) });
    return parsed;
  });
  return sortUnique(tokens);
}

export async function readLexicon(
  path: string,
  forms: FormVocabulary,
  options: ResourceOptions,
): Promise<[phrase: string, token: string][]> {
  const records = await readResourceFile(path, LEXICON_COLUMNS, options);
  return getValidRows(records, options).flatMap(
    ({ line, cells: [phrase, text] }): [string, string][] => {
      const parsed = parseSchemaTokens(text, forms);
      if (parsed.length === 1 && normalizeUtterance(phrase))
        return [[normalizeText(phrase), parsed[0]]];
      const cause = parsed.length === 1 ? "the phrase has no words" : formatInvalidTokenError(text);
      options.report({ file: records.file, line, cause });
      return [];
    },
  );
}

function formatInvalidTokenError(text: string): string {
  return `${JSON.stringify(text.slice(0, 60))} is not one token of a form`;
}
