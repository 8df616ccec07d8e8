import { readTables } from "../../report/tables/read-tables.js";
import type { AccuracyMetric } from "../../report/tables/table-types.js";
import { InputError } from "../../common/errors.js";
import { printStdout, printJson } from "../output/print.js";
import { formatCsv, formatTables } from "../../report/render/text.js";

interface TablesFlags {
  metric: AccuracyMetric;
  markdown?: boolean;
  json?: boolean;
  csv?: boolean;
}

export async function run(directory: string, flags: TablesFlags): Promise<void> {
  const tables = await readTables(directory, flags.metric);
  if (flags.json) return printJson(tables);
  if (!flags.csv) return printStdout(formatTables(tables, flags));
  if (tables.curves.length > 0) return printStdout(formatCsv(tables.curves));
  throw new InputError(`No run in ${directory} has a learning curve. Train with --set probes=30.`);
}
