import * as fc from "fast-check";
import { expect, test } from "vitest";
import { FreeListAllocator } from "../../kernels/free-list-allocator.js";

test("blocks never overlap, and freed blocks coalesce", async () => {
  const operations = fc.array(fc.record({ allocates: fc.boolean(), value: fc.nat(200) }), {
    size: "medium",
  });
  const checkInvariants = (operations) => {
    const allocator = new FreeListAllocator(32);
    const blocks = [];
    for (const { allocates, value } of operations) {
      if (allocates || blocks.length === 0) {
        const start = allocator.allocate(value);
        expect(blocks.filter((b) => b.start < start + value && start < b.end)).toEqual([]);
        blocks.push({ start, end: start + value });
      } else {
        allocator.free(blocks.splice(value % blocks.length, 1)[0].start);
      }
    }
    for (const { start } of blocks) allocator.free(start);
    expect(allocator.allocate(1e6)).toBe(0);
  };
  await fc.assert(fc.property(operations, checkInvariants), { seed: 1 });
});

test("a double free throws", () => {
  const allocator = new FreeListAllocator(32);
  const start = allocator.allocate(5);
  allocator.free(start);
  expect(() => allocator.free(start)).toThrow(/no block/);
});
