/** Reads the requested columns of each row of an input file, in any supported format. */
import { InputError, catchInputError } from "../../common/errors.js";
import { formatInteger } from "../../common/format.js";
import { normalizeColumnName } from "./columns.js";
import { inferColumnLayout, selectCells, type ColumnLayout } from "./column-layout.js";
import { MAX_CELL_CHARACTERS, MAX_ROWS } from "./limits.js";
import type { FileSpec } from "./file-spec.js";
import type { RowError, SourceTable } from "./table.js";
import { readTextTables, type TextTableOptions } from "./format-detection.js";

interface RecordOptions extends TextTableOptions {
  onNotice?(message: string): void;
}

export interface RecordReader {
  /** For messages. Includes `#NAME` if the file has several tables. */
  file: string;
  layout: ColumnLayout;
  scan(
    visit: (cells: string[], line: number) => void,
    report: (rowError: RowError) => void,
  ): Promise<void>;
}

export interface CollectedRecords {
  file: string;
  layout?: ColumnLayout;
  /** `cells` is parallel to the requested columns; required ones are non-empty. */
  rows: { line: number; cells: string[] }[];
  rowErrors: RowError[];
}

const SPREADSHEET_ERROR_PATTERN = /^#(N\/A|NAME\?|REF!|VALUE!|DIV\/0!|NUM!|NULL!|ERROR!)$/;

/** Returns the non-empty tables, or the one named `tableName`. */
export async function readSourceTables(
  { file, tableName }: FileSpec,
  options: TextTableOptions,
): Promise<SourceTable[]> {
  // Imported lazily, since most files are text.
  const tables = /\.xls[xm]$/i.test(file)
    ? await (await import("./xlsx.js")).readXlsxTables(file)
    : await readTextTables(file, options);
  const nonEmpty = tables.filter(({ previewRows }) => previewRows.length > 0);
  if (tableName === undefined) return nonEmpty.length > 0 ? nonEmpty : tables.slice(0, 1);
  const table = tables.find(
    ({ name }) =>
      name !== undefined && normalizeColumnName(name) === normalizeColumnName(tableName),
  );
  if (table) return [table];
  const hint = formatTableNames(tables) ? ` It has ${formatTableNames(tables)}.` : "";
  throw new InputError(`${file} has no sheet or list "${tableName}".${hint}`);
}

function formatTableNames(tables: SourceTable[]): string {
  return tables.flatMap(({ name }) => (name === undefined ? [] : `"${name}"`)).join(", ");
}

/** Selects the only table whose header has the requested columns. */
function selectTable(tables: SourceTable[], file: string, options: RecordOptions): SourceTable {
  if (tables.length === 0) throw new InputError(`${file} has no sheet.`);
  if (tables.length === 1) return tables[0];
  const withHeader = tables.flatMap((table) => {
    const layout = catchInputError(() => inferColumnLayout(table.previewRows, options, file));
    return layout?.header ? { table, isExact: !layout.assumption } : [];
  });
  const unambiguous = withHeader.filter(({ isExact }) => isExact);
  const candidates = (unambiguous.length > 0 ? unambiguous : withHeader).map(({ table }) => table);
  if (candidates.length !== 1) {
    const example = `${file}#${(candidates[0] ?? tables[0]).name}`;
    throw new InputError(
      `${file} holds ${formatTableNames(tables)}. Name one, as in "${example}".`,
    );
  }
  const others = formatTableNames(tables.filter((table) => table !== candidates[0]));
  options.onNotice?.(
    `Of ${file}, only ${formatTableNames(candidates)} is read, and not ${others}.`,
  );
  return candidates[0];
}

export function createRecordReader(
  table: SourceTable,
  file: string,
  options: RecordOptions,
): RecordReader {
  const layout = inferColumnLayout(table.previewRows, options, file);
  const titles = table.previewRows.filter(
    (row) => !layout.header?.keys && row.line < (layout.header?.line ?? 0),
  );
  if (titles.length > 0) {
    options.onNotice?.(`${file} is read from its header on line ${layout.header!.line}.`);
  }
  if (layout.assumption) options.onNotice?.(`In ${file}, ${layout.assumption}.`);
  return {
    file,
    layout,
    scan: (visit, report) =>
      table.scan((row) => {
        const selected = selectCells(row, layout);
        if (typeof selected === "string") report({ file, line: row.line, cause: selected });
        else if (selected) visit(selected.map(stripFormulaEscape), row.line);
      }),
  };
}

/** Removes the leading apostrophe that stops a spreadsheet from evaluating a cell as a formula. */
function stripFormulaEscape(cell: string): string {
  return cell[0] === "'" && /^'[=+@-](?!.*'$)/s.test(cell) ? cell.slice(1) : cell;
}

export async function openRecordReader(
  source: FileSpec,
  options: RecordOptions,
): Promise<RecordReader> {
  const tables = await readSourceTables(source, options);
  const table = selectTable(tables, source.file, options);
  const isOneOfSeveral = tables.length > 1 || source.tableName !== undefined;
  const file = isOneOfSeveral ? `${source.file}#${table.name}` : source.file;
  return createRecordReader(table, file, options);
}

export function getCellError(cell: string, title: string): string | undefined {
  if (cell === "") return `it has no ${title}`;
  if (SPREADSHEET_ERROR_PATTERN.test(cell)) return `the ${title} is a spreadsheet's error, ${cell}`;
  if (cell.length <= MAX_CELL_CHARACTERS) return undefined;
  const [length, limit] = [cell.length, MAX_CELL_CHARACTERS].map(formatInteger);
  return `the ${title} has ${length} characters, and the limit is ${limit}`;
}

export async function collectRecords(
  { file, layout, scan }: Omit<RecordReader, "layout"> & Pick<CollectedRecords, "layout">,
  { columns }: RecordOptions,
): Promise<CollectedRecords> {
  const collected: CollectedRecords = { file, layout, rows: [], rowErrors: [] };
  const { rows, rowErrors } = collected;
  const validateRowCount = (): void => {
    if (rows.length + rowErrors.length < MAX_ROWS) return;
    throw new InputError(`${file} has more rows than the limit of ${formatInteger(MAX_ROWS)}.`);
  };
  const report = (rowError: RowError): void => {
    validateRowCount();
    rowErrors.push(rowError);
  };
  await scan((cells, line) => {
    const cause = columns
      .map(({ title, optional }, i) => (cells[i] || !optional) && getCellError(cells[i], title))
      .find(Boolean);
    if (cause) return report({ file, line, cause });
    validateRowCount();
    rows.push({ line, cells });
  }, report);
  return collected;
}
