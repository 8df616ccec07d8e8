/** Detects a text file's format from its extension and prefix. It reads once, so pipes work. */
import { extname } from "node:path";
import { text as readAllText } from "node:stream/consumers";
import { sortBy } from "../../common/collections.js";
import { catchInputError } from "../../common/errors.js";
import { scanDelimited } from "./csv.js";
import { findHeader } from "./header-detection.js";
import { readJsonTables, scanJsonLines, startsLikeJsonLines } from "./json.js";
import { inferColumnLayout, selectCells, type TableSchema } from "./column-layout.js";
import { MAX_FILE_BYTES, MAX_LINE_CHARACTERS } from "./limits.js";
import {
  PREVIEW_ROW_COUNT,
  readPreviewRows,
  createLineError,
  visitCells,
  type SourceTable,
  type RowVisitor,
} from "./table.js";
import { createReadError, scanLines, readTextChunks, type TextChunks } from "./text-file.js";

export interface TextTableOptions extends TableSchema {
  /** Whether rows are discarded after they are visited, which lifts the file size limit. */
  streams?: boolean;
}

type FormatScanner = (chunks: TextChunks, visit: RowVisitor) => Promise<void>;

const SEPARATOR_NAMES = new Map([
  [",", "commas"],
  [";", "semicolons"],
  ["|", "bars"],
]);

/** Excel's `sep=` directive. A spreadsheet that saves the file again pads it with empty cells. */
const SEPARATOR_LINE = /^("?)sep=([^"\n])\1[,;\t ]*$/i;

interface PeekedStream {
  /** From a `sep=` line, which is blanked to preserve line numbers. */
  declaredSeparator?: string;
  /** The prefix of the stream: whole lines, unless the first is too long. */
  start: string;
  chunks: AsyncIterable<string>;
}

async function peekStream(stream: AsyncGenerator<string>): Promise<PeekedStream> {
  const buffered: string[] = [];
  let [lines, length] = [0, 0];
  let hasEnded = false;
  while (!hasEnded && lines <= PREVIEW_ROW_COUNT && length <= MAX_LINE_CHARACTERS) {
    const { done = false, value = "" } = await stream.next();
    hasEnded = done;
    buffered.push(value);
    lines += value.split("\n").length - 1;
    length += value.length;
  }
  const [firstLine] = buffered.join("").split("\n", 1);
  const declaredSeparator = SEPARATOR_LINE.exec(firstLine)?.[2];
  let remainingLength = declaredSeparator ? firstLine.length : 0;
  for (const [index, chunk] of buffered.entries()) {
    buffered[index] = chunk.slice(remainingLength);
    remainingLength = Math.max(0, remainingLength - chunk.length);
  }
  const text = buffered.join("");
  async function* replayChunks(): AsyncGenerator<string> {
    yield* buffered;
    yield* stream;
  }
  const end = hasEnded ? 0 : text.lastIndexOf("\n") + 1;
  return { declaredSeparator, start: end ? text.slice(0, end) : text, chunks: replayChunks() };
}

async function* limitStreamSize(
  chunks: AsyncIterable<string>,
  file: string,
): AsyncGenerator<string> {
  let length = 0;
  for await (const chunk of chunks) {
    if ((length += chunk.length) > MAX_FILE_BYTES) {
      const limit = `${MAX_FILE_BYTES / 1e6} MB. As JSON Lines it may have any size`;
      throw createReadError(file, new Error(`it is larger than the limit of ${limit}`));
    }
    yield chunk;
  }
}

/** Returns the separator that yields a header, or else the most rows that fit the columns. */
async function detectSeparator(
  start: string,
  file: string,
  schema: TableSchema,
  separators: string[],
  isCommon: boolean,
): Promise<string> {
  const candidates = [];
  for (const separator of [...separators, "\t"]) {
    const rows = await readPreviewRows((visit) => scanDelimited([start], separator, file, visit));
    const layout = catchInputError(() => inferColumnLayout(rows, schema, file));
    const isComplete = (cells: unknown): boolean =>
      Array.isArray(cells) && schema.columns.every(({ optional }, i) => optional || cells[i]);
    // Unsplit lines always fit one column, which is no evidence if most contain a separator.
    const isInformative = layout && (layout.header || separator !== "\t" || !isCommon);
    const completeRowCount = isInformative
      ? rows.filter((row) => isComplete(selectCells(row, layout))).length
      : 0;
    // An ambiguous header still identifies the separator, which gives a better error message.
    const header = layout ? layout.header : findHeader(rows, schema.columns);
    const score = completeRowCount + (header ? PREVIEW_ROW_COUNT : 0);
    candidates.push({ separator, rows, score });
  }
  const [best, second] = sortBy(candidates, ({ score }) => -score);
  const isTied =
    best.score === second.score && best.score > 0 && best.score < PREVIEW_ROW_COUNT + 1;
  if (isTied && isCommon && second.separator !== "\t") {
    const [a, b] = [best, second].map(({ separator }) => SEPARATOR_NAMES.get(separator));
    const cause = `either ${a} or ${b} could separate the columns. Add a header row, or use tabs`;
    throw createLineError(file, best.rows[0].line, cause);
  }
  return best.separator;
}

async function detectTableFormat(
  start: string,
  file: string,
  schema: TableSchema,
): Promise<FormatScanner> {
  const lines = start.split(/\n+/, PREVIEW_ROW_COUNT).flatMap((line) => line.trim() || []);
  const countLines = (separator: string): number =>
    lines.filter((line) => line.includes(separator)).length;
  const isCommon = (separator: string): boolean => 2 * countLines(separator) >= lines.length;
  const needsSplitting = schema.columns.filter(({ optional }) => !optional).length > 1;
  if (!needsSplitting && !/^\.[ct]sv$/i.test(extname(file))) {
    // In plain text, commas and quotes are part of the utterance.
    const hasTabs = schema.columns.length > 1 || isCommon("\t");
    return (chunks, visit) =>
      scanLines(chunks, file, (text, line) =>
        visitCells(visit, line, hasTabs ? text.split("\t") : [text]),
      );
  }
  const present = sortBy(
    [...SEPARATOR_NAMES.keys()].filter(countLines),
    (separator) => -countLines(separator),
  );
  const separators = present.filter(
    (separator) => 2 * countLines(separator) >= countLines(present[0]),
  );
  // Tabs take precedence, because forms contain commas.
  const hasTabs = separators.length === 0 || 2 * countLines("\t") >= countLines(separators[0]);
  const separator =
    hasTabs || (!needsSplitting && /\.tsv$/i.test(file) && !isCommon(separators[0]))
      ? "\t"
      : await detectSeparator(start, file, schema, separators, isCommon(separators[0]));
  return (chunks, visit) => scanDelimited(chunks, separator, file, visit);
}

export async function readTextTables(
  file: string,
  options: TextTableOptions,
): Promise<SourceTable[]> {
  const { declaredSeparator, start, chunks } = await peekStream(
    readTextChunks(file, options.streams ? Infinity : MAX_FILE_BYTES),
  );
  const createTables = async (format: FormatScanner): Promise<SourceTable[]> => [
    {
      previewRows: await readPreviewRows((visit) => format([start], visit)),
      scan: (visit) => format(chunks, visit),
    },
  ];
  if (declaredSeparator || (start.trim() === "" && start.length <= MAX_LINE_CHARACTERS)) {
    return createTables((chunks, visit) =>
      scanDelimited(chunks, declaredSeparator ?? "\t", file, visit),
    );
  }
  const json = { file, columns: options.columns, keepsValues: !options.streams };
  const extension = extname(file).toLowerCase();
  const isNamedJsonLines = /^\.(jsonl|ndjson)$/.test(extension);
  const startsLikeJson = /^\s*(\[\s*)?\{\s*"|^\s*\[\s*\[?\s*"/.test(start);
  const isJson =
    isNamedJsonLines ||
    extension === ".json" ||
    (startsLikeJson && !/^\.[ct]sv$/.test(extension) && !/[}\]]\t/.test(start));
  const isJsonLines =
    isJson && (startsLikeJsonLines(start) || (isNamedJsonLines && !/^\s*\[\s*\{/.test(start)));
  if (isJson && !isJsonLines)
    return readJsonTables(await readAllText(limitStreamSize(chunks, file)), json);
  const format: FormatScanner = isJsonLines
    ? (chunks, visit) => scanJsonLines(chunks, json, visit)
    : await detectTableFormat(start, file, options);
  return createTables(format);
}
