import { join } from "node:path";
import { writeFileAtomically } from "../../storage/atomic-files.js";
import { formatCount } from "../../common/format.js";
import { printStderr, printStdout } from "../output/print.js";
import { buildReportFiles, type ReportOptions } from "../../report/build-report.js";

export async function run(
  directory: string,
  { to = directory, ...options }: ReportOptions & { to?: string },
): Promise<void> {
  const { page, tables, plots } = await buildReportFiles(directory, options);
  const [pagePath, assetDirectory] = [join(to, "report.html"), join(to, "report")];
  for (const [name, text] of Object.entries({ ...tables, ...plots })) {
    await writeFileAtomically(join(assetDirectory, name), text);
  }
  await writeFileAtomically(pagePath, page);
  const plotCount = formatCount(Object.keys(plots).length, "plot");
  const tableNames = Object.keys(tables).join(", ");
  printStderr(`${assetDirectory} has ${tableNames} and ${plotCount} as SVG. The report is:`);
  printStdout(pagePath);
}
