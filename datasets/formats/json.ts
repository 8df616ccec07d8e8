/** Reads JSON and JSON Lines as rows. A record is an object, an array of cells or a string. */
import type { ColumnSpec } from "./columns.js";
import { extractListRecords, extractObjectRecords } from "./json-dataframes.js";
import {
  splitJsonMembers,
  jsonToCellText,
  walkMembers,
  type JsonFragment,
} from "./json-members.js";
import {
  readPreviewRows,
  visitCells,
  type RowScanner,
  type SourceTable,
  type RowVisitor,
} from "./table.js";
import { scanLines, type TextChunks } from "./text-file.js";

interface JsonOptions {
  file: string;
  columns: ColumnSpec[];
  /** Whether to keep non-string values, which triples the parse time. */
  keepsValues: boolean;
}

function visitRecord(visit: RowVisitor, json: string, line: number, keepsValues: boolean): void {
  let record: unknown;
  try {
    record = JSON.parse(json);
  } catch {
    return visit({ line, cells: [], error: "it is not valid JSON" });
  }
  if (typeof record !== "object" || record === null)
    return visitCells(visit, line, [jsonToCellText(json)]);
  const isArray = Array.isArray(record);
  let keys = Object.keys(record);
  const values = Object.values(record);
  let cells = values.map((value) => (typeof value === "string" ? value : ""));
  if (keepsValues && values.some((value) => typeof value !== "string")) {
    const members = splitJsonMembers(json).map(jsonToCellText);
    keys = members.filter((_, index) => index % 2 === 0);
    cells = isArray ? members : members.filter((_, index) => index % 2 === 1);
  }
  if (isArray) return visitCells(visit, line, cells);
  cells = cells.map((cell) => cell.trim());
  if (values.some((value) => value !== null && value !== "")) visit({ line, cells, keys });
}

export function scanJsonLines(
  chunks: TextChunks,
  options: JsonOptions,
  visit: RowVisitor,
): Promise<void> {
  return scanLines(chunks, options.file, (text, line) => {
    const json = text.trim();
    if (json) visitRecord(visit, json, line, options.keepsValues);
  });
}

/** Whether the first line is a complete JSON value and more lines follow. */
export function startsLikeJsonLines(text: string): boolean {
  const [first, second] = text.trimStart().split(/\n\s*/, 2);
  try {
    JSON.parse(first);
    return Boolean(second);
  } catch {
    return false;
  }
}

/** Returns the root array, each array of the root object, or else that object's records. */
export async function readJsonTables(text: string, options: JsonOptions): Promise<SourceTable[]> {
  const { file, keepsValues } = options;
  const root: JsonFragment = { json: text, line: 1 };
  const lists: JsonFragment[] = [];
  if (/^\s*\[/.test(text)) lists.push(root);
  else walkMembers(root, file, (member) => void (member.json[0] === "[" && lists.push(member)));
  const records =
    lists.length === 0 ? extractObjectRecords(root, options) : extractListRecords(lists, options);
  if (records) {
    const scan: RowScanner = async (visit) =>
      records.forEach(({ json, line }) => visitRecord(visit, json, line, keepsValues));
    return [{ previewRows: await readPreviewRows(scan), scan }];
  }
  const tables: SourceTable[] = [];
  for (const list of lists) {
    const scan: RowScanner = async (visit) =>
      walkMembers(list, file, ({ json, line }) => visitRecord(visit, json, line, keepsValues));
    tables.push({ name: list.key, previewRows: await readPreviewRows(scan), scan });
  }
  return tables;
}
