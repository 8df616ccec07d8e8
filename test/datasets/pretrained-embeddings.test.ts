import * as fc from "fast-check";
import { gzipSync } from "node:zlib";
import { expect, test, vi } from "vitest";
import { PretrainedEmbeddings } from "../../datasets/pretrained-embeddings.js";
import { readVectorFile } from "../../datasets/formats/word-vector-file.js";
import { InputError } from "../../common/errors.js";
import { createTemporaryFile, createTemporaryDirectory } from "../helpers/temporary-files.js";

const createPair = (utterance) => ({ utterance: utterance.split(" "), form: [] });
const dataset = {
  name: "mine",
  train: [createPair("largest citi in s0 border")],
  test: [createPair("river")],
};
const createFile = (contents) => createTemporaryFile("vectors.txt", contents);

async function loadVectors(path, notify = () => {}) {
  const { vectors } = await (await PretrainedEmbeddings.open(path, notify)).attachVectors(dataset);
  return Object.fromEntries(vectors);
}

test("a word takes the first vector that matches it or its stem, except placeholders and test words", async () => {
  const notify = vi.fn();
  const path = createFile(
    "In 1 2\nriver 0 0\ncities 3 4\nin 0 0\nciti 0 0\ns0 0 0\n. . . 0 0\nlargest -5e-1 .25\n",
  );
  expect(await loadVectors(path, notify)).toEqual({
    in: [1, 2],
    citi: [3, 4],
    largest: [-0.5, 0.25],
  });
  expect(notify).toHaveBeenCalledExactlyOnceWith(
    expect.stringContaining("3 of the 4 words of mine"),
  );
});

test.each([
  ["4 2\n 9 9\nin 1 2\nborder 66 9 9\nlargest 3 4\n", 2],
  [" 0.9 9\nin 1 2\nborder 66 9 9\nlargest 3 4\n", 1],
])(
  "rows with a blank word, or one that ends in a number, are skipped and counted: %j",
  async (text, line) => {
    const notify = vi.fn();
    expect(await loadVectors(createFile(text), notify)).toEqual({ in: [1, 2], largest: [3, 4] });
    expect(notify).toHaveBeenCalledWith(expect.stringContaining(`: 2. The first is line ${line}.`));
  },
);

test("words that are not stemmed keep their own vectors", async () => {
  const embeddings = await PretrainedEmbeddings.open(createFile("rivers 1 2\nriver 3 4"), () => {});
  const { vectors } = await embeddings.attachVectors({
    ...dataset,
    train: [createPair("river rivers")],
  });
  expect(Object.fromEntries(vectors)).toEqual({ rivers: [1, 2], river: [3, 4] });
});

test("arbitrary vectors round-trip across chunks, with or without a word2vec header", async () => {
  const word = fc.string({ unit: fc.constantFrom(..."aé語7.\u00a0"), minLength: 1 });
  const vector = fc.array(
    fc.float({ noNaN: true, noDefaultInfinity: true }).map((x) => x + 0),
    { minLength: 3, maxLength: 3 },
  );
  const layout = fc.record({
    hasHeader: fc.boolean(),
    gap: fc.constantFrom(" ", "\t"),
    end: fc.constantFrom("\n", "\r\n", " \n", "\n\n"),
  });
  const rows = fc.array(fc.tuple(word, vector), { minLength: 5 });
  const property = fc.asyncProperty(rows, layout, async (sampledRows, { hasHeader, gap, end }) => {
    const expected = Array(300).fill(sampledRows).flat();
    const lines = [
      ...(hasHeader ? [[expected.length, 3]] : []),
      ...expected.map((row) => row.flat()),
    ];
    const path = createFile(lines.map((fields) => fields.join(gap)).join(end));
    const actual = await Array.fromAsync(readVectorFile(path), (line) => [
      line.word,
      line.parseVector(),
    ]);
    expect(JSON.stringify(actual)).toBe(JSON.stringify(expected));
  });
  await fc.assert(property, { seed: 1, numRuns: 12 });
});

test.each([
  [/no such file/, `${createTemporaryDirectory()}/absent.txt`],
  [/is empty/, createFile("\n")],
  [/Unpack a zip or gzip archive/, createFile(gzipSync("in 1 2"))],
  [/line 1: expected a word and its numbers/, createFile("in,1,2")],
  [/line 2: the vector has dimension 1,.*implies 2/, createFile("a 1 2\nb 1")],
  [/line 2: the vector has dimension 3,.*implies 2/, createFile("9 2\nb 1 2 3")],
  [/line 2: "0,5" is not a number/, createFile("a 1 2\nb 1 0,5")],
  [/line 1: a number is too large/, createFile("in 1e39 2")],
  [/line 1: it is longer than/, createFile("a".repeat(300_000))],
  [/has none of the words of mine/, createFile("a 1 2")],
])("an invalid file is rejected with %s", async (message, path) => {
  const error = await loadVectors(path).catch((error) => error);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toMatch(message);
});
