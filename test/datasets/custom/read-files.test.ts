import * as fc from "fast-check";
import { expect, test, vi } from "vitest";
import { PretrainedEmbeddings } from "../../../datasets/pretrained-embeddings.js";
import { BottomKLineSampler } from "../../../datasets/formats/line-sampler.js";
import { createDataReport } from "../../../datasets/custom/data-report.js";
import { createCustomDataset } from "../../../datasets/custom/create-dataset.js";
import { readCustomData } from "../../../datasets/custom/read-files.js";
import { readUnlabeledCorpus } from "../../../datasets/formats/unlabeled-file.js";
import { createTemporaryFile } from "../../helpers/temporary-files.js";
import { createWorkbook } from "../formats/xlsx-fixture.js";

const readUnlabeled = async (file, options) => [
  ...(await readUnlabeledCorpus(file, options)).counts.keys(),
];

const UTTERANCES = ["well, how many", '"up" tickets', "where is it, then"];
const CSV = ['"well, how many"', '"""up"" tickets"', '"where is it, then"'];

test.each([
  ["lines", "a.txt", `\uFEFF${UTTERANCES.join("\r\r")}\rwell,  how\tmany `],
  ["one column", "a.csv", CSV.join("\n")],
  ["one column with a title", "a.csv", `Our log\n\nQuestion\n${CSV.join("\n")}`],
  ["bare commas below a header", "a.csv", `text\n${UTTERANCES.join("\n")}`],
  ["named columns", "a.csv", `user,query\n${CSV.map((text) => `ann,${text}`).join("\n")}`],
  ["times", "a.log", UTTERANCES.map((text) => `2024-01-02T03:04:05Z\t${text}`).join("\n")],
  ["pairs", "a.tsv", UTTERANCES.map((text) => `${text}\tf(x)`).join("\n")],
  ["strings", "a.json", JSON.stringify(UTTERANCES)],
  ["objects", "a.log", UTTERANCES.map((text) => JSON.stringify({ at: 1, text })).join("\n")],
  ["a workbook", "a.xlsx", createWorkbook({ A: UTTERANCES.map((text) => [text]) })],
])("an unlabeled file of %s yields its distinct utterances", async (_, name, contents) => {
  expect(await readUnlabeled(createTemporaryFile(name, contents))).toEqual(UTTERANCES);
});

test("unusable unlabeled rows cause a notice, and an ambiguous column is rejected", async () => {
  const onNotice = vi.fn();
  const file = createTemporaryFile("a.csv", `id,text\n1,${"字".repeat(1001)}\n2,\n3,fine`);
  expect(await readUnlabeled(file, { onNotice })).toEqual(["fine"]);
  expect(onNotice.mock.calls[0][0]).toMatch(/line 2: .*1001 words.* left out, as are 1 more/);
  const ambiguous = createTemporaryFile("a.csv", "ann,hello there\nbob,good day");
  await expect(readUnlabeled(ambiguous)).rejects.toThrow(/line 1: .*--unlabeled-column/);
  expect(await readUnlabeled(ambiguous, { unlabeledColumn: "1" })).toEqual(["ann", "bob"]);
});

test("a sample is bounded, counts its lines, and does not depend on their order", async () => {
  const sampleLines = (lines) => {
    const sampler = new BottomKLineSampler(10);
    for (const line of lines) sampler.add(line);
    return sampler.finish().counts;
  };
  const linesArbitrary = fc.array(fc.nat(60).map(String), { maxLength: 200, size: "max" });
  const property = fc.property(linesArbitrary, (lines) => {
    const counts = sampleLines(lines);
    expect(counts).toEqual(sampleLines(lines.toSorted()));
    expect(counts.size).toBe(Math.min(10, new Set(lines).size));
    for (const [line, n] of counts) expect(lines.filter((l) => l === line)).toHaveLength(n);
  });
  await fc.assert(property, { seed: 1 });
});

const createTrainPairs = (form) => [{ utterance: "Cities running trains", form }];

test.each([
  ["a.csv", "Type,Name,Value\ncity,New York,nyc\n,Oslo", { type: "city", value: "nyc" }, {}],
  ["a.txt", "New York\tcity\nOslo", { type: "city" }, {}],
  ["a.json", '{"city": ["New York"], "port": ["Oslo"]}', { type: "city" }, { type: "port" }],
])("entities are read from %s", async (name, contents, first, second) => {
  const entities = createTemporaryFile(name, contents);
  const { data } = await readCustomData({ train: createTrainPairs("f(x)"), entities });
  expect(data.entities).toEqual([
    { name: "New York", ...first },
    { name: "Oslo", ...second },
  ]);
});

test.each([
  ["[IN:go [SL:city a ] ]", "SL:day\n[IN:stop", "SL:city", ["[IN:stop", "[SL:day"], "[SL:city"],
  ['{"city": "a"}', 'day:\n"stop"', "city", ['"day":', '"stop"'], '"city":'],
  ["go(city('a'))", "day\nstop(now)", "day", ["day", "now", "stop"], "day"],
])("schema and lexicon are tokenized like %s", async (form, names, name, schema, token) => {
  const { data } = await readCustomData({
    train: createTrainPairs(form),
    schema: createTemporaryFile("schema.txt", names),
    lexicon: createTemporaryFile("lexicon.csv", `word,token\nbig town,${name}`),
  });
  expect(data).toMatchObject({ schema, lexicon: [["big town", token]] });
});

test("plain words get vectors with and without stemming", async () => {
  const { data } = await readCustomData({ train: createTrainPairs("f(x)"), unlabeled: ["run"] });
  const file = createTemporaryFile(
    "vectors.txt",
    "city 1 1\nRunning 2 2\ncities 3 3\nrun 4 4\nno 5 5",
  );
  const { vectors } = await (
    await PretrainedEmbeddings.open(file, vi.fn())
  ).attachVectors(createCustomDataset(data));
  const firstComponents = Object.fromEntries([...vectors].map(([word, [first]]) => [word, first]));
  expect(firstComponents).toEqual({ citi: 1, running: 2, cities: 3, run: 4 });
});

test("the data report has invalid rows, duplicates, conflicts, overlap and the lexicon", async () => {
  const rows = [
    "big rivers\t(and (big $x) (river $x))",
    "Big rivers?\t(and (river $y) (big $y))",
    "lakes\t(lake $x",
    "small lakes\t(and (small $x) (lake $x))",
    "small lakes\t(lake $x)",
    "nothing",
  ];
  const train = createTemporaryFile("a.tsv", rows.join("\n"));
  const heldOut = [{ utterance: "BIG RIVERS", form: "(big $x)" }];
  expect(createDataReport(await readCustomData({ train, test: heldOut }))).toMatchObject({
    pairs: 4,
    distinctUtterances: 2,
    problems: [{ line: 3, cause: expect.stringMatching(/do not balance/) }, { line: 6 }],
    repeats: [{ lines: [1, 2] }],
    conflicts: [{ forms: [{ lines: [4] }, { lines: [5] }] }],
    test: { overlap: [{ line: 1, trainLine: 1, sameForm: false }] },
    lexicon: expect.arrayContaining([{ word: "rivers", tokens: ["river"] }]),
  });
});
