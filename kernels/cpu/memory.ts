/** Tensors in WebAssembly memory: a heap block per long-lived tensor, and a bump-allocated arena. */
import type { TensorMemory } from "../engine.js";
import { createTensor, numel, type Tensor, validateWriteLength } from "../tensor.js";
import { alignBytes, type HeapBlock, FLOAT_BYTES, type WasmHeap } from "./wasm-heap.js";

const CHUNK_BYTES = 16 * 2 ** 20;

/** The arena is the concatenation of its chunks. A mark and `start` are byte offsets into it. */
interface ArenaChunk {
  block: HeapBlock;
  start: number;
}

export function getAddress(tensor: Tensor): number {
  return (tensor.buffer as HeapBlock).address + tensor.offset * FLOAT_BYTES;
}

export function getRowBytes(tensor: Tensor): number {
  return tensor.cols * FLOAT_BYTES;
}

export function getByteLength(tensor: Tensor): number {
  return numel(tensor) * FLOAT_BYTES;
}

export class CpuMemory implements TensorMemory {
  private readonly chunks: ArenaChunk[];
  private current = 0;
  private top = 0;

  constructor(readonly heap: WasmHeap) {
    this.chunks = [{ block: heap.allocate(CHUNK_BYTES), start: 0 }];
  }

  allocate(rows: number, cols: number): Tensor {
    const tensor = createTensor(this.heap.allocate(rows * cols * FLOAT_BYTES), 0, rows, cols);
    this.zero(tensor);
    return tensor;
  }

  release(tensor: Tensor): void {
    this.heap.free(tensor.buffer as HeapBlock);
  }

  allocateScratch(rows: number, cols: number): Tensor {
    const bytes = alignBytes(rows * cols * FLOAT_BYTES);
    let chunk = this.chunks[this.current];
    if (this.top + bytes > chunk.start + chunk.block.bytes) chunk = this.advanceChunk(bytes);
    const offset = (this.top - chunk.start) / FLOAT_BYTES;
    this.top += bytes;
    return createTensor(chunk.block, offset, rows, cols);
  }

  mark(): number {
    return this.top;
  }

  rewind(mark: number): void {
    if (mark > this.top) throw new RangeError(`mark: expected at most ${this.top}, got ${mark}`);
    this.top = mark;
    while (this.chunks[this.current].start > mark) this.current--;
  }

  write(target: Tensor, values: Float32Array): void {
    validateWriteLength(target, values);
    this.heap.floats.set(values, getAddress(target) / FLOAT_BYTES);
  }

  async read(source: Tensor, into = new Float32Array(numel(source))): Promise<Float32Array> {
    into.set(this.getFloatView(source));
    return into;
  }

  zero(target: Tensor): void {
    const start = getAddress(target) / FLOAT_BYTES;
    this.heap.integers.fill(0, start, start + numel(target));
  }

  copy(source: Tensor, target: Tensor): void {
    const start = getAddress(source) / FLOAT_BYTES;
    this.heap.integers.copyWithin(getAddress(target) / FLOAT_BYTES, start, start + numel(source));
  }

  /** Valid until the next allocation, which may grow the memory. */
  getFloatView(tensor: Tensor): Float32Array {
    const start = getAddress(tensor) / FLOAT_BYTES;
    return this.heap.floats.subarray(start, start + numel(tensor));
  }

  /** Copies indices into the arena and returns their address. Kernels do no bounds checks. */
  writeIndices(values: ArrayLike<number>, limit: number): number {
    const address = getAddress(this.allocateScratch(values.length, 1));
    const { integers } = this.heap;
    for (let i = 0, start = address / FLOAT_BYTES; i < values.length; i++) {
      if (!(values[i] >= 0 && values[i] < limit))
        throw new RangeError(`index ${values[i]} is outside [0, ${limit})`);
      integers[start + i] = values[i];
    }
    return address;
  }

  private advanceChunk(bytes: number): ArenaChunk {
    const { start, block } = this.chunks[this.current];
    const next = this.current + 1;
    if (!(this.chunks[next]?.block.bytes >= bytes)) {
      for (const chunk of this.chunks.splice(next)) this.heap.free(chunk.block);
      this.chunks.push({
        block: this.heap.allocate(Math.max(bytes, CHUNK_BYTES)),
        start: start + block.bytes,
      });
    }
    this.current = next;
    this.top = this.chunks[next].start;
    return this.chunks[next];
  }
}
