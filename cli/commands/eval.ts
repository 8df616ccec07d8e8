import type { ColumnOptions } from "../../datasets/formats/columns.js";
import { readPairs } from "../../datasets/formats/pair-file.js";
import { loadModel, type LoadOptions } from "../../inference/load-model.js";
import { evaluateModel } from "../../inference/evaluate.js";
import type { SearchOptions } from "../../inference/public-types.js";
import { formatEvaluation } from "../output/evaluation.js";
import { printJson, printStderr, printStdout } from "../output/print.js";

export async function run(
  directory: string,
  file: string,
  flags: LoadOptions & ColumnOptions & SearchOptions & { json?: boolean; show: number },
): Promise<void> {
  const model = await loadModel(directory, { ...flags, onNotice: printStderr });
  const pairs = await readPairs(file, model.language, { ...flags, onNotice: printStderr });
  const evaluation = await evaluateModel(model, pairs, flags);
  if (flags.json) printJson(evaluation);
  else printStdout(formatEvaluation(evaluation, flags.show));
}
