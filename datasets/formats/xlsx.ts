/** Streams the worksheets of an xlsx file, holding only the archive and shared strings. */
import { posix } from "node:path";
import { buffer } from "node:stream/consumers";
import { SaxesParser } from "saxes";
import { fromBufferPromise, type Entry } from "yauzl";
import { InputError } from "../../common/errors.js";
import { MAX_FILE_BYTES, MAX_COMPRESSION_RATIO, MAX_UNCOMPRESSED_BYTES } from "./limits.js";
import {
  readPreviewRows,
  visitCells,
  type RowScanner,
  type SourceTable,
  type RowVisitor,
} from "./table.js";
import { readByteChunks, createReadError } from "./text-file.js";
import { formatSerialDate, isDateFormat } from "./xlsx-dates.js";

const INVALID_WORKBOOK_MESSAGE = "it is not an xlsx workbook, or it is damaged or has a password";
/** Below this size, any ratio is harmless. */
const RATIO_CHECK_MIN_BYTES = 10_000_000;
const ESCAPE_PATTERN = /_x([\da-f]{4})_/gi;

interface XmlHandlers {
  open?(name: string, attributes: Record<string, string>): void;
  /** `text` is that of the `v` and `t` elements since the last `c` or `si` opened. */
  close?(name: string, text: string): void;
}

type ArchiveEntryReader = (name: string, handlers: XmlHandlers) => Promise<void>;

function createXmlParser(file: string, { open, close }: XmlHandlers): SaxesParser {
  const parser = new SaxesParser({ position: false });
  const getLocalName = (name: string): string => name.slice(name.indexOf(":") + 1);
  let text = "";
  let isValue = false;
  let isPhonetic = false;
  parser.on("opentag", (tag) => {
    const name = getLocalName(tag.name);
    if (name === "c" || name === "si") text = "";
    if (name === "rPh") isPhonetic = true;
    isValue = !isPhonetic && (name === "v" || name === "t");
    open?.(name, tag.attributes as Record<string, string>);
  });
  for (const event of ["text", "cdata"] as const) {
    parser.on(event, (chunk) => void (isValue && (text += chunk)));
  }
  parser.on("closetag", (tag) => {
    const name = getLocalName(tag.name);
    if (name === "rPh") isPhonetic = false;
    isValue = false;
    close?.(name, text);
  });
  parser.on("error", () => {
    throw createReadError(file, new Error(INVALID_WORKBOOK_MESSAGE));
  });
  return parser;
}

function unescapeCellText(text: string): string {
  return text.replace(ESCAPE_PATTERN, (_, code: string) => String.fromCharCode(parseInt(code, 16)));
}

function createTooLargeError(file: string): InputError {
  const limit = `${MAX_UNCOMPRESSED_BYTES / 1e6} MB, or ${MAX_COMPRESSION_RATIO} times its size`;
  return createReadError(file, new Error(`it unpacks to more than the limit of ${limit}`));
}

async function openArchive(file: string): Promise<ArchiveEntryReader> {
  const archive = await buffer(readByteChunks(file, MAX_FILE_BYTES));
  const throwInvalidWorkbook = (): never => {
    throw createReadError(file, new Error(INVALID_WORKBOOK_MESSAGE));
  };
  const entries = new Map<string, Entry>();
  const zip = await fromBufferPromise(archive).catch(throwInvalidWorkbook);
  try {
    for await (const entry of zip.eachEntry()) entries.set(entry.fileName, entry);
  } catch {
    throwInvalidWorkbook();
  }
  // The declared sizes can be trusted: yauzl fails on an entry that exceeds its own.
  let bytes = 0;
  for (const entry of entries.values()) bytes += entry.uncompressedSize;
  const maxBytes = Math.max(RATIO_CHECK_MIN_BYTES, MAX_COMPRESSION_RATIO * archive.length);
  if (bytes > Math.min(maxBytes, MAX_UNCOMPRESSED_BYTES)) throw createTooLargeError(file);

  async function* readEntryText(name: string): AsyncGenerator<string> {
    try {
      const entry = entries.get(name) ?? throwInvalidWorkbook();
      yield* (await zip.openReadStreamPromise(entry)).setEncoding("utf8");
    } catch {
      throwInvalidWorkbook();
    }
  }
  return async (name, handlers) => {
    const parser = createXmlParser(file, handlers);
    for await (const chunk of readEntryText(name)) parser.write(chunk);
    parser.close();
  };
}

/** Returns the 0-based column index of a cell reference such as `AB7`. */
function parseColumnIndex(reference: string): number {
  const [letters] = /^[A-Z]{0,3}/.exec(reference)!;
  return [...letters].reduce((sum, letter) => 26 * sum + letter.charCodeAt(0) - 64, 0) - 1;
}

/** Returns, for each cell style index, whether it is a date or time format. */
async function readDateStyles(read: ArchiveEntryReader, path: string): Promise<boolean[]> {
  const formatCodes = new Map<string, string>();
  const isDateStyle: boolean[] = [];
  let isInCellStyles = false;
  await read(path, {
    open(name, { numFmtId, formatCode }) {
      if (name === "numFmt") formatCodes.set(numFmtId, formatCode);
      if (name === "cellXfs") isInCellStyles = true;
      if (name === "xf" && isInCellStyles) {
        isDateStyle.push(isDateFormat(Number(numFmtId), formatCodes.get(numFmtId)));
      }
    },
    close: (name) => void (name === "cellXfs" && (isInCellStyles = false)),
  });
  return isDateStyle;
}

/** What the sheets of a workbook share. */
interface WorkbookContext {
  strings: string[];
  isDateStyle: boolean[];
  uses1904Epoch: boolean;
}

function createSheetHandlers(
  file: string,
  { strings, isDateStyle, uses1904Epoch }: WorkbookContext,
  visit: RowVisitor,
): XmlHandlers {
  let [line, column, characters] = [0, 0, 0];
  let type: string | undefined;
  let isDate = false;
  let cells: string[] = [];
  return {
    open(name, { r: reference, t = "n", s: style = "0" }) {
      if (name === "row") [line, column, cells] = [Number(reference) || line + 1, -1, []];
      if (name === "c") [column, type] = [reference ? parseColumnIndex(reference) : column + 1, t];
      if (name === "c") isDate = t === "n" && isDateStyle[Number(style)];
    },
    close(name, text) {
      if (name === "row") visitCells(visit, line, cells);
      if (name !== "c" || text === "") return;
      while (cells.length < column) cells.push("");
      if (type === "s") cells[column] = strings[Number(text)] ?? "";
      else if (isDate) cells[column] = formatSerialDate(Number(text), uses1904Epoch) ?? text;
      else cells[column] = type === "b" ? String(text === "1") : unescapeCellText(text);
      // Any number of cells can reference one shared string, so the expanded size is bounded too.
      if ((characters += cells[column].length) > MAX_UNCOMPRESSED_BYTES)
        throw createTooLargeError(file);
    },
  };
}

export async function readXlsxTables(file: string): Promise<SourceTable[]> {
  const read = await openArchive(file);
  const parts = new Map<string, { kind: string; path: string }>();
  await read("xl/_rels/workbook.xml.rels", {
    open(name, { Id, Type = "", Target = "" }) {
      const path = posix.resolve("/xl", Target).slice(1);
      if (name === "Relationship") parts.set(Id, { kind: posix.basename(Type), path });
    },
  });
  const sheets: { name: string; path: string }[] = [];
  let uses1904Epoch = false;
  await read("xl/workbook.xml", {
    open(name, attributes) {
      if (name === "workbookPr") uses1904Epoch ||= ["1", "true"].includes(attributes.date1904);
      const id = Object.entries(attributes).find(([key]) => key.endsWith(":id"))?.[1];
      const part = name === "sheet" ? parts.get(id ?? "") : undefined;
      if (part?.kind === "worksheet") sheets.push({ name: attributes.name, path: part.path });
    },
  });
  const strings: string[] = [];
  const shared = [...parts.values()].find(({ kind }) => kind === "sharedStrings");
  if (shared) {
    await read(shared.path, {
      close: (name, text) => void (name === "si" && strings.push(unescapeCellText(text))),
    });
  }
  const styles = [...parts.values()].find(({ kind }) => kind === "styles");
  const isDateStyle = styles ? await readDateStyles(read, styles.path) : [];
  const context = { strings, isDateStyle, uses1904Epoch };
  const tables: SourceTable[] = [];
  for (const { name, path } of sheets) {
    const scan: RowScanner = (visit) => read(path, createSheetHandlers(file, context, visit));
    tables.push({ name, previewRows: await readPreviewRows(scan), scan });
  }
  return tables;
}
