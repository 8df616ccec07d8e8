/** Renders the report's tables as a complete LaTeX document. */
import type { ReportBlock, ReportContent } from "../report-content.js";
import { formatPlainRows, TABLE_LEGEND } from "./text.js";
import { escapeLatex } from "../../common/escape.js";

const PREAMBLE = String.raw`\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[margin=2cm]{geometry}
\usepackage{array,booktabs,graphicx,longtable}
\begin{document}
\raggedright`;

export function formatLatex({ notices, sections }: ReportContent): string {
  const parts = sections.flatMap(({ title, description = "", blocks }) => [
    String.raw`\section*{${escapeLatex(title)}}`,
    escapeLatex(description),
    ...blocks.map(formatLatexTable),
    String.raw`\clearpage`,
  ]);
  const paragraphs = [
    PREAMBLE,
    ...[TABLE_LEGEND, ...notices].map(escapeLatex),
    ...parts,
    String.raw`\end{document}`,
  ];
  return paragraphs
    .filter(Boolean)
    .join("\n\n")
    .replaceAll("±", String.raw`$\pm$`);
}

function formatLatexTable({ title, source, columns, rows }: ReportBlock): string {
  const caption = String.raw`\caption{${escapeLatex(source ? `${title} (${source})` : title)}}`;
  const prose = String.raw`>{\raggedright\arraybackslash}p{${(0.9 / columns.length).toFixed(2)}\linewidth}`;
  const layout = columns
    .map(({ contentType }) => ({ numeric: "r", names: "l", prose })[contentType])
    .join("");
  const formatRow = (cells: string[]): string => String.raw`${cells.join(" & ")} \\`;
  const formatCell = (cell: string, column: number): string => {
    const text = escapeLatex(cell);
    return columns[column].contentType === "numeric"
      ? text.replace(/(?<!\d)-(?=\d)/g, "$$-$$")
      : text;
  };
  const plainRows = formatPlainRows(rows);
  const body = [
    String.raw`\toprule`,
    formatRow(columns.map((column) => escapeLatex(column.title))),
    String.raw`\midrule`,
    ...plainRows.map((row) => formatRow(row.map(formatCell))),
    String.raw`\bottomrule`,
  ].join("\n");
  // A `table` float cannot span pages, and a `longtable` cannot be scaled to the line width.
  if (plainRows.length > 40 || columns.every(({ contentType }) => contentType === "prose")) {
    return String.raw`\begin{longtable}{${layout}}
${caption} \\
${body}
\end{longtable}`;
  }
  return String.raw`\begin{table}[!htbp]
\centering
${caption}
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%
\begin{tabular}{${layout}}
${body}
\end{tabular}}
\end{table}`;
}
