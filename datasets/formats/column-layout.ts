/** Locates the requested columns of a table: by selector, by alias, by content or by position. */
import { findMostFrequent } from "../../common/collections.js";
import { hasLetter } from "./cell-heuristics.js";
import {
  formatCellList,
  getColumnNumber,
  findColumnIndices,
  formatColumnHint,
  formatUnknownHeaderError,
  omitNumericSelectors,
  type ColumnSpec,
} from "./columns.js";
import { findHeader, isRepeatedHeader, getDataRows } from "./header-detection.js";
import { createLineError, type SourceRow } from "./table.js";

export interface TableSchema {
  columns: ColumnSpec[];
  /** For a table without a header: whether a column with these cells may be a requested one. */
  isCandidateColumn?(cells: string[]): boolean;
}

export interface ColumnLayout {
  /** Rows up to the header are skipped. JSON objects have a synthetic header with `line` 0. */
  header?: SourceRow;
  /** Parallel to `TableSchema.columns`; -1 for an absent optional column. */
  columnIndices: number[];
  width: number;
  /** A clause for the user that states what was inferred without a matching name. */
  assumption?: string;
}

function getCell({ cells, keys }: SourceRow, index: number, header?: SourceRow): string {
  return cells[keys ? keys.lastIndexOf(header!.cells[index]) : index] ?? "";
}

/** Candidate indices for `column`, excluding `taken`, numeric and sparse columns. */
function findColumnsByContent(
  column: ColumnSpec,
  taken: number[],
  header: SourceRow,
  rows: SourceRow[],
): number[] {
  const dataRows = getDataRows(header, rows);
  const getColumn = (index: number): string[] => dataRows.map((row) => getCell(row, index, header));
  const textColumns = [...header.cells.keys()].filter(
    (index) =>
      !taken.includes(index) && 2 * getColumn(index).filter(hasLetter).length > dataRows.length,
  );
  const matching = textColumns.filter((index) => column.matchesCells?.(getColumn(index)));
  // Forms need not have brackets.
  return matching.length > 0 ? matching : textColumns;
}

function inferLayoutFromHeader(
  header: SourceRow,
  rows: SourceRow[],
  columns: ColumnSpec[],
  file: string,
): ColumnLayout {
  const line = header.keys ? rows[0].line : header.line;
  const matches = findColumnIndices(header.cells, columns);
  const taken = matches.flat();
  if (taken.length === 0 && !header.keys && !columns.some(({ userSelector }) => userSelector)) {
    throw createLineError(file, line, formatUnknownHeaderError(header.cells, columns));
  }
  const assumptions =
    header.keys || findColumnIndices(header.cells, omitNumericSelectors(columns)).flat().length > 0
      ? []
      : [`${formatCellList(header.cells)} is taken as a header`];
  const columnIndices = matches.map((found, i) => {
    const { title, optional, flag, userSelector } = columns[i];
    const hint = flag ? `Name one with ${flag}` : `Call one "${title}"`;
    if (found.length > 1) {
      const names = formatCellList(found.map((index) => header.cells[index]));
      const cause = `only one of the columns ${names} can be the ${title}. ${hint}`;
      throw createLineError(file, line, cause);
    }
    if (found.length === 1 || optional) return found[0] ?? -1;
    if (!userSelector && taken.length > 0 && columns[i].matchesCells) {
      const [only, ...others] = findColumnsByContent(columns[i], taken, header, rows);
      if (only !== undefined && others.length === 0) {
        const name = formatCellList([header.cells[only]]);
        assumptions.push(
          `column ${name} is taken as the ${title}, as no other can be (${flag} overrides this)`,
        );
        return only;
      }
    }
    const expected = userSelector
      ? `is called ${JSON.stringify(userSelector)}`
      : `is named like the ${title}`;
    const cause = `none of ${formatCellList(header.cells)} ${expected}. ${hint}`;
    throw createLineError(file, line, cause);
  });
  const assumption = assumptions.join(", and ") || undefined;
  return { header, columnIndices, width: header.cells.length, assumption };
}

function inferLayoutByPosition(
  rows: SourceRow[],
  { columns, isCandidateColumn }: TableSchema,
  file: string,
): ColumnLayout {
  const requiredCount = columns.filter(({ optional }) => !optional).length;
  const widths = rows.map(({ cells }) => cells.length);
  const modalWidth = Math.max(requiredCount, findMostFrequent(widths) ?? 0);
  const maxWidth = Math.max(modalWidth, ...widths);
  const selected = columns.map((column) => getColumnNumber(column) - 1);
  let free = [...Array(modalWidth).keys()].filter((index) => !selected.includes(index));
  const unselectedCount = selected.filter((index) => index < 0).length;
  const getColumn = (index: number): string[] => rows.flatMap(({ cells }) => cells[index] || []);
  // Row numbers, dates and empty columns have no letters.
  const hasWords = (index: number): boolean => getColumn(index).some(hasLetter);
  const isCandidate = (index: number): boolean => isCandidateColumn?.(getColumn(index)) ?? true;
  for (const isKept of [hasWords, isCandidate]) {
    if (free.length > unselectedCount && free.some(isKept)) free = free.filter(isKept);
  }
  if (unselectedCount > 0 && modalWidth > columns.length && free.length !== unselectedCount) {
    const { line } = rows.find(({ cells }) => cells.length === modalWidth)!;
    const cause = `it has ${modalWidth} cells, and no header says which to read. ${formatColumnHint(columns)}`;
    throw createLineError(file, line, cause);
  }
  let next = modalWidth;
  const columnIndices = selected.map((index) => (index >= 0 ? index : (free.shift() ?? next++)));
  return { columnIndices, width: unselectedCount === 0 ? maxWidth : next };
}

/** Throws `InputError` if `previewRows` leave the columns ambiguous. */
export function inferColumnLayout(
  previewRows: SourceRow[],
  schema: TableSchema,
  file: string,
): ColumnLayout {
  const { columns } = schema;
  const rows = previewRows.filter((row) => !row.error);
  if (rows.some((row) => row.keys)) {
    const cells = [...new Set(rows.flatMap((row) => row.keys ?? []))];
    return inferLayoutFromHeader({ line: 0, cells, keys: cells }, rows, columns, file);
  }
  const selectsByName = columns.some((column) => column.userSelector && !getColumnNumber(column));
  const width = findMostFrequent(rows.map(({ cells }) => cells.length));
  const header =
    findHeader(rows, columns) ??
    (selectsByName ? rows.find(({ cells }) => cells.length === width) : undefined);
  return header
    ? inferLayoutFromHeader(header, rows, columns, file)
    : inferLayoutByPosition(rows, schema, file);
}

/** Returns the requested cells, an error clause, or undefined for a title or header row. */
export function selectCells(
  row: SourceRow,
  { header, columnIndices, width }: ColumnLayout,
): string[] | string | undefined {
  const { line, cells, keys, error } = row;
  if (header && !header.keys && (line < header.line || isRepeatedHeader(header, row)))
    return undefined;
  if (error) return error;
  if (Boolean(keys) !== Boolean(header?.keys)) return "it is not an object, as the others are";
  if (keys || cells.length <= width)
    return columnIndices.map((index) => getCell(row, index, header));
  return `it has ${cells.length} cells, not ${width}. Quote a cell that holds the separator, or give every column a header`;
}
