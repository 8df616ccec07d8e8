import * as fc from "fast-check";
import { expect, test } from "vitest";
import { readLineBatches } from "../../../datasets/formats/text-file.js";

test("lines do not depend on chunk boundaries", async () => {
  const chunks = fc.array(fc.string({ unit: fc.constantFrom("a", "b", "\n") }));
  const property = fc.asyncProperty(chunks, async (chunks) => {
    const lines = [];
    for await (const batch of readLineBatches(chunks, 3)) lines.push(...batch);
    const expected = chunks.join("").match(/.*\n|.+/g) ?? [];
    expect(lines).toEqual(expected.map((line) => line.trimEnd().slice(0, 4)));
  });
  await fc.assert(property, { seed: 1 });
});

test("an unterminated line is yielded as soon as it exceeds maxLength", async () => {
  function* generateChunks() {
    for (;;) yield "ab";
  }
  expect((await readLineBatches(generateChunks(), 4).next()).value).toEqual(["ababa"]);
});
