/** Finds the header among a table's first rows, skipping any title rows. */
import { isFormColumnHeading, looksLikeForm } from "./cell-heuristics.js";
import {
  getColumnNumber,
  findColumnIndices,
  omitNumericSelectors,
  type ColumnSpec,
} from "./columns.js";
import type { SourceRow } from "./table.js";

const MAX_TITLE_ROWS = 20;

function isHeader(cells: string[], columns: ColumnSpec[]): boolean {
  const expected = columns.every(getColumnNumber) ? omitNumericSelectors(columns) : columns;
  const indices = findColumnIndices(cells, expected);
  return expected.every(({ optional }, i) => optional || indices[i].length > 0);
}

/** Finds a header that names every required column. The search stops at the first likely pair. */
function findFullHeader(rows: SourceRow[], columns: ColumnSpec[]): SourceRow | undefined {
  const isSingleColumn = columns.filter(({ optional }) => !optional).length === 1;
  for (const [index, row] of rows.slice(0, MAX_TITLE_ROWS + 1).entries()) {
    // In a single-column list, a cell such as "message" below the first row is data.
    const mayBeData = isSingleColumn && row.cells.length === 1 && index > 0;
    const followsBlankLine = index > 0 && row.line > rows[index - 1].line + 1 && index <= 3;
    // A column name that recurs in many rows, such as "request" in a log, is a value.
    const isRecurring = (): boolean =>
      rows.filter((other) => !isRepeatedHeader(row, other) && isHeader(other.cells, columns))
        .length > 2;
    if (isHeader(row.cells, columns) && (!mayBeData || followsBlankLine) && !isRecurring())
      return row;
    if (row.cells.slice(1).some(looksLikeForm)) break;
  }
  return undefined;
}

/** Finds a header that names only some columns. Only narrower rows may precede it. */
function findPartialHeader(rows: SourceRow[], columns: ColumnSpec[]): SourceRow | undefined {
  if (!columns.every((column) => column.matchesCells)) return undefined;
  const pairIndex = rows.findIndex(({ cells }) => cells.length > 1 && cells.some(looksLikeForm));
  const leading = rows.slice(0, pairIndex < 0 ? undefined : pairIndex).slice(0, MAX_TITLE_ROWS + 1);
  const countCells = ({ cells }: SourceRow): number => cells.filter(Boolean).length;
  const widest = leading.find((row) =>
    leading.every((other) => countCells(other) <= countCells(row)),
  );
  const row = widest === rows[pairIndex - 1] ? widest : leading.find((row) => countCells(row) > 1);
  if (!row || countCells(row) < columns.length) return undefined;

  const dataRows = getDataRows(row, rows);
  const getColumn = (index: number): string[] =>
    dataRows.flatMap(({ cells }) => cells[index] || []);
  // A label such as "answer" recurs in its column; a heading does not.
  const hasName = findColumnIndices(row.cells, omitNumericSelectors(columns))
    .flat()
    .some((index) => getColumn(index).length > 0 && !getColumn(index).includes(row.cells[index]));
  return hasName || row.cells.some((cell, index) => isFormColumnHeading(cell, getColumn(index)))
    ? row
    : undefined;
}

export function findHeader(rows: SourceRow[], columns: ColumnSpec[]): SourceRow | undefined {
  const validRows = rows.filter((row) => !row.error);
  return findFullHeader(validRows, columns) ?? findPartialHeader(validRows, columns);
}

export function getDataRows(header: SourceRow, rows: SourceRow[]): SourceRow[] {
  if (header.keys) return rows;
  return rows.filter((row) => row.line > header.line && !isRepeatedHeader(header, row));
}

/** Concatenated files repeat their header. */
export function isRepeatedHeader(header: SourceRow, { cells }: SourceRow): boolean {
  return cells.length === header.cells.length && cells.every((cell, i) => cell === header.cells[i]);
}
