import { once } from "node:events";
import { InputError } from "../../common/errors.js";
import { stringifyJsonSafely, toSingleLine } from "../../common/escape.js";
import { formatMsparsRecord, readMsparsRecords } from "../../datasets/formats/mspars-records.js";
import { readLineBatches } from "../../datasets/formats/text-file.js";
import { loadModel, type LoadOptions } from "../../inference/load-model.js";
import { createOovHinter } from "../../inference/oov-hints.js";
import { MAX_UTTERANCE_CHARACTERS, parseTexts } from "../../inference/parse-texts.js";
import type { NoParseReason, ParsedUtterance, ParseOptions } from "../../inference/public-types.js";
import { MAX_UTTERANCE_TOKENS } from "../../parser/tokens.js";
import { getArgumentHint } from "../hints/utterance-hints.js";
import { printStderr, printStdout } from "../output/print.js";

const DEFAULT_N_BEST = 3;

const NO_PARSE_MESSAGES: Record<NoParseReason, string | undefined> = {
  empty: undefined,
  "too-long": `it exceeds the limit of ${MAX_UTTERANCE_TOKENS} words or ${MAX_UTTERANCE_CHARACTERS} characters`,
  "invalid-text": "it is not UTF-8 text",
  "no-form": "the model finds no form for it",
  "low-confidence": "its confidence is below --min-confidence; 0 returns the best form regardless",
};

export async function run(
  directory: string,
  utterances: string[],
  flags: LoadOptions & ParseOptions & { json?: boolean; records?: string },
): Promise<void> {
  if (flags.records !== undefined && utterances.length > 0) {
    throw new InputError("--records cannot be combined with utterance arguments.");
  }
  const model = await loadModel(directory, { ...flags, onNotice: printStderr });
  const { json, beam, minConfidence, best = json ? DEFAULT_N_BEST : undefined } = flags;
  if (flags.records !== undefined) {
    const records = await readMsparsRecords(flags.records);
    const questions = records.map(({ question }) => question);
    const results = await parseTexts(model, questions, { beam, minConfidence });
    // The MSParS task scored only forms, and the parser predicts no other field.
    const outputRecords = records.map((record, i) => {
      const form = formatFormLine(results[i], record.line);
      return formatMsparsRecord({ ...record, form, parameters: "", type: "" });
    });
    return printStdout(outputRecords.join("\n"));
  }
  if (utterances.length === 0 && process.stdin.isTTY) printStderr("Type one utterance per line.");
  const hint = getArgumentHint(utterances);
  if (hint) printStderr(hint);
  const batches =
    utterances.length > 0
      ? [utterances]
      : readLineBatches(process.stdin.setEncoding("utf8"), MAX_UTTERANCE_CHARACTERS);

  let lineNumber = 0;
  let getOovHint = createOovHinter(model);
  for await (const lines of batches) {
    const oovHint = getOovHint?.(lines);
    if (oovHint) {
      printStderr(toSingleLine(oovHint));
      getOovHint = undefined;
    }
    const results = await parseTexts(model, lines, { beam, best, minConfidence });
    const output = results.map((result, i) =>
      json ? formatJsonLine(lines[i], result) : formatFormLine(result, ++lineNumber),
    );
    printStdout(output.join("\n"));
    if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
  }
}

/** A no-parse is an empty line, so that output lines stay aligned with input lines. */
function formatFormLine({ form, reason }: ParsedUtterance, lineNumber: number): string {
  const message = reason && NO_PARSE_MESSAGES[reason];
  if (message) printStderr(`Line ${lineNumber} has no parse: ${message}.`);
  return form ?? "";
}

function formatJsonLine(line: string, result: ParsedUtterance): string {
  // An over-long line was truncated on reading, so it is not echoed.
  return stringifyJsonSafely({
    utterance: result.reason === "too-long" ? null : line.trim(),
    ...result,
  });
}
