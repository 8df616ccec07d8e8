/** Headers in which some or all column names are not known aliases. */
import { expect, test } from "vitest";
import { readTextPairs } from "../../../datasets/formats/pair-file.js";
import { createTemporaryFile } from "../../helpers/temporary-files.js";
import { createWorkbook } from "./xlsx-fixture.js";

async function readRows(contents, options = {}, name = "a.csv") {
  const notices = [];
  const onNotice = (message) => notices.push(message);
  const { pairs, rowErrors } = await readTextPairs(createTemporaryFile(name, contents), {
    ...options,
    onNotice,
  });
  expect(rowErrors).toEqual([]);
  const rows = pairs.map(({ text }) => [text.utterance, text.form]);
  return { rows, notices: notices.join("\n") };
}

const ROWS = [
  ["go up, now", "go(up,1)"],
  ["go down", "go(down,2)"],
  ["stay", "wait(a,3)"],
];
const toCsv = (rows, extra = "") => rows.map((row) => row.join(";") + extra).join("\n");
const BY_NUMBER = { utteranceColumn: "1", formColumn: "2" };

test.each([
  ["Frage;Aufruf", "", BY_NUMBER, /"Frage", "Aufruf" is taken as a header/],
  ["Titel;\n;\nFrage;Aufruf (DSL)", "", BY_NUMBER, /line 3[^]*taken as a header/],
  ["Frage;Aufruf", "", { formColumn: "2" }, /header, and column "Frage" is taken as the utterance/],
  ["Titel\nFrage;Aufruf;Notiz", "", { formColumn: "Aufruf" }, /"Frage" is taken as the utterance/],
  ["Intents;;\n;;\nQuestion;API call;Notes", ";", {}, /"API call" is taken as the form/],
  ["By;Ann\nQuestion;API call;Notes", ";checked", {}, /"API call" is taken as the form/],
  ["Frage;Form;Nr", ";7", {}, /"Frage" is taken as the utterance/],
])("the header %j is detected, with a notice", async (header, extra, options, notice) => {
  const { rows, notices } = await readRows(`${header}\n${toCsv(ROWS, extra)}`, options);
  expect(rows).toEqual(ROWS);
  expect(notices).toMatch(notice);
});

test.each([
  ["Question;Old;New", ";f(x)", /line 2: none of "Question", "Old", "New" .*--form-column/],
  ["Frage;Form;Notiz", ";gut", /line 2: none of "Frage", "Form", "Notiz" .*--utterance-column/],
  ["Frage;Aufruf", "", /line 2: this looks like a header.*"Frage", "Aufruf".*--form-column/],
])("the ambiguous header %j is rejected", async (header, extra, message) => {
  await expect(readRows(`Title\n${header}\n${toCsv(ROWS, extra)}`)).rejects.toThrow(message);
});

test.each([
  [ROWS],
  [[["hilfe", "help"], ...Array(20).fill(ROWS[1]), ["was nun", "help"]]],
  [
    [
      ["yes", "answer"],
      ["hi", "greet"],
      ["no", "answer"],
    ],
  ],
  [[["hi", "greet"], ["message", "compose"], ...ROWS]],
])("a first pair is not mistaken for a header (%#)", async (rows) => {
  const tsv = rows.map((row) => row.join("\t")).join("\n");
  expect(await readRows(tsv, BY_NUMBER)).toEqual({ rows, notices: "" });
});

test("a JSON key is found by its values too", async () => {
  const records = ROWS.map(([question, call], id) => ({ id, call, question }));
  expect((await readRows(JSON.stringify(records), {}, "a.json")).rows).toEqual(ROWS);
});

test("a sheet with both column names takes precedence over a sheet with one", async () => {
  const Notes = [
    ["Question", "Who asked"],
    ["why", "Ann"],
  ];
  const workbook = createWorkbook({ Notes, Pairs: [["utterance", "form"], ...ROWS] });
  expect((await readRows(workbook, {}, "a.xlsx")).rows).toEqual(ROWS);
});

const COMMANDS = ["on", "off"].flatMap((state) =>
  ["hall", "porch", "attic"].flatMap((room) => [
    [`${room} lamp ${state}`, `light ${room} ${state}`],
    [`switch the ${room} fan ${state}`, `fan ${room} ${state}`],
  ]),
);

test.each([
  ["Satz;Befehl", {}],
  ["Satz;Befehl", BY_NUMBER],
  ["col1;col2", {}],
  ["what the user said;what to run", {}],
])("the unknown header %j above forms without brackets is rejected", async (header, options) => {
  await expect(readRows(`${header}\n${toCsv(COMMANDS)}`, options)).rejects.toThrow(
    /line 1: .* looks like a header.*--form-column/,
  );
});

test("forms without brackets are read under a header that is named, or under none", async () => {
  const byName = { utteranceColumn: "Satz", formColumn: "Befehl" };
  const expected = { rows: COMMANDS, notices: "" };
  expect(await readRows(`Satz;Befehl\n${toCsv(COMMANDS)}`, byName)).toEqual(expected);
  expect(await readRows(toCsv(COMMANDS))).toEqual(expected);
});

test("an ambiguous first row is read as a pair, with a notice", async () => {
  const { notices } = await readRows("Satz;Befehl\nlist files;ls\nwhere am I;pwd");
  expect(notices).toMatch(/line 1: "Satz", "Befehl" is read as a pair. If it is a header/);
});
