/** Streams a GloVe or word2vec text file: one word and its vector per line. */
import { InputError } from "../../common/errors.js";
import { createReadError, readByteChunks, readLineBatches } from "./text-file.js";

const MAX_LINE_CHARACTERS = 100_000;
/** Aborts the pass over a large file whose dimension is wrong. */
const MAX_EXCESS_SKIPPED_ROWS = 1000;
const NOT_UTF8_MESSAGE =
  "it is not UTF-8 text. Unpack a zip or gzip archive first, and save binary vectors as text";
const NUMBER_SOURCE = String.raw`[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?`;
const NUMBER_PATTERN = new RegExp(`^${NUMBER_SOURCE}$`);
// Not \s: words may contain other whitespace.
const FIELD_PATTERN = /[^ \t]+/g;
const WORD2VEC_HEADER_PATTERN = /^[ \t]*\d+[ \t]+([1-9]\d{0,4})[ \t]*$/;

interface VectorLine {
  word: string;
  /** Parsed on demand, since nearly all of a file's words are skipped. */
  parseVector(): number[];
}

/**
 * Validates every line, even if its vector is never parsed. A row whose word is blank, or has
 * spaces and ends in a number, is skipped and reported to `onSkip`. If such rows are the majority,
 * the inferred dimension is wrong and the file is rejected.
 */
export async function* readVectorFile(
  path: string,
  onSkip?: (lineNumber: number) => void,
): AsyncGenerator<VectorLine> {
  let [readCount, skippedCount] = [0, 0];
  let firstSkipError: InputError | undefined;
  let dimension = 0;
  let linePattern: RegExp | undefined;
  let lineNumber = 0;
  for await (const line of readLines(path)) {
    const location = `${path}, line ${++lineNumber}`;
    if (line.length > MAX_LINE_CHARACTERS) {
      throw new InputError(`${location}: it is longer than ${MAX_LINE_CHARACTERS} characters.`);
    }
    if (line.trim() === "") continue;
    if (!linePattern) {
      const header = WORD2VEC_HEADER_PATTERN.exec(line);
      dimension = header ? Number(header[1]) : inferDimension(line, location);
      linePattern = new RegExp(
        String.raw`^([^ \t]+)(?:[ \t]+${NUMBER_SOURCE}){${dimension}}[ \t]*$`,
      );
      if (header) continue;
    }
    const word = linePattern.exec(line)?.[1] ?? parseWordWithSpaces(line, dimension, location);
    if (word instanceof InputError) {
      firstSkipError ??= word;
      if (++skippedCount > readCount + MAX_EXCESS_SKIPPED_ROWS) throw firstSkipError;
      onSkip?.(lineNumber);
      continue;
    }
    readCount++;
    yield { word, parseVector: () => parseVector(line, dimension, location) };
  }
  if (skippedCount > readCount) throw firstSkipError;
  if (!linePattern) throw new InputError(`${path} is empty.`);
}

async function* readLines(path: string): AsyncGenerator<string> {
  for await (const lines of readLineBatches(readLenientText(path), MAX_LINE_CHARACTERS))
    yield* lines.map((line) => (line.endsWith("\r") ? line.slice(0, -1) : line));
}

/** Tolerates invalid UTF-8, which affects only the word that contains it. */
async function* readLenientText(path: string): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let isFirst = true;
  for await (const bytes of readByteChunks(path, Infinity)) {
    if (isFirst && bytes.includes(0)) throw createReadError(path, new Error(NOT_UTF8_MESSAGE));
    isFirst = false;
    yield decoder.decode(bytes, { stream: true });
  }
}

function hasBlankWord(line: string): boolean {
  return (
    /^[ \t]/.test(line) && line.match(FIELD_PATTERN)!.every((field) => NUMBER_PATTERN.test(field))
  );
}

function inferDimension(line: string, location: string): number {
  const numbers = line.match(FIELD_PATTERN)!.slice(hasBlankWord(line) ? 0 : 1);
  if (numbers.length > 1) return numbers.length;
  throw new InputError(`${location}: expected a word and its numbers, with spaces between.`);
}

/** Parses a word such as ". . ." in glove.840B. Returns a skippable row's error; throws others. */
function parseWordWithSpaces(
  line: string,
  dimension: number,
  location: string,
): string | InputError {
  const fields = line.match(FIELD_PATTERN)!;
  const lastWordIndex = fields.findLastIndex((field, i) => i === 0 || !NUMBER_PATTERN.test(field));
  const numbers = fields.length - 1 - lastWordIndex;
  if (numbers === dimension) return fields.slice(0, -dimension).join(" ");
  const error = new InputError(
    lastWordIndex > 0 && numbers < dimension
      ? `${location}: ${JSON.stringify(fields[lastWordIndex].slice(0, 40))} is not a number.`
      : `${location}: the vector has dimension ${numbers}, and the file's first line implies ${dimension}.`,
  );
  if (numbers > dimension || (fields.length === dimension && hasBlankWord(line))) return error;
  throw error;
}

function parseVector(line: string, dimension: number, location: string): number[] {
  const vector = line.match(FIELD_PATTERN)!.slice(-dimension).map(Number);
  if (vector.every((value) => Number.isFinite(Math.fround(value)))) return vector;
  throw new InputError(`${location}: a number is too large.`);
}
