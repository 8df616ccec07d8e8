/** The common representation of all formats: a stream of rows of text cells. */
import { InputError } from "../../common/errors.js";

export interface SourceRow {
  /** The 1-based line on which it starts. */
  line: number;
  /** Trimmed. At least one is non-empty, unless `error` is set. */
  cells: string[];
  /** For a JSON object: the key of each cell. */
  keys?: string[];
  /** Why the row is invalid. */
  error?: string;
}

export type RowVisitor = (row: SourceRow) => void;
export type RowScanner = (visit: RowVisitor) => Promise<void>;

/** A text file, a worksheet, or an array in a JSON file. */
export interface SourceTable {
  /** The worksheet name or JSON key. */
  name?: string;
  /** The first rows, from which the column layout is inferred. */
  previewRows: SourceRow[];
  /** Visits all rows, including `previewRows`. May be called only once. */
  scan: RowScanner;
}

export interface RowError {
  file: string;
  line: number;
  /** A lowercase clause without a final period. */
  cause: string;
}

export const PREVIEW_ROW_COUNT = 200;
const STOP_SCAN = new Error("the preview is complete");

export function formatRowError({ file, line, cause }: RowError): string {
  return `${file}, line ${line}: ${cause}.`;
}

export function createLineError(file: string, line: number, cause: string): InputError {
  return new InputError(formatRowError({ file, line, cause }));
}

/** Trims the cells, drops trailing empty ones, and visits the row unless it is blank. */
export function visitCells(visit: RowVisitor, line: number, untrimmed: string[]): void {
  const cells = untrimmed.map((cell) => cell.trim());
  while (cells.at(-1) === "") cells.pop();
  if (cells.length > 0) visit({ line, cells });
}

export async function readPreviewRows(scan: RowScanner): Promise<SourceRow[]> {
  const rows: SourceRow[] = [];
  await scan((row) => {
    if (rows.push(row) === PREVIEW_ROW_COUNT) throw STOP_SCAN;
  }).catch((error: unknown) => {
    if (error !== STOP_SCAN) throw error;
  });
  return rows;
}

/** Throws the first of `rowErrors`, if any. */
export function throwOnRowErrors(rowErrors: readonly RowError[]): void {
  if (rowErrors.length === 0) return;
  const summary = ` In all ${rowErrors.length} rows are broken, and \`setnet data check\` lists them.`;
  throw new InputError(formatRowError(rowErrors[0]) + (rowErrors.length > 1 ? summary : ""));
}
