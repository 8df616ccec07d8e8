/** Reads UTF-8 files without their byte-order mark, whole or as a stream. */
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { InputError } from "../../common/errors.js";
import { formatInteger } from "../../common/format.js";
import { MAX_FILE_BYTES, MAX_LINE_CHARACTERS } from "./limits.js";
import { createLineError } from "./table.js";

/**
 * Yields the complete lines of each chunk. A line longer than `maxLength` is truncated to
 * `maxLength + 1` and yielded at once, so that memory is bounded and the caller can reject it.
 */
export async function* readLineBatches(
  chunks: AsyncIterable<string> | Iterable<string>,
  maxLength: number,
): AsyncGenerator<string[]> {
  /** The incomplete last line; undefined while skipping the rest of a truncated one. */
  let partialLine: string | undefined = "";
  for await (const chunk of chunks) {
    const lines: string[] = chunk.split("\n");
    if (partialLine === undefined) lines.shift();
    else lines[0] = partialLine + lines[0];
    if (lines.length === 0) continue;
    partialLine = lines.at(-1)!.length > maxLength ? undefined : lines.pop();
    if (lines.length > 0) yield lines.map((line) => line.slice(0, maxLength + 1));
  }
  if (partialLine) yield [partialLine];
}

export type TextChunks = AsyncIterable<string> | string[];

const NOT_UTF8_MESSAGE =
  'it is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8") or as xlsx';
const MESSAGES_BY_ERROR_CODE: Record<string, string> = {
  ENOENT: "there is no such file",
  ENOTDIR: "there is no such file",
  EISDIR: "it is a directory",
  EACCES: "permission is denied",
  ERR_ENCODING_INVALID_ENCODED_DATA: NOT_UTF8_MESSAGE,
};

export function createReadError(path: string, error: unknown): InputError {
  const { code = "", message } = error as NodeJS.ErrnoException;
  return new InputError(`Cannot read ${path}: ${MESSAGES_BY_ERROR_CODE[code] ?? message}.`);
}

/** Enforces `maxBytes` while reading too, because a pipe has no size. */
export async function* readByteChunks(path: string, maxBytes: number): AsyncGenerator<Buffer> {
  const validateSize = (bytes: number): void => {
    if (bytes > maxBytes) throw new Error(`it is larger than the limit of ${maxBytes / 1e6} MB`);
  };
  try {
    validateSize((await stat(path)).size);
    let bytes = 0;
    for await (const chunk of createReadStream(path) as AsyncIterable<Buffer>) {
      validateSize((bytes += chunk.length));
      yield chunk;
    }
  } catch (error) {
    throw createReadError(path, error);
  }
}

/** Normalizes line endings to `\n`. */
export async function* readTextChunks(path: string, maxBytes: number): AsyncGenerator<string> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  const decode = (bytes?: Buffer): string => {
    try {
      if (bytes?.includes(0)) throw new Error(`it holds a NUL byte, so ${NOT_UTF8_MESSAGE}`);
      return decoder.decode(bytes, { stream: bytes !== undefined });
    } catch (error) {
      throw createReadError(path, error);
    }
  };
  let endedWithCarriageReturn = false;
  for await (const bytes of readByteChunks(path, maxBytes)) {
    const chunk = decode(bytes);
    yield (endedWithCarriageReturn ? chunk.replace(/^\n/, "") : chunk).replace(/\r\n?/g, "\n");
    endedWithCarriageReturn = chunk.endsWith("\r");
  }
  yield decode();
}

export function readTextFile(path: string): Promise<string> {
  return text(readTextChunks(path, MAX_FILE_BYTES));
}

export function createLongLineError(file: string, line: number): InputError {
  const limit = formatInteger(MAX_LINE_CHARACTERS);
  return createLineError(file, line, `it is longer than the limit of ${limit} characters`);
}

export async function scanLines(
  chunks: TextChunks,
  file: string,
  visit: (text: string, line: number) => void,
): Promise<void> {
  let line = 0;
  for await (const texts of readLineBatches(chunks, MAX_LINE_CHARACTERS)) {
    for (const text of texts) {
      line++;
      if (text.length > MAX_LINE_CHARACTERS) throw createLongLineError(file, line);
      visit(text, line);
    }
  }
}
