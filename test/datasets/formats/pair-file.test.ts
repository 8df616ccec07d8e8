import * as fc from "fast-check";
import { expect, test } from "vitest";
import { readPairs } from "../../../datasets/formats/pair-file.js";
import { InputError } from "../../../common/errors.js";
import { createLanguage } from "../../../parser/notation/language.js";
import { createTemporaryFile, createTemporaryDirectory } from "../../helpers/temporary-files.js";

const tokenize = (text) => text.match(/\S+/g) ?? [];
const language = {
  tokenizeUtterance: tokenize,
  parseForm: (text) => (createLanguage({ unorderedOperators: [] }).parseForm(text), tokenize(text)),
};
const readPath = async (path, options) =>
  (await readPairs(path, language, options)).map(({ utterance, form }) => ({ utterance, form }));
const readContents = (contents) => readPath(createTemporaryFile("pairs.txt", contents));
const createPair = (utterance, form) => ({ utterance: tokenize(utterance), form: tokenize(form) });

const [U1, F1, U2, F2] = ["find cafés", "f ( a , b )", "well, how many", 'n ( "x" )'];
const CLEAN = `${U1}\t${F1}\n${U2}\t${F2}`;
const CSV = `${U1},"${F1}"\n"${U2}","n ( ""x"" )"\n`;

test.each(
  Object.entries({
    clean: CLEAN,
    "a byte-order mark and CRLF": `\uFEFF${CLEAN.replace("\n", "\r\n")}\r\n`,
    "CR line ends": CLEAN.replace("\n", "\r"),
    "blank rows and stray spaces": `\n ${U1} \t ${F1}\t\n\t\t\n  \n${U2}\t${F2}  \n\n`,
    "a header": `Utterance\tLogical Form\n${CLEAN}`,
    "a title above the header": `Pairs, exported (May)\n\nquestion\tform\n${CLEAN}`,
    "a repeated header": `text\tform\n${U1}\t${F1}\ntext\tform\n${U2}\t${F2}`,
    "named columns among others": `id\tform\tutterance\tnote\n1\t${F1}\t${U1}\n2\t${F2}\t${U2}\tok`,
    "a spreadsheet's quotes": `"${U1}"\t${F1}\n"well,\nhow many"\t"n ( ""x"" )"`,
    commas: CSV,
    "commas and a title": `My pairs,\n,\nutterance,form\n${CSV}`,
    semicolons: `${U1};${F1}\n${U2};"n ( ""x"" )"`,
  }),
)("%s gives the same pairs", async (_, contents) => {
  expect(await readContents(contents)).toEqual([createPair(U1, F1), createPair(U2, F2)]);
});

test("literal quotes are preserved in a TSV file", async () => {
  expect(await readContents('"up" tickets\tf ( x )')).toEqual([
    createPair('"up" tickets', "f ( x )"),
  ]);
});

test.each([
  ["a missing form", `${CLEAN}\n\nlonely\n`, /pairs\.txt, line 4: it has no form/],
  ["a missing utterance", `${CLEAN}\n\tf ( )`, /line 3: it has no utterance/],
  ["a third cell", `${CLEAN}\na\tb\tc`, /line 3: it has 3 cells/],
  ["an unquoted comma", `a,f ( x )\nb,f ( x , y )`, /line 2: it has 3 cells/],
  ["an open quote", `${CLEAN}\n"a\tb\nc\td`, /line 3: a quotation mark/],
  ["a quote that swallows a row", `"a\tb\nc"\td`, /line 1: a quotation mark/],
  ["a cut form", `${CLEAN}\na\tf ( g ( x`, /line 3: the form .* its brackets/],
  ["two possible separators", "a,b;c\nd;e,f", /line 1: either commas or semicolons/],
  ["an unknown header", `Frage\tAntwort\n${CLEAN}`, /line 1: this looks like a header/],
  ["swapped columns", `${F1}\t${U1}`, /line 1: the form seems to come before/],
  ["two form columns", "text\tform\tsql\na\tb\tc", /line 1: only one of the columns/],
  ["a long utterance", `${"a ".repeat(1001)}\tf`, /line 1: .*1001 words.*limit is 1000/],
  ["a long form", `a\t${"f1 ".repeat(2001)}`, /line 1: .*2001 tokens.*limit is 2000/],
  ["no pairs", "utterance\tform\n", /holds no pairs/],
  ["UTF-16", Buffer.from(`\uFEFF${CLEAN}`, "utf16le"), /not UTF-8/],
])("%s is rejected with its cause", async (_, contents, message) => {
  const error = await readContents(contents).catch((error) => error);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toMatch(message);
});

test("a directory is rejected", async () => {
  await expect(readPath(createTemporaryDirectory())).rejects.toThrow(/it is a directory/);
});

test("arbitrary cells round-trip through spreadsheet quoting", async () => {
  const word = fc.string({ unit: fc.constantFrom(...`aé字,;"'\\`), minLength: 1, maxLength: 4 });
  const cell = fc.array(word, { minLength: 1, maxLength: 3 }).map((words) => words.join(" "));
  const rows = fc.array(fc.tuple(cell, cell), { minLength: 1, maxLength: 5 });
  const property = fc.asyncProperty(rows, fc.constantFrom(..."\t,;"), async (rows, separator) => {
    const quote = (text) =>
      text.includes('"') || text.includes(separator) ? `"${text.replaceAll('"', '""')}"` : text;
    const lines = [["utterance", "form"], ...rows].map((row) => row.map(quote).join(separator));
    expect(await readContents(lines.join("\r\n"))).toEqual(rows.map((row) => createPair(...row)));
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});
