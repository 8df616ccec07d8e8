/** Tensors as ranges of the `heap` buffer. A tensor's `offset` is its address, stable across growth. */
import type { TensorMemory } from "../engine.js";
import { createTensor, numel, type Tensor, validateWriteLength } from "../tensor.js";
import { FreeListAllocator } from "../free-list-allocator.js";
import { defineElementwiseKernel } from "./define-kernel.js";
import type { CommandQueue } from "./command-queue.js";

/** Writes of up to this many floats go in the batch's upload. Larger ones use `writeBuffer`. */
const MAX_BATCHED_WRITE = 1 << 16;

/** In floats: 128 bytes, the cache line of most GPUs. */
const ALIGNMENT = 32;

const WRITE_KERNEL = defineElementwiseKernel({
  name: "write",
  parameters: { size: "u32", values: "array", out: "tensor" },
  body: /* wgsl */ `heap[p.out + i] = bitcast<f32>(uploads[p.values + i]);`,
});

const COPY_KERNEL = defineElementwiseKernel({
  name: "copy",
  parameters: { size: "u32", source: "tensor", out: "tensor" },
  body: /* wgsl */ `heap[p.out + i] = heap[p.source + i];`,
});

export class DeviceMemory implements TensorMemory {
  private readonly allocator = new FreeListAllocator(ALIGNMENT);
  private readonly growHeap = (end: number): void => this.queue.ensureCapacity("heap", 4 * end);
  private readonly arena: Tensor[] = [];

  constructor(readonly queue: CommandQueue) {}

  allocate(rows: number, cols: number): Tensor {
    const tensor = this.allocateUninitialized(rows, cols);
    this.zero(tensor);
    return tensor;
  }

  release(tensor: Tensor): void {
    this.allocator.free(tensor.offset);
  }

  allocateScratch(rows: number, cols: number): Tensor {
    const tensor = this.allocateUninitialized(rows, cols);
    this.arena.push(tensor);
    return tensor;
  }

  mark(): number {
    return this.arena.length;
  }

  rewind(mark: number): void {
    for (const tensor of this.arena.splice(mark)) this.release(tensor);
  }

  write(target: Tensor, values: Float32Array): void {
    const size = values.length;
    validateWriteLength(target, values);
    if (size > MAX_BATCHED_WRITE) this.queue.write(target, values);
    else this.queue.dispatchElementwise(WRITE_KERNEL, { size, values, out: target });
  }

  read(source: Tensor): Promise<Float32Array> {
    return this.queue.read(source);
  }

  zero(target: Tensor): void {
    this.queue.zeroFills.add(target);
  }

  copy(source: Tensor, target: Tensor): void {
    this.queue.dispatchElementwise(COPY_KERNEL, { size: numel(target), source, out: target });
  }

  private allocateUninitialized(rows: number, cols: number): Tensor {
    const offset = this.allocator.allocate(rows * cols, this.growHeap);
    return createTensor(this.allocator, offset, rows, cols);
  }
}
