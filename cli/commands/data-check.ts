import { parseSweepFlags, type SweepFlags } from "../../experiments/sweep-file/flags.js";
import { pickCustomDataConfig } from "../../experiments/sweep-file/custom-data-config.js";
import { formatRowError } from "../../datasets/formats/table.js";
import { createDataReport } from "../../datasets/custom/data-report.js";
import { readCustomData } from "../../datasets/custom/read-files.js";
import { InputError } from "../../common/errors.js";
import { formatCount } from "../../common/format.js";
import { formatDataReport } from "../output/data-report.js";
import { printStderr, printStdout, printJson } from "../output/print.js";

export async function run(train: string[], flags: SweepFlags & { json?: boolean }): Promise<void> {
  const files = pickCustomDataConfig(parseSweepFlags(flags));
  const report = createDataReport(await readCustomData({ ...files, train, onNotice: printStderr }));
  if (flags.json) printJson(report);
  else printStdout(formatDataReport(report));
  const { problems } = report;
  if (problems.length === 0) return;
  throw new InputError(
    `${formatCount(problems.length, "row")} must be fixed before training. The first is ${formatRowError(problems[0])}`,
  );
}
