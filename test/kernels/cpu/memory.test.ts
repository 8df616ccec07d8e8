import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ArenaScope } from "../../../kernels/arena-scope.js";
import { WasmHeap } from "../../../kernels/cpu/wasm-heap.js";
import { view } from "../../../kernels/tensor.js";
import { OPERATION_CASES } from "../operation-cases.js";
import { CPU_ENGINES, reproducibleEngine } from "../cpu-engines.js";
import { referenceEngine } from "../reference-engine.js";
import { runCase } from "../case-runner.js";

test("the heap allocates disjoint blocks, and coalesces freed ones", async () => {
  const operations = fc.array(
    fc.record({ bytes: fc.nat(200_000), freeIndex: fc.option(fc.nat(), { freq: 2 }) }),
    { maxLength: 60 },
  );
  const property = fc.property(operations, (operations) => {
    const heap = new WasmHeap();
    const first = heap.allocate(1);
    const blocks = [first];
    for (const { bytes, freeIndex } of operations) {
      if (freeIndex !== null && blocks.length > 0)
        heap.free(blocks.splice(freeIndex % blocks.length, 1)[0]);
      blocks.push(heap.allocate(bytes));
      expect(blocks.at(-1)!.bytes).toBeGreaterThanOrEqual(bytes);
      blocks.sort((a, b) => a.address - b.address);
      const ends = [...blocks.slice(1).map((block) => block.address), heap.floats.byteLength];
      expect(blocks.every((block, i) => block.address + block.bytes <= ends[i])).toBe(true);
    }
    blocks.forEach((block) => heap.free(block));
    expect(heap.allocate(20_000_000).address).toBe(first.address);
  });
  await fc.assert(property, { seed: 3, numRuns: 25 });
});

for (const { name, engine } of [...CPU_ENGINES, { name: "tensorflow", engine: referenceEngine }]) {
  describe.skipIf(!engine)(name, () => {
    test("overlapping views behave as one array does", async () => {
      const operations = fc.array(
        fc.record({ start: fc.nat(20), size: fc.integer({ min: 1, max: 20 }), value: fc.nat(3) }),
      );
      const property = fc.asyncProperty(operations, async (operations) => {
        const tensor = engine.allocate(1, 40);
        const model = new Float32Array(40);
        for (const { start, size, value } of operations) {
          const values = new Float32Array(size).map((_, i) => value && value + i);
          if (value) engine.write(view(tensor, start, 1, size), values);
          else engine.zero(view(tensor, start, 1, size));
          model.set(values, start);
          expect(await engine.read(view(tensor, size, 1, 13))).toEqual(
            model.slice(size, size + 13),
          );
        }
        expect(await engine.read(tensor)).toEqual(model);
        engine.release(tensor);
      });
      await fc.assert(property, { seed: 4, numRuns: 30 });
    });

    test("write and read copy at the time of the call", async () => {
      const tensor = engine.allocate(1, 2);
      const values = Float32Array.of(1, 2);
      engine.write(tensor, values);
      values.fill(9);
      const reading = engine.read(tensor);
      engine.zero(tensor);
      engine.release(tensor);
      expect([...(await reading)]).toEqual([1, 2]);
    });

    test("a double release throws", () => {
      const tensor = engine.allocate(1, 1);
      engine.release(tensor);
      expect(() => engine.release(tensor)).toThrow(/not allocated/);
    });
  });
}

for (const { name, engine } of CPU_ENGINES) {
  describe.skipIf(!engine)(name, () => {
    test("the arena keeps its contents as it grows, and reuses its memory after a rewind", async () => {
      const fill = async () => {
        using _scope = new ArenaScope(engine);
        const lastElements = [3e6, 2e6, 9e6, 5, 4e6].map((size, i) => {
          const lastElement = view(engine.allocateScratch(1, size), size - 1, 1, 1);
          engine.write(lastElement, Float32Array.of(i));
          return lastElement;
        });
        for (const [i, lastElement] of lastElements.entries())
          expect((await engine.read(lastElement))[0]).toBe(i);
        return lastElements;
      };
      const [first, second] = [await fill(), await fill()];
      expect(second.every((lastElement, i) => lastElement.buffer === first[i].buffer)).toBe(true);
    });

    test("operations give the same bytes after memory grows past 2 GB", async () => {
      const sampling = { seed: 5, maxSize: 60 };
      const runAllCases = async () => {
        const results = [];
        for (const run of Object.values(OPERATION_CASES))
          results.push(await runCase(engine, run, sampling));
        return results;
      };
      const before = await runAllCases();
      // The scratch is never touched, so it uses address space but no physical memory.
      using _scope = new ArenaScope(engine);
      engine.allocateScratch(1, 2 ** 29);
      expect(await runAllCases()).toEqual(before);
    });
  });
}

test("an allocation beyond 4 GB throws, and the engine stays usable", async () => {
  expect(() => reproducibleEngine.allocate(2 ** 15, 2 ** 15)).toThrow(/4 GB/);
  expect([...(await reproducibleEngine.read(reproducibleEngine.allocate(1, 2)))]).toEqual([0, 0]);
});

test("an out-of-range index throws before any kernel reads it", () => {
  const rows = { offsets: Int32Array.of(0, 1), ids: Int32Array.of(3), weights: Float32Array.of(1) };
  const [table, out] = [3, 1].map((rowCount) => reproducibleEngine.allocate(rowCount, 2));
  expect(() => reproducibleEngine.gather(table, rows, out)).toThrow(/index 3/);
});
