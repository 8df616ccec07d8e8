/** Loads a command's SWEEP argument, and suggests `--train` if it is a data file instead. */
import { existsSync } from "node:fs";
import type { SweepFlags } from "../../experiments/sweep-file/flags.js";
import { loadSweepFromSource } from "../../experiments/sweep-file/load-sweep.js";
import type { ColumnOptions } from "../../datasets/formats/columns.js";
import { parseFileSpec } from "../../datasets/formats/file-spec.js";
import { InputError } from "../../common/errors.js";
import type { Sweep } from "../../protocol/api/sweep.js";

const DATA_FILE_PATTERN = /\.([ct]sv|txt|jsonl|ndjson|xls[xm]?)$/i;
const YAML_FILE_PATTERN = /\.ya?ml$/i;

export async function loadSweepArgument(
  source: string | undefined,
  flags: SweepFlags & Pick<ColumnOptions, "onNotice">,
): Promise<Sweep> {
  try {
    return await loadSweepFromSource(source, flags);
  } catch (error) {
    if (source === undefined || !(error instanceof InputError)) throw error;
    throw new InputError(addTrainFlagHint(error.message, source));
  }
}

function addTrainFlagHint(message: string, source: string): string {
  const { file } = parseFileSpec(source);
  const isAboutFile = [source, `"${source}"`, `Cannot read ${source}`].some((start) =>
    message.startsWith(start),
  );
  if (!isAboutFile || !existsSync(file)) return message;
  const hint = `To train on pairs, write --train ${source}`;
  if (DATA_FILE_PATTERN.test(file) || file !== source)
    return `${source} is not a sweep file. ${hint}`;
  return YAML_FILE_PATTERN.test(file) ? message : `${message} ${hint}`;
}
