export type ColumnAlignment = "left" | "right";

/** Pads the cells of each column to equal width. An undefined row becomes a horizontal rule. */
function alignColumns(
  rows: (string[] | undefined)[],
  alignments: ColumnAlignment[] = [],
  minWidth = 0,
): string[][] {
  const widths = rows[0]!.map((_, column) =>
    Math.max(minWidth, ...rows.map((row) => row?.[column].length ?? 0)),
  );
  const pad = (cell: string, column: number): string =>
    alignments[column] === "right" ? cell.padStart(widths[column]) : cell.padEnd(widths[column]);
  return rows.map((row) => row?.map(pad) ?? widths.map((width) => "-".repeat(width)));
}

/** A borderless table. An undefined row becomes a horizontal rule. */
export function formatTable(
  rows: (string[] | undefined)[],
  alignments: ColumnAlignment[] = [],
): string {
  return alignColumns(rows, alignments)
    .map((row) => row.join("  ").trimEnd())
    .join("\n");
}

export function formatMarkdownTable(columns: string[], rows: string[][]): string {
  // Some Markdown renderers require 3 dashes per column in the delimiter row.
  return alignColumns([columns, undefined, ...rows], [], 3)
    .map((row) => `| ${row.join(" | ")} |`)
    .join("\n");
}
