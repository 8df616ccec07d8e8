/** First-fit allocator of address ranges, which coalesces freed blocks. */
export class FreeListAllocator {
  /** Sorted by address and never adjacent. The last one is unbounded. */
  private readonly freeBlocks: { start: number; end: number }[];
  private readonly blockEnds = new Map<number, number>();

  constructor(
    private readonly alignment: number,
    baseAddress = 0,
  ) {
    this.freeBlocks = [{ start: baseAddress, end: Infinity }];
  }

  /** `ensureCapacity` receives the block's end address. If it throws, nothing is allocated. */
  allocate(size: number, ensureCapacity?: (end: number) => void): number {
    const alignedSize = Math.ceil(Math.max(size, 1) / this.alignment) * this.alignment;
    const index = this.freeBlocks.findIndex((block) => block.end - block.start >= alignedSize);
    const block = this.freeBlocks[index];
    const { start } = block;
    ensureCapacity?.(start + size);
    block.start += alignedSize;
    if (block.start === block.end) this.freeBlocks.splice(index, 1);
    this.blockEnds.set(start, start + alignedSize);
    return start;
  }

  free(start: number): void {
    const end = this.blockEnds.get(start);
    if (end === undefined) throw new RangeError(`no block starts at address ${start}`);
    this.blockEnds.delete(start);
    const index = this.freeBlocks.findIndex((block) => block.start >= end);
    if (this.freeBlocks[index].start === end) this.freeBlocks[index].start = start;
    else this.freeBlocks.splice(index, 0, { start, end });
    if (index > 0 && this.freeBlocks[index - 1].end === start) {
      this.freeBlocks[index - 1].end = this.freeBlocks[index].end;
      this.freeBlocks.splice(index, 1);
    }
  }
}
