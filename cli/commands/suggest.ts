import type { ColumnOptions } from "../../datasets/formats/columns.js";
import { readUnlabeledCorpus } from "../../datasets/formats/unlabeled-file.js";
import { loadModel, type LoadOptions } from "../../inference/load-model.js";
import { suggestUtterances } from "../../inference/active-learning/suggest-utterances.js";
import { InputError } from "../../common/errors.js";
import { printJson, printStderr, printStdout } from "../output/print.js";
import { formatCsvRow } from "../../common/escape.js";

/** Without it, Excel does not read the file as UTF-8. */
const BYTE_ORDER_MARK = "\uFEFF";

export async function run(
  directory: string,
  file: string,
  flags: LoadOptions & ColumnOptions & { json?: boolean; count: number },
): Promise<void> {
  const model = await loadModel(directory, { ...flags, onNotice: printStderr });
  const { counts } = await readUnlabeledCorpus(file, { ...flags, onNotice: printStderr });
  const suggestions = await suggestUtterances(model, counts, flags.count);
  if (suggestions.length === 0) throw new InputError(`${file} holds no utterance to suggest.`);
  if (flags.json) return printJson({ suggestions });

  const rows = suggestions.map(({ utterance, guess, confidence, count }) =>
    formatCsvRow([utterance, "", guess ?? "", confidence.toFixed(2), String(count)]),
  );
  printStdout([`${BYTE_ORDER_MARK}utterance,form,guess,confidence,count`, ...rows].join("\n"));
}
