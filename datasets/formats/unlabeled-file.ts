/** Streams an unlabeled corpus of any size, keeping a bounded sample of distinct utterances. */
import { formatInteger } from "../../common/format.js";
import { normalizeText } from "../../common/unicode.js";
import { getUtteranceLengthError } from "../../parser/values/words.js";
import { areMostlyForms } from "./cell-heuristics.js";
import { type ColumnOptions, normalizeColumnName, UTTERANCE_COLUMN_ALIASES } from "./columns.js";
import { parseFileSpec } from "./file-spec.js";
import { BottomKLineSampler } from "./line-sampler.js";
import { getCellError, openRecordReader, type RecordReader } from "./record-reader.js";
import { formatRowError, type RowError, throwOnRowErrors } from "./table.js";

export interface UnlabeledCorpus {
  /** The frequency of each sampled utterance, in order of first occurrence. */
  counts: Map<string, number>;
  /** The number of rows with a usable utterance. */
  rows: number;
  isSampled: boolean;
}

async function openUnlabeledFile(
  source: string | readonly string[],
  { utteranceColumn, unlabeledColumn, onNotice }: ColumnOptions,
): Promise<Pick<RecordReader, "file" | "scan">> {
  if (typeof source !== "string") {
    return {
      file: 'The list "unlabeled"',
      scan: async (visit) => source.forEach((text, index) => visit([text.trim()], index + 1)),
    };
  }
  const rankedAliases = [
    ...(utteranceColumn ? [[normalizeColumnName(utteranceColumn)]] : []),
    ...UTTERANCE_COLUMN_ALIASES,
  ];
  return openRecordReader(parseFileSpec(source), {
    columns: [
      {
        title: "utterance",
        rankedAliases,
        flag: "--unlabeled-column",
        userSelector: unlabeledColumn,
      },
    ],
    isCandidateColumn: (cells) => !areMostlyForms(cells),
    streams: true,
    onNotice,
  });
}

/**
 * Malformed rows go to `report`, which throws by default. Well-formed rows without a usable
 * utterance are common in raw logs, so they are only skipped and counted.
 */
export async function readUnlabeledCorpus(
  source: string | readonly string[],
  options: ColumnOptions = {},
  report = (rowError: RowError): void => throwOnRowErrors([rowError]),
): Promise<UnlabeledCorpus> {
  const { onNotice } = options;
  const { file, scan } = await openUnlabeledFile(source, options);
  const sampler = new BottomKLineSampler();
  let [rows, skippedCount] = [0, 0];
  let firstSkipMessage = "";
  await scan(([cell], line) => {
    const cause = getCellError(cell, "utterance") ?? getUtteranceLengthError(cell);
    if (cause) {
      if (skippedCount++ === 0) firstSkipMessage = formatRowError({ file, line, cause });
      return;
    }
    rows++;
    sampler.add(normalizeText(cell).replace(/\s{2,}|[^\S ]/g, " "));
  }, report);

  const { counts, isSampled } = sampler.finish();
  if (skippedCount > 0) {
    const others = skippedCount > 1 ? `, as are ${formatInteger(skippedCount - 1)} more` : "";
    onNotice?.(`${firstSkipMessage} It is left out${others}.`);
  }
  if (rows === 0) onNotice?.(`${file} holds no utterances.`);
  if (isSampled) {
    onNotice?.(
      `${file} has ${formatInteger(rows)} utterances. A fixed sample of ${formatInteger(counts.size)} distinct ones is used.`,
    );
  }
  return { counts, rows, isSampled };
}
