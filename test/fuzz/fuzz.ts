/** `SETNET_FUZZ=N` runs N times as many cases with a random seed; `SETNET_FUZZ_SEED` fixes it. */
import { randomInt } from "node:crypto";
import * as fc from "fast-check";
import { expect, test } from "vitest";

const { SETNET_FUZZ, SETNET_FUZZ_SEED } = process.env;
const seed = Number(SETNET_FUZZ_SEED ?? (SETNET_FUZZ ? randomInt(2 ** 31) : 1));

/**
 * `check` must return or throw an `ExpectedError`. Both outcomes must occur: a test whose inputs
 * are all rejected early would be vacuous.
 */
export function defineFuzzTest(title, { input, runs, ExpectedError }, check) {
  test(title, SETNET_FUZZ ? { timeout: 0 } : {}, async () => {
    const outcomes = new Set();
    const property = fc.asyncProperty(input, async (value) => {
      try {
        await check(value);
        outcomes.add("accepted");
      } catch (error) {
        if (!(error instanceof ExpectedError)) throw error;
        outcomes.add("rejected");
      }
    });
    await fc.assert(property, { seed, numRuns: runs * Number(SETNET_FUZZ ?? 1) });
    expect([...outcomes].sort()).toEqual(["accepted", "rejected"]);
  });
}

/** Applies 1 to 3 edits to a `sample`; each deletes or repeats a slice and inserts `piece`s. */
function createMutatedArbitrary(sample, piece) {
  const edit = fc.record({
    position: fc.noBias(fc.nat()),
    length: fc.oneof({ arbitrary: fc.nat(2), weight: 4 }, fc.nat(60)),
    copies: fc.constantFrom(0, 0, 0, 1, 2, 30),
    pieces: fc.array(piece, { maxLength: 2 }),
  });
  const applyEdit = (items, { position, length, copies, pieces }) => {
    const start = position % (items.length + 1);
    const repeated = Array(copies).fill(items.slice(start, start + length));
    return [items.slice(0, start), ...repeated, pieces, items.slice(start + length)].flat();
  };
  return fc
    .tuple(sample, fc.array(edit, { minLength: 1, maxLength: 3 }))
    .map(([items, edits]) => edits.reduce(applyEdit, [...items]));
}

export const createMutatedBytesArbitrary = (sample) =>
  createMutatedArbitrary(sample, fc.noBias(fc.nat(255))).map((bytes) => Buffer.from(bytes));

const EDGE_CASES = [
  ..." \t\n\r\0\\\u0301\ud800\ufeff\u2028😀",
  "__proto__",
  "constructor",
  "-1",
  "1e999",
];

/** `pieces` are syntax of the format under test. `EDGE_CASES` and random text are mixed in. */
export function createMutatedTextArbitrary(samples, pieces) {
  const piece = fc.oneof(
    { arbitrary: fc.constantFrom(...pieces), weight: 4 },
    fc.constantFrom(...EDGE_CASES),
    fc.string({ unit: "binary", maxLength: 2 }),
  );
  return createMutatedArbitrary(fc.constantFrom(...samples), piece).map((parts) => parts.join(""));
}
