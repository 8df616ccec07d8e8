/** Converts the JSON orientations of data frames (columns, index, split) to records. */
import { InputError } from "../../common/errors.js";
import { findColumnIndices, omitNumericSelectors, type ColumnSpec } from "./columns.js";
import {
  splitJsonMembers,
  jsonToCellText,
  walkMembers,
  type JsonFragment,
} from "./json-members.js";

interface DataFrameOptions {
  file: string;
  /** The first is a text column, so an object or array under its name is a column of cells. */
  columns: ColumnSpec[];
}

const hasNumericKey = ({ key = "" }: JsonFragment): boolean => /^\d+$/.test(key);
const isObject = ({ json }: JsonFragment): boolean => json[0] === "{";

function listMembers(value: JsonFragment, file: string): JsonFragment[] {
  const values: JsonFragment[] = [];
  walkMembers(value, file, (member) => void values.push(member));
  return values;
}

/** For each of `columns`, the first of `values` whose key matches it. */
function findMembersByColumn(
  values: JsonFragment[],
  columns: ColumnSpec[],
): (JsonFragment | undefined)[] {
  const keys = values.map(({ key = "" }) => key);
  return findColumnIndices(keys, omitNumericSelectors(columns)).map(([index]) => values[index]);
}

/** For an object without arrays: a single record, or records or columns keyed by row label. */
export function extractObjectRecords(
  root: JsonFragment,
  { file, columns }: DataFrameOptions,
): JsonFragment[] {
  const members = listMembers(root, file);
  if (members.length === 0) return [root];
  const areNumbered = members.every(hasNumericKey);
  if (!members.every(isObject)) return areNumbered ? members : [root];
  const cells = listMembers(members[0], file);
  // If both axes have numeric keys, the longer one is the rows.
  const areColumns = cells.every(hasNumericKey)
    ? !areNumbered || cells.length >= members.length
    : findMembersByColumn(members, columns)[0];
  return areColumns ? transposeColumns(members, file, ({ key }) => key) : members;
}

/** For an object's arrays, if they form one table: `columns` and `data`, or one per column. */
export function extractListRecords(
  lists: JsonFragment[],
  options: DataFrameOptions,
): JsonFragment[] | undefined {
  return readSplitOrientation(lists, options.file) ?? readColumnOrientation(lists, options);
}

function readSplitOrientation(lists: JsonFragment[], file: string): JsonFragment[] | undefined {
  const [columns, data] = ["columns", "data"].map((name) => lists.find(({ key }) => key === name));
  if (!columns || !data) return undefined;
  const names = splitJsonMembers(columns.json).map(jsonToCellText);
  const rows = listMembers(data, file);
  if (rows.some(({ json }) => json[0] !== "[")) return undefined;
  return rows.map(({ json, line }) => ({
    json: serializeObject(splitJsonMembers(json).map((cell, index) => [names[index] ?? "", cell])),
    line,
  }));
}

function readColumnOrientation(
  lists: JsonFragment[],
  { file, columns }: DataFrameOptions,
): JsonFragment[] | undefined {
  const required = findMembersByColumn(lists, columns).filter((_, i) => !columns[i].optional);
  if (required.length < 2 || !required.every((list) => list !== undefined)) return undefined;
  if (!/^\[\s*"/.test(required[0].json)) return undefined;
  const lengths = new Map(lists.map((list) => [list, listMembers(list, file).length]));
  const hasFullLength = (list: JsonFragment): boolean =>
    lengths.get(list) === lengths.get(required[0]);
  if (required.every(hasFullLength))
    return transposeColumns(lists.filter(hasFullLength), file, (_, index) => index);
  const sizes = required.map((list) => `${lengths.get(list)} in ${JSON.stringify(list.key)}`);
  throw new InputError(`${file} has lists of different lengths: ${sizes.join(" and ")}.`);
}

/** Groups the cells of `columns` into one record per `getRowKey` value. */
function transposeColumns(
  columns: JsonFragment[],
  file: string,
  getRowKey: (cell: JsonFragment, index: number) => unknown,
): JsonFragment[] {
  const cells = columns.flatMap((column) =>
    listMembers(column, file).map((cell, index) => ({
      ...cell,
      key: column.key,
      row: getRowKey(cell, index),
    })),
  );
  return [...Map.groupBy(cells, ({ row }) => row).values()].map((row) => ({
    json: serializeObject(row.map(({ key = "", json }) => [key, json])),
    line: row[0].line,
  }));
}

function serializeObject(members: [key: string, json: string][]): string {
  return `{${members.map(([key, json]) => `${JSON.stringify(key)}:${json}`).join()}}`;
}
