/** Converts tables to the formatted content that the HTML and LaTeX renderers share. */
import type { ReportBlock, ReportColumn, SummaryStat, ReportContent } from "./report-content.js";
import type { Tables } from "./tables/read-tables.js";
import type { LoadedResults } from "./tables/load-results.js";
import type { TableCell, ResultTable } from "./tables/table-types.js";
import { sum } from "../common/math.js";
import { formatAccuracy, formatDuration, formatInteger } from "../common/format.js";
import { formatCellParts } from "./render/text.js";

const MAX_NAME_LENGTH = 28;

export function buildReportContent({ runs, sweeps }: LoadedResults, tables: Tables): ReportContent {
  const counts = (["dataset", "method", "seed"] as const).flatMap((key): SummaryStat[] => {
    const { size } = new Set(runs.map((run) => run[key]));
    return size > 1 ? [[String(size), `${key}s`]] : [];
  });
  const sections = tables.sections.map((section) => ({
    ...section,
    blocks: section.tables.map(buildReportBlock),
  }));
  return {
    title: [...new Set(sweeps.map(({ name }) => name))].join(", "),
    summaryStats: [
      runs.length === 1
        ? [formatAccuracy(runs[0].score), `${runs[0].scoredOn} accuracy`]
        : [formatInteger(runs.length), "finished runs"],
      ...counts,
      [formatDuration(sum(sweeps.map(({ workerSeconds }) => workerSeconds))), "of worker time"],
    ],
    notices: tables.notices,
    sections: [...sections, { title: "Cost", blocks: [buildReportBlock(tables.time)] }],
  };
}

/** Moves a "Table N:" prefix to `source`, because the number refers to the paper. */
function buildReportBlock({ title, columns, rows, charts = [] }: ResultTable): ReportBlock {
  const [, number, subject = title] = /^((?:Table|Figure) \d+): (.*)/.exec(title) ?? [];
  return {
    title: subject.replace(/^accuracy/, "Accuracy"),
    source: number && `the paper's ${number.toLowerCase()}`,
    charts,
    columns: columns.map((name, i) => ({
      title: name,
      contentType: inferColumnContentType(rows.map((row) => row[i])),
    })),
    rows: rows.map((row) => row.map(formatCellParts)),
  };
}

function inferColumnContentType(cells: TableCell[]): ReportColumn["contentType"] {
  const texts = cells.filter((cell) => typeof cell === "string");
  if (texts.some(({ length }) => length > MAX_NAME_LENGTH)) return "prose";
  return texts.every((text) => /^[\d.-]+$/.test(text)) ? "numeric" : "names";
}
