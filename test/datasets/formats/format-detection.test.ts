import * as fc from "fast-check";
import { expect, test } from "vitest";
import { throwOnRowErrors } from "../../../datasets/formats/table.js";
import { readTextPairs } from "../../../datasets/formats/pair-file.js";
import { InputError } from "../../../common/errors.js";
import { createTemporaryFile } from "../../helpers/temporary-files.js";
import { createWorkbook } from "./xlsx-fixture.js";

async function readRows(source, options = {}) {
  const { pairs, rowErrors } = await readTextPairs(source, options);
  throwOnRowErrors(rowErrors);
  return pairs.map(({ text }) => [text.utterance, text.form]);
}

const ROWS = [
  ["find cafés", "f(a,b)"],
  ["well, 多少", 'n("x")'],
];
const HEADER = ["utterance", "form"];
const RECORDS = ROWS.map(([question, sql], id) => ({ id, question, sql, tags: [id] }));
const toJsonl = (items) => items.map((item) => JSON.stringify(item)).join("\n");
const addRowLabels = (cells) => Object.fromEntries(cells.map((cell, index) => [`q${index}`, cell]));
const getColumn = (index) => ROWS.map((row) => row[index]);
const toTsv = (rows) => rows.map((row) => row.join("\t")).join("\n");

test.each([
  ["a list of objects", "a.json", JSON.stringify(RECORDS, null, 2)],
  ["a list of lists", "a.json", JSON.stringify(ROWS)],
  ["a list in an object", "a.json", JSON.stringify({ v: 1, tags: ["a"], data: RECORDS })],
  ["numbered records", "a.json", JSON.stringify({ ...RECORDS })],
  [
    "numbered cells of columns",
    "a.json",
    JSON.stringify({ question: { ...getColumn(0) }, sql: { ...getColumn(1) } }),
  ],
  [
    "named columns beside their rows",
    "a.json",
    JSON.stringify({
      columns: ["sql", "question"],
      index: [0, 1],
      data: ROWS.map((row) => row.toReversed()),
    }),
  ],
  ["labeled records", "a.json", JSON.stringify(addRowLabels(RECORDS))],
  [
    "labeled cells of columns",
    "a.json",
    JSON.stringify({ sql: addRowLabels(getColumn(1)), question: addRowLabels(getColumn(0)) }),
  ],
  [
    "a list for each column",
    "a.json",
    JSON.stringify({ tags: ["a"], questions: getColumn(0), sql: getColumn(1) }),
  ],
  [
    "a list of objects named like a column",
    "a.json",
    JSON.stringify({ questions: RECORDS, sql: ["a"] }),
  ],
  ["JSON Lines", "a.jsonl", `\uFEFF${toJsonl(RECORDS).replace("\n", "\r\r")}\r`],
  ["JSON Lines by another name", "a.json", toJsonl(RECORDS)],
  ["Spider's names", "a.txt", toJsonl(ROWS.map(([question, query]) => ({ query, question })))],
  ["numbered rows", "a.tsv", toTsv(ROWS.map((row, index) => [index, "", ...row]))],
  ["weaker names", "a.tsv", toTsv([["source", "text", "form"], ...ROWS.map((r) => ["web", ...r])])],
  ["a workbook", "a.xlsx", createWorkbook({ Empty: [], One: ROWS })],
  [
    "a title",
    "a.xlsx",
    createWorkbook({ One: [["Pairs"], [], ...[HEADER, ...ROWS].map((r) => ["", ...r])] }),
  ],
  [
    "a sheet of notes",
    "a.xlsx",
    createWorkbook({ Notes: [["Read me"]], Pairs: [HEADER, ...ROWS] }),
  ],
])("%s gives the same pairs", async (_, name, contents) => {
  expect(await readRows(createTemporaryFile(name, contents))).toEqual(ROWS);
});

test("columns are chosen by name or number, and a sheet after #", async () => {
  const rows = ROWS.map(([utterance, form]) => [form, "note", utterance]);
  const workbook = createWorkbook({ A: [["Soll", "Notiz", "Frage"], ...rows], B: rows });
  const file = createTemporaryFile("a#1,2.xlsx", workbook);
  expect(await readRows(`${file}#a`, { utteranceColumn: "frage", formColumn: "Soll" })).toEqual(
    ROWS,
  );
  expect(await readRows(`${file}#B`, { utteranceColumn: "3", formColumn: "1" })).toEqual(ROWS);
  await expect(readRows(file)).rejects.toThrow(/holds "A", "B". Name one/);
  await expect(readRows(`${file}#A`, { formColumn: "Ist" })).rejects.toThrow(
    /line 1: none of "Soll"/,
  );
});

test("a data frame with numeric row and column keys is read in both orientations", async () => {
  const rows = [...ROWS, ["more", "g()"]];
  const byColumn = [0, 1].map((index) => ({ ...rows.map((row) => row[index]) }));
  for (const frame of [byColumn, rows.map((row) => ({ ...row }))]) {
    const file = createTemporaryFile("a.json", JSON.stringify({ ...frame }));
    expect(await readRows(file, { utteranceColumn: "1", formColumn: "2" })).toEqual(rows);
  }
});

test("column arrays must have equal lengths", async () => {
  const file = createTemporaryFile(
    "a.json",
    JSON.stringify({ question: getColumn(0), sql: ["f()"] }),
  );
  await expect(readRows(file)).rejects.toThrow('different lengths: 2 in "question" and 1 in "sql"');
});

test("parallel files are aligned by line and must have equal lengths", async () => {
  const [utterances, forms] = [0, 1].map((index) =>
    createTemporaryFile("a.txt", ROWS.map((row) => row[index]).join("\r\n\r\n")),
  );
  expect(await readRows(`${utterances},${forms}`)).toEqual(ROWS);
  await expect(readRows(`${utterances},${createTemporaryFile("b", "f()")}`)).rejects.toThrow(
    /at line 3 .* at line 1/,
  );
});

test("a form that is JSON keeps its numbers and the order of its keys", async () => {
  const form = '{"b":1.0,"2":[12345678901234567890,"é"]}';
  const written = '{ "b": 1.0,\n "2": [12345678901234567890, "\\u00e9"] }';
  const file = createTemporaryFile("a.json", `[{"text": "hi", "output": ${written}}]`);
  expect(await readRows(file)).toEqual([["hi", form]]);
});

test("a workbook's rich text, numbers and formulas are read as displayed", async () => {
  const rich = "<is><r><t>東</t></r><r><t>京_x0021_</t></r><rPh><t>とうきょう</t></rPh></is>";
  const sheet = `<row><c t="inlineStr">${rich}</c><c><f>6*7</f><v>42</v></c></row>`;
  expect(await readRows(createTemporaryFile("a.xlsx", createWorkbook({ A: sheet })))).toEqual([
    ["東京!", "42"],
  ]);
});

test.each([
  ["broken JSON", "a.json", '[\n{"text": "a",\n"form" "b"}]', /line 3: it is not valid JSON/],
  ["a broken line", "a.jsonl", `${toJsonl(RECORDS)}\n{"question"`, /line 3: it is not valid JSON/],
  ["a missing key", "a.json", '[{"text":"a","form":"b"},\n{"text":"c"}]', /line 2: it has no form/],
  ["unknown keys", "a.jsonl", '{"q":"a","a":"b"}', /none of "q", "a" .*--utterance-column/],
  ["deep nesting", "a.json", "[".repeat(100_000), /line 1: it nests deeper than/],
  ["an endless line", "a.csv", `a,b\n${"c".repeat(1_200_000)}`, /line 2: it is longer than/],
  ["a long cell", "a.tsv", `a\t${"c".repeat(50_001)}`, /line 1: the form has 50,001 char/],
  ["a failed formula", "a.csv", "a,f(x)\nb,#NAME?", /line 2: the form is a spreadsheet's error/],
  ["an unnamed column", "a.tsv", "aa\tf(x)\tnote\nbb\tg(x)\tnote", /line 1: it has 3 cells/],
  ["text as a workbook", "a.xlsx", "a,b", /not an xlsx workbook/],
  ["a cut sheet", "a.xlsx", createWorkbook({ A: "<row><c>" }), /damaged/],
  [
    "a zip bomb",
    "a.xlsx",
    createWorkbook({ A: ROWS }, { big: " ".repeat(11e6) }),
    /unpacks to more/,
  ],
])("%s is rejected with its cause", async (_, name, contents, message) => {
  const error = await readRows(createTemporaryFile(name, contents)).catch((error) => error);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toMatch(message);
});

test("every invalid row is reported, and later rows are still read", async () => {
  const text = 'utterance,form\na,f(x)\nb "c",f(x)\nd\ne,f(x,y)\n"f\ng",f(x)\nh,f(x)\n"i,f(x)';
  const { pairs, rowErrors } = await readTextPairs(createTemporaryFile("a.csv", text));
  expect(pairs.map(({ line }) => line)).toEqual([2, 6, 8]);
  expect(rowErrors.map(({ line }) => line)).toEqual([3, 4, 5, 9]);
});

test("line numbers are correct across chunk boundaries", async () => {
  // A row is 17 bytes, so some chunk ends inside a character, and some between CR and LF.
  const { pairs } = await readTextPairs(
    createTemporaryFile("a.tsv", "字字字 a\tf()\r\n".repeat(70_000)),
  );
  expect(pairs.at(-1).line).toBe(70_000);
  expect(new Set(pairs.map(({ text }) => text.utterance)).size).toBe(1);
});

test("arbitrary pairs round-trip through JSON, JSON Lines and xlsx", async () => {
  const cell = fc
    .string({ unit: fc.constantFrom(...`aé字😀,;"\\<&{[ \t\n`), maxLength: 8 })
    .map((text) => `x${text}y`);
  const rows = fc.array(fc.tuple(cell, cell), { minLength: 1, maxLength: 4 });
  const property = fc.asyncProperty(rows, async (rows) => {
    const records = rows.map(([utterance, form], id) => ({ id, utterance, form }));
    const files = {
      "a.json": JSON.stringify(records),
      "a.jsonl": toJsonl(records),
      "a.xlsx": createWorkbook({ A: [HEADER, ...rows] }),
    };
    for (const file of Object.entries(files))
      expect(await readRows(createTemporaryFile(...file))).toEqual(rows);
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test("arbitrary text yields pairs or an InputError", async () => {
  const pieces = [...'",;\t\n\r[]{}:a1 ', "utterance", "form", '"text":', "f(x)", "null"];
  const text = fc.string({ unit: fc.constantFrom(...pieces), maxLength: 14 });
  const name = fc.constantFrom("a.csv", "a.json", "a.jsonl", "a.txt");
  const property = fc.asyncProperty(name, text, async (name, text) => {
    await readRows(createTemporaryFile(name, text)).catch((e) =>
      expect(e).toBeInstanceOf(InputError),
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});
