/** Tables as JSON, with public keys. Accuracies are percentages, and gains percentage points. */
import type { ChartSpec } from "../charts/chart-spec.js";
import type { ConfidenceInterval } from "../../common/paired-bootstrap.js";

export type AccuracyMetric = "tree" | "exact";

export interface AccuracyCell {
  /** The mean over seeds. */
  value: number;
  /** The standard deviation over seeds. */
  spread?: number;
  /** 95% confidence interval of a cross-validation estimate. */
  interval?: ConfidenceInterval;
  paper?: number;
  /** Set if the value is from a grid search, because no run has the default settings. */
  chosen?: true;
}

export interface GainCell {
  gain: number;
  /** 95% confidence interval. Undefined if a run's predictions file is missing. */
  interval?: ConfidenceInterval;
  paper?: number;
}

export type TableCell = string | AccuracyCell | GainCell | { seconds: number } | undefined;

export interface ResultTable {
  title: string;
  columns: string[];
  rows: TableCell[][];
  /** Charts of the same data, for the HTML report. */
  charts?: ChartSpec[];
}

export interface TableSection {
  title: string;
  /** The conditions that its tables share. */
  description: string;
  tables: ResultTable[];
}

export function hasRows({ rows }: ResultTable): boolean {
  return rows.length > 0;
}

export function dropEmptyColumns({ columns, rows, ...rest }: ResultTable): ResultTable {
  const isUsed = (_: unknown, column: number): boolean => rows.some((row) => row[column]);
  return { ...rest, columns: columns.filter(isUsed), rows: rows.map((row) => row.filter(isUsed)) };
}
