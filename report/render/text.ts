/** Renders tables as text, Markdown or CSV. */
import type { CellParts } from "../report-content.js";
import type { Tables } from "../tables/read-tables.js";
import type { CsvRecord } from "../tables/csv-records.js";
import type { TableCell, ResultTable } from "../tables/table-types.js";
import { formatDuration, formatGain } from "../../common/format.js";
import { formatMarkdownTable, formatTable } from "../../common/text-table.js";
import { formatCsvRow, escapeMarkdown } from "../../common/escape.js";

export const TABLE_LEGEND =
  "Accuracy is the mean ± the standard deviation over seeds. A gain is over the seeds that both " +
  "sides have, with [its 95% interval] from a paired bootstrap of test pairs and seeds. Rows " +
  "marked as published are the paper's.";

export function formatTables({ notices, sections, time }: Tables, { markdown = false }): string {
  const escapeText = markdown ? escapeMarkdown : String;
  const formatResultTable = ({ title, columns, rows }: ResultTable): string => {
    const format = (cell: TableCell): CellParts =>
      typeof cell === "string" ? { main: escapeText(cell) } : formatCellParts(cell);
    const lines = formatPlainRows(rows.map((row) => row.map(format)));
    return markdown
      ? `### ${escapeText(title)}\n\n${formatMarkdownTable(columns.map(escapeText), lines)}`
      : `${title}\n\n${formatTable([columns, undefined, ...lines])}`;
  };
  const parts = sections.flatMap(({ title, description, tables }) => [
    `${markdown ? "## " : ""}${escapeText(title)}`,
    escapeText(description),
    ...tables.map(formatResultTable),
  ]);
  return [TABLE_LEGEND, ...notices.map(escapeText), ...parts, formatResultTable(time)].join("\n\n");
}

/** All `rows` must have the same keys, in the same order. */
export function formatCsv(rows: CsvRecord[]): string {
  const lines = rows.map((row) => formatCsvRow(Object.values(row)));
  return [Object.keys(rows[0]).join(), ...lines].join("\n");
}

export function formatCellParts(cell: TableCell): CellParts {
  if (cell === undefined) return { main: "-" };
  if (typeof cell === "string") return { main: cell };
  if ("seconds" in cell) return { main: formatDuration(cell.seconds) };
  const format = "gain" in cell ? formatGain : (value: number) => value.toFixed(1);
  const notes = {
    interval: cell.interval && `[${cell.interval.map(format).join(", ")}]`,
    paper: cell.paper === undefined ? undefined : format(cell.paper),
  };
  if ("gain" in cell) {
    const [low, high] = cell.interval ?? [0, 0];
    return {
      main: format(cell.gain),
      ...notes,
      significance: low > 0 ? "gain" : high < 0 ? "loss" : undefined,
    };
  }
  const standardDeviation = cell.spread === undefined ? undefined : `± ${format(cell.spread)}`;
  return { main: format(cell.value) + (cell.chosen ? "*" : ""), standardDeviation, ...notes };
}

/** Joins each cell's parts. The paper's values go into a separate row, below the measured ones. */
export function formatPlainRows(rows: CellParts[][]): string[][] {
  return rows.flatMap(([head, ...cells]) => {
    const measured = cells.map(({ main, standardDeviation, interval }) =>
      [main, standardDeviation, interval].filter(Boolean).join(" "),
    );
    const published = [`${head.main}, as published`, ...cells.map(({ paper = "-" }) => paper)];
    return [[head.main, ...measured], ...(cells.some(({ paper }) => paper) ? [published] : [])];
  });
}
