/** A report's content, with all numbers formatted. All strings are unescaped plain text. */
import type { ChartSpec } from "./charts/chart-spec.js";

export interface CellParts {
  main: string;
  standardDeviation?: string;
  interval?: string;
  paper?: string;
  /** Set if the confidence interval of a gain excludes zero. */
  significance?: "gain" | "loss";
}

export interface ReportColumn {
  title: string;
  /** Also a CSS class in report.css. "prose" cells may wrap. */
  contentType: "numeric" | "names" | "prose";
}

export interface ReportBlock {
  title: string;
  /** Such as "the paper's table 3". */
  source?: string;
  charts: ChartSpec[];
  columns: ReportColumn[];
  rows: CellParts[][];
}

export interface ReportSection {
  title: string;
  description?: string;
  blocks: ReportBlock[];
}

export type SummaryStat = [value: string, label: string];

export interface ReportContent {
  title: string;
  summaryStats: SummaryStat[];
  notices: string[];
  sections: ReportSection[];
}
