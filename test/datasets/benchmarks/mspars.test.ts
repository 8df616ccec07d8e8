import * as fc from "fast-check";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readBpeCodes, formatBpeCodes } from "../../../datasets/formats/bpe-codes.js";
import { loadDataset } from "../../../datasets/benchmarks/load-dataset.js";
import { readMsparsRecords, formatMsparsRecord } from "../../../datasets/formats/mspars-records.js";
import { readTextPairs } from "../../../datasets/formats/pair-file.js";
import { countOccurrences } from "../../../common/collections.js";
import { prepareRunInput } from "../../../training/prepare-run-input.js";
import { learnBpeMerges, BpeSegmenter } from "../../../parser/tokenizers/bpe.js";
import { createTemporaryDirectory } from "../../helpers/temporary-files.js";
import {
  createLambdaForm,
  createPair,
  formatRecords,
  generateLiteralEntityPairs,
} from "./mspars-fixture.js";

const dataDir = process.env.SETNET_DATA_DIR;

function createFile(text, directory = createTemporaryDirectory()) {
  const path = join(directory, "file");
  writeFileSync(path, text);
  return path;
}

const TURNS = `${createLambdaForm("mso:f.director", "up_(_2009_)")} ||| ${createLambdaForm("mso:f.editor", "up_(_2009_)")}`;
const PAIRS = [
  createPair("who made up ( 2009 ) ||| who cut it?", TURNS, "multi-turn"),
  ...generateLiteralEntityPairs(2),
];
const TEXT = formatRecords(PAIRS);

test("multi-turn records round-trip", async () => {
  const records = await readMsparsRecords(
    createFile(`\uFEFF${TEXT.replace("<parameters", "$& id=7 x [1,1]")}\r\n`),
  );
  expect(records[0]).toMatchObject({ id: "1", line: 1, form: TURNS, type: "multi-turn" });
  expect(`${records.map(formatMsparsRecord).join("\n")}\n`).toBe(TEXT.replaceAll("\r", ""));
});

test("a file truncated within a record is rejected with a line of that record", async () => {
  const directory = createTemporaryDirectory();
  const [start, end] = [TEXT.indexOf("<question id=3>"), TEXT.lastIndexOf("\n=")];
  await fc.assert(
    fc.asyncProperty(fc.integer({ min: start + 1, max: end }), async (length) => {
      await expect(readMsparsRecords(createFile(TEXT.slice(0, length), directory))).rejects.toThrow(
        /line 1[1-4]: /,
      );
    }),
    { seed: 7, numRuns: 60 },
  );
});

test.each([
  [/<logical form id=2>.*\r\n/, "", "line 7: expected <logical form id=2>"],
  ["<parameters id=2>", "<parameters id=3>", "line 8: expected <parameters id=2>"],
  [/=+\r\n(?=<question id=2)/, "", "line 5: expected a separator line of = signs"],
  [/(?<=<question id=2>).*/, "", "line 6: the question is empty"],
  [/(?<=<logical form id=2>).*/, "", "line 6: the record has no logical form"],
])("a record in which %s is replaced is rejected", async (from, to, message) => {
  await expect(readTextPairs(createFile(TEXT.replace(from, to)))).rejects.toThrow(message);
});

test.skipIf(!dataDir)(
  "the split has 8,000 and 1,000 pairs, and a run sees none of the 1,000",
  async () => {
    const dataset = await loadDataset("mspars", { dataDir });
    expect([dataset.train.length, dataset.test.length]).toEqual([8000, 1000]);
    expect(new Set(dataset.test.map(({ type }) => type)).size).toBe(12);
    const input = prepareRunInput(dataset, {
      labeled: 8000,
      method: "self-train",
      seed: 1,
      set: {},
    });
    const corpus = new Set(input.unlabeled.map((words) => words.join(" ")));
    expect(corpus.size).toBeGreaterThan(71_000);
    expect(dataset.test.filter(({ utterance }) => corpus.has(utterance.join(" ")))).toEqual([]);
    expect(input.schema.filter((token) => !token.includes(":")).length).toBeLessThan(20);
  },
);

test("codes are read and written in subword-nmt's format", async () => {
  const text = "#version: 0.2\nl o\nlo w</w>\ne r</w>";
  const merges = await readBpeCodes(createFile(`${text.replaceAll("\n", "\r\n")}\r\n`));
  const segmenter = new BpeSegmenter(merges);
  expect(["low", "lower"].map((word) => segmenter.segmentWord(word))).toEqual([
    ["low "],
    ["lo", "w", "er "],
  ]);
  expect(formatBpeCodes(merges)).toBe(text);
  const learned = learnBpeMerges(
    countOccurrences(generateLiteralEntityPairs(50).flatMap(({ utterance }) => utterance)),
    99,
  );
  expect(await readBpeCodes(createFile(formatBpeCodes(learned)))).toEqual(learned);
});

test.each([
  ["l o\n", /line 1: codes start with "#version: 0.2"/],
  ["#version: 0.2\nl o\nlo w 12\n", /line 3: a merge is two pieces/],
  ["#version: 0.2\n", /has 0 merges/],
])("the codes %j are rejected", async (text, message) => {
  await expect(readBpeCodes(createFile(text))).rejects.toThrow(message);
});
