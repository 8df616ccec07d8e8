/** The format of NLPCC 2019 shared task 2: records of four tagged lines and a separator line. */
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { InputError } from "../../common/errors.js";
import { formatInteger } from "../../common/format.js";
import { MAX_ROWS } from "./limits.js";
import { createLineError } from "./table.js";
import { readTextFile } from "./text-file.js";

interface MsparsRecord {
  id: string;
  /** The line number of the question. */
  line: number;
  /** In this and the following fields, `|||` separates the turns of a multi-turn question. */
  question: string;
  /** This and the following fields are empty in the published test set. */
  form: string;
  parameters: string;
  type: string;
}

const TAGS = {
  question: "question",
  form: "logical form",
  parameters: "parameters",
  type: "question type",
} as const;
const FIELDS = Object.keys(TAGS) as (keyof typeof TAGS)[];
const RECORD_SEPARATOR = "=".repeat(50);

/** False for a pipe, which cannot be read twice. */
export async function isMsparsFile(path: string): Promise<boolean> {
  if (!(await stat(path).catch(() => undefined))?.isFile()) return false;
  const start = await text(createReadStream(path, { end: 100 })).catch(() => "");
  return /^\s*<question id=/.test(start);
}

export async function readMsparsRecords(path: string): Promise<MsparsRecord[]> {
  const lines = (await readTextFile(path))
    .split("\n")
    .map((text, index) => ({ text: text.trim(), line: index + 1 }))
    .filter(({ text }) => text !== "");
  if (lines.length === 0) throw new InputError(`${path} holds no records.`);
  const records: MsparsRecord[] = [];
  for (let index = 0; index < lines.length;) {
    const { line } = lines[index];
    const readLine = (expected: string, pattern: RegExp): string[] => {
      const found = lines.at(index++);
      if (!found) throw createLineError(path, line, `the record is cut short before ${expected}`);
      const match = pattern.exec(found.text);
      if (!match) throw createLineError(path, found.line, `expected ${expected}`);
      return match.slice(1);
    };
    const record = { id: "", line } as MsparsRecord;
    for (const field of FIELDS) {
      const tag = `<${TAGS[field]} id=`;
      // A few published tags have extra text before their id: <parameters id=5 2 [2,2] id=5758>.
      const pattern = new RegExp(
        `^${tag}(?:[^\\t]*? id=)??(${record.id || "\\d+"})>\\s*(.*)$`,
        "s",
      );
      [record.id, record[field]] = readLine(`${tag}${record.id || "N"}>`, pattern);
    }
    readLine("a separator line of = signs", /^=+$/);
    if (!record.question) throw createLineError(path, line, "the question is empty");
    if (records.push(record) > MAX_ROWS) {
      const cause = `there are more records than the limit of ${formatInteger(MAX_ROWS)}`;
      throw createLineError(path, line, cause);
    }
  }
  return records;
}

export function formatMsparsRecord(record: Omit<MsparsRecord, "line">): string {
  const lines = FIELDS.map((field) =>
    `<${TAGS[field]} id=${record.id}>\t${record[field]}`.trimEnd(),
  );
  return [...lines, RECORD_SEPARATOR].join("\n");
}
