/** Allocates blocks of a WebAssembly memory, which it grows on demand. */
import { FreeListAllocator } from "../free-list-allocator.js";

export const FLOAT_BYTES = 4;
/** A cache line. */
const ALIGNMENT = 64;
const PAGE_BYTES = 65536;
const MIN_GROWTH_PAGES = 256;
const MAX_PAGES = 65536;
/** Reserved at both ends: the kernels' static data at the start, and SIMD over-reads at the end. */
const GUARD_BYTES = PAGE_BYTES;

export interface HeapBlock {
  readonly address: number;
  readonly bytes: number;
}

export function alignBytes(bytes: number): number {
  return Math.ceil(bytes / ALIGNMENT) * ALIGNMENT;
}

export class WasmHeap {
  readonly memory = new WebAssembly.Memory({ initial: 2 });
  /** Growing the memory detaches these views: do not hold them across an allocation. */
  floats = new Float32Array(this.memory.buffer);
  integers = new Int32Array(this.memory.buffer);
  private readonly allocator = new FreeListAllocator(ALIGNMENT, GUARD_BYTES);
  private readonly allocatedBlocks = new Set<HeapBlock>();

  allocate(requestedBytes: number): HeapBlock {
    const bytes = alignBytes(Math.max(requestedBytes, 1));
    const address = this.allocator.allocate(bytes, (end) => this.ensureCapacity(end + GUARD_BYTES));
    const block = { address, bytes };
    this.allocatedBlocks.add(block);
    return block;
  }

  free(block: HeapBlock): void {
    if (!this.allocatedBlocks.delete(block)) throw new Error("the released block is not allocated");
    this.allocator.free(block.address);
  }

  private ensureCapacity(end: number): void {
    if (end <= this.floats.byteLength) return;
    const pageCount = Math.ceil(end / PAGE_BYTES);
    if (pageCount > MAX_PAGES)
      throw new RangeError(
        "this needs more than the 4 GB that WebAssembly can address. Try a smaller model or shardSize",
      );
    // Grow in large steps: most growths trigger a full GC in V8, and untouched pages are free.
    const extraPages = Math.max(MIN_GROWTH_PAGES, pageCount >> 1);
    this.memory.grow(
      Math.min(pageCount + extraPages, MAX_PAGES) - this.floats.byteLength / PAGE_BYTES,
    );
    this.floats = new Float32Array(this.memory.buffer);
    this.integers = new Int32Array(this.memory.buffer);
  }
}
