import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { createCpuEngine } from "../../kernels/cpu/cpu-engine.js";
import { BEAM_COLUMNS, MASKED_SCORE } from "../../kernels/engine.js";
import { computeChecksums, EXPECTED_CHECKSUMS } from "../../kernels/self-test.js";
import { compileKernels } from "../../kernels/node/wasm-module.js";
import { splitEvenly } from "../../common/collections.js";
import { createBeamCase, OPERATION_CASES, CASE_SAMPLINGS } from "./operation-cases.js";
import { CPU_ENGINES, reproducibleEngine } from "./cpu-engines.js";
import { getReferenceResult, referenceEngine, tf } from "./reference-engine.js";
import { findMismatches, type CaseSampling, type CaseResult, runCase } from "./case-runner.js";

function toBytes(result: CaseResult) {
  return Buffer.concat(Object.values(result).map((values) => new Uint8Array(values.buffer)));
}

const samplings = (maxSize: number) =>
  fc.record({ seed: fc.nat(), maxSize: fc.integer({ min: 1, max: maxSize }) });

for (const { name: engineName, engine } of CPU_ENGINES) {
  describe.skipIf(!engine)(engineName, () => {
    test.each(Object.keys(OPERATION_CASES))("%s matches the reference engine", async (name) => {
      const matches = async (sampling: CaseSampling) => {
        const result = await runCase(engine, OPERATION_CASES[name], sampling);
        expect(findMismatches(result, await getReferenceResult(name, sampling))).toEqual([]);
      };
      await fc.assert(fc.asyncProperty(samplings(24), matches), {
        seed: 1,
        numRuns: CASE_SAMPLINGS.length + 15,
        examples: CASE_SAMPLINGS.map((sampling) => [sampling]),
      });
    });

    test.each(Object.keys(OPERATION_CASES))(
      "%s gives the same bytes at any address, for any prior memory contents",
      async (name) => {
        const placements = fc.record({
          shift: fc.nat(),
          garbage: fc.constantFrom(NaN, Infinity, -3e38, 1e-42, 7),
        });
        const isSame = async (sampling: CaseSampling, placement) => {
          const run = OPERATION_CASES[name];
          const aligned = await runCase(engine, run, sampling, { shift: 0, garbage: 0 });
          const moved = await runCase(engine, run, sampling, placement);
          expect(toBytes(moved).equals(toBytes(aligned))).toBe(true);
        };
        await fc.assert(fc.asyncProperty(samplings(130), placements, isSame), {
          seed: 2,
          numRuns: 12,
        });
      },
    );

    test.each(["RMSProp step", "Adam step", "axpby"])(
      "%s gives the bytes of the plain build",
      async (name) => {
        for (const sampling of CASE_SAMPLINGS) {
          expect(await runCase(engine, OPERATION_CASES[name], sampling)).toEqual(
            await runCase(reproducibleEngine, OPERATION_CASES[name], sampling),
          );
        }
      },
    );
  });
}

describe("the reference engine", () => {
  test("gives the self-test's checksums", async () => {
    const computed = await computeChecksums(referenceEngine);
    expect(Object.keys(computed)).toEqual(Object.keys(EXPECTED_CHECKSUMS));
    for (const [name, checksum] of Object.entries(EXPECTED_CHECKSUMS))
      expect(computed[name] / checksum).toBeCloseTo(1, 4);
  });

  test.each(Object.keys(OPERATION_CASES))("%s leaks no tensor", async (name) => {
    const before = tf.memory().numTensors;
    for (const sampling of CASE_SAMPLINGS.slice(2, 6))
      await runCase(referenceEngine, OPERATION_CASES[name], sampling);
    expect(tf.memory().numTensors).toBe(before);
  });
});

test("margin prunes only extensions that are more than margin below the best", async () => {
  const [margin, width] = [2, 8];
  const search = async (sampling: CaseSampling, margin?: number) => {
    const beamCase = createBeamCase(false, { width, margin });
    const { out } = await runCase(reproducibleEngine, beamCase, sampling);
    const slots = splitEvenly([...out], out.length / BEAM_COLUMNS.cols);
    return splitEvenly(slots, slots.length / width);
  };
  const filterWithinMargin = (group: number[][]) =>
    group.filter(([score]) => score > group[0][0] - margin);
  const listUnmasked = (groups: number[][][]) =>
    groups.flat().filter(([score]) => score > MASKED_SCORE);
  let prunedCount = 0;
  for (const sampling of CASE_SAMPLINGS) {
    const [all, pruned] = [await search(sampling), await search(sampling, margin)];
    expect(pruned.map(filterWithinMargin)).toEqual(all.map(filterWithinMargin));
    prunedCount += listUnmasked(all).length - listUnmasked(pruned).length;
  }
  expect(prunedCount).toBeGreaterThan(0);
});

test("wide tiles give the bytes of narrow ones", async () => {
  const module = await compileKernels(false);
  const [narrow, wide] = [
    await createCpuEngine(module),
    await createCpuEngine(module, { wideVectors: true }),
  ];
  for (const name of ["linear", "linear on a prepacked weight", "lstm", "attention with heads"]) {
    for (const sampling of CASE_SAMPLINGS) {
      const expected = toBytes(await runCase(narrow, OPERATION_CASES[name], sampling));
      expect(toBytes(await runCase(wide, OPERATION_CASES[name], sampling)).equals(expected)).toBe(
        true,
      );
    }
  }
});
