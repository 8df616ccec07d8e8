import { rmSync, writeFileSync } from "node:fs";
import * as fc from "fast-check";
import { expect } from "vitest";
import { readBpeCodes, formatBpeCodes } from "../../datasets/formats/bpe-codes.js";
import { readMsparsRecords, formatMsparsRecord } from "../../datasets/formats/mspars-records.js";
import { InputError } from "../../common/errors.js";
import { BpeSegmenter, WORD_END } from "../../parser/tokenizers/bpe.js";
import { sweepSchema } from "../../protocol/api/sweep.js";
import { createTemporaryFile } from "../helpers/temporary-files.js";
import { defineFuzzTest, createMutatedBytesArbitrary, createMutatedTextArbitrary } from "./fuzz.js";

const path = createTemporaryFile("fuzzed.txt", "");

function readContents(read, contents) {
  // Overwriting an existing file would block on the disk.
  rmSync(path);
  writeFileSync(path, contents);
  return read(path);
}

const createFuzzOptions = (text, pieces) => ({
  input: fc.oneof(
    createMutatedTextArbitrary([text], pieces),
    createMutatedBytesArbitrary(fc.constant(Buffer.from(text))),
  ),
  runs: 500,
  ExpectedError: InputError,
});

const RECORDS = [
  ["who painted night harbour", "( lambda ?x ( mso:art.work.painter night_harbour ?x ) )"],
  ["where is elm row ||| how long is it", "( lambda ?x ( at elm_row ?x ) ) ||| ( size elm_row )"],
].map(([question, form], index) => ({
  id: index + 1,
  question,
  form,
  parameters: "a [0,1]",
  type: "t",
}));

defineFuzzTest(
  "mutated MSParS records are rejected or round-trip",
  createFuzzOptions(RECORDS.map(formatMsparsRecord).join("\n"), [
    ..."<>=\t\n2",
    " id=",
    "|||",
    "<question id=3>",
  ]),
  async (contents) => {
    const omitLines = (records) => records.map((record) => ({ ...record, line: 0 }));
    const records = await readContents(readMsparsRecords, contents);
    for (const { id, question } of records) expect(`${id} ${question}`).toMatch(/^\d+ \S/);
    const reread = await readContents(
      readMsparsRecords,
      records.map(formatMsparsRecord).join("\n"),
    ).catch(String);
    expect(omitLines(reread)).toEqual(omitLines(records));
  },
);

const CODES = "#version: 0.2\nl o\nlo w</w>\ne r</w>\nlo w\nlow er</w>\n< /\né 😀\n";

defineFuzzTest(
  "mutated BPE codes are rejected, or pass the sweep schema and segment words losslessly",
  createFuzzOptions(CODES, [..." \nlow", "</w>", "#version: 0.2"]),
  async (contents) => {
    const merges = await readContents(readBpeCodes, contents);
    expect(sweepSchema.shape.codes.parse(merges)).toEqual(merges);
    expect(await readContents(readBpeCodes, formatBpeCodes(merges)).catch(String)).toEqual(merges);
    const segmenter = new BpeSegmenter(merges);
    for (const word of ["lower", "low</w>", ...merges.map((merge) => merge.join("").trim())]) {
      const parts = segmenter
        .segmentWord(word)
        .flatMap((piece) => segmenter.splitIntoKnownPieces(piece, new Set()));
      expect(parts.join("")).toBe(word + WORD_END);
    }
  },
);
