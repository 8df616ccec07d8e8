import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { renderChartSvg } from "./charts/svg-export.js";
import type { ChartSpec } from "./charts/chart-spec.js";
import { renderReportPage } from "./render/html-page.js";
import { readModelSection } from "./tables/model-section.js";
import { buildTables } from "./tables/read-tables.js";
import { loadResults } from "./tables/load-results.js";
import type { AccuracyMetric } from "./tables/table-types.js";
import { formatCsv, formatTables } from "./render/text.js";
import { buildReportContent } from "./build-content.js";
import { formatLatex } from "./render/latex.js";

export interface ReportOptions {
  metric: AccuracyMetric;
  /** Number of wrong parses to list. 0 by default, because they contain the user's data. */
  mistakes?: number;
}

/** The contents of a report's files. `tables` and `plots` are keyed by file name. */
interface ReportFiles {
  page: string;
  tables: Record<string, string>;
  plots: Record<string, string>;
}

export async function buildReportFiles(
  directory: string,
  { metric, mistakes = 0 }: ReportOptions,
): Promise<ReportFiles> {
  const results = await loadResults(directory, metric);
  const data = buildTables(results, metric);
  const model = await readModelSection(directory, results.runs, metric, mistakes);
  // A single run has no comparisons, so its model section comes first.
  data.sections.splice(results.runs.length === 1 ? 0 : Infinity, 0, model);
  const content = buildReportContent(results, data);

  const tables = {
    "results.csv": `${formatCsv(data.results)}\n`,
    ...(data.curves.length > 0 && { "curves.csv": `${formatCsv(data.curves)}\n` }),
    "tables.md": `${formatTables(data, { markdown: true })}\n`,
    "tables.tex": `${formatLatex(content)}\n`,
  };
  const [palette, ...others] = await Promise.all(
    ["palette.css", "theme.css", "report.css"].map(readStylesheet),
  );
  const text = [palette, ...others].join("");
  const style = { text, sha256Base64: createHash("sha256").update(text).digest("base64") };
  const charts = content.sections.flatMap(({ blocks }) => blocks.flatMap((block) => block.charts));
  const plots = [...Map.groupBy(charts, getChartFileStem)].flatMap(([stem, group]) =>
    group.map((chart, i) => [
      `${stem}${i > 0 ? `.${i + 1}` : ""}.svg`,
      renderChartSvg(chart, palette),
    ]),
  );
  return {
    page: renderReportPage({ content, style, downloads: tables }),
    tables,
    plots: Object.fromEntries(plots),
  };
}

function readStylesheet(name: string): Promise<string> {
  return readFile(createRequire(import.meta.url).resolve(`#dist/report/styles/${name}`), "utf8");
}

function getChartFileStem({ title }: ChartSpec): string {
  return (title.toLowerCase().match(/[a-z0-9]+/g) ?? []).join("-").slice(0, 120);
}
