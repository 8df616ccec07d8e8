/** Streams the rows of a CSV or TSV file. */
import { Parser } from "csv-parse";
import { finished } from "node:stream/promises";
import { MAX_LINE_CHARACTERS } from "./limits.js";
import { createLineError, visitCells, type RowVisitor } from "./table.js";
import { createLongLineError, type TextChunks } from "./text-file.js";

const UNCLOSED_QUOTE_MESSAGE = "a quotation mark opens a cell and does not close it";
const STRAY_QUOTE_MESSAGE =
  'a quotation mark is out of place. Put the whole cell in quotes, and write "" for each one inside';

/** Replaces the `on_record` option, whose per-record context takes a fifth of the parse time. */
class CallbackCsvParser extends Parser {
  declare private readonly state: { expectedRecordLength: number };
  onRecord?: (cells: string[]) => void;

  override push(cells: string[] | null): boolean {
    if (cells === null) return super.push(null);
    // The parser creates an Error per row of another width, which triples the time below a title.
    this.state.expectedRecordLength = cells.length;
    this.onRecord?.(cells);
    return true;
  }
}

const containsWholeRow = (cell: string): boolean => cell.includes("\t") && cell.includes("\n");

export async function scanDelimited(
  chunks: TextChunks,
  separator: string,
  file: string,
  visit: RowVisitor,
): Promise<void> {
  let line = 1;
  let charactersInRow = 0;
  /** The parser reports an invalid row once per error and then skips it; this deduplicates them. */
  let lastErrorLine = 0;
  const parser: CallbackCsvParser = new CallbackCsvParser({
    delimiter: separator,
    record_delimiter: "\n",
    relax_column_count: true,
    // TSV is often written without quoting, so a quote may be literal text.
    relax_quotes: separator === "\t",
    trim: separator !== "\t",
    skip_records_with_error: true,
    on_skip(error) {
      const isUnclosed = error?.code === "CSV_QUOTE_NOT_CLOSED";
      const errorLine = isUnclosed ? Math.max(line, lastErrorLine) : parser.info.lines;
      const message = isUnclosed ? UNCLOSED_QUOTE_MESSAGE : STRAY_QUOTE_MESSAGE;
      if (errorLine !== lastErrorLine) visit({ line: errorLine, cells: [], error: message });
      lastErrorLine = errorLine;
      return undefined;
    },
  });
  parser.onRecord = (cells) => {
    line = Math.max(line, lastErrorLine + 1);
    if (separator === "\t" && cells.some(containsWholeRow))
      visit({ line, cells, error: UNCLOSED_QUOTE_MESSAGE });
    else visitCells(visit, line, cells);
    line = parser.info.lines + 1;
    charactersInRow = 0;
  };
  const completion = finished(parser.resume());
  // Avoids an unhandled rejection: the failing `write` receives the same error.
  completion.catch(() => undefined);
  for await (const chunk of chunks) {
    charactersInRow += chunk.length;
    await new Promise((resolve, reject) =>
      parser.write(chunk, (error) => (error ? reject(error) : resolve(undefined))),
    );
    if (charactersInRow <= MAX_LINE_CHARACTERS) continue;
    if (lastErrorLine >= line) throw createLineError(file, lastErrorLine, STRAY_QUOTE_MESSAGE);
    throw parser.info.lines > line
      ? createLineError(file, line, UNCLOSED_QUOTE_MESSAGE)
      : createLongLineError(file, line);
  }
  parser.end();
  await completion;
}
