/**
 * The three device buffers that kernels bind, and their bind group.
 *
 * All tensors share `heap`: views would need overlapping writable bindings, or one buffer bound as
 * both read-only and writable, and WebGPU forbids both. Sizes are powers of two, because the
 * TensorFlow.js backend pools buffers by exact size and never frees them.
 */
import type { WebGPUBackend } from "@tensorflow/tfjs-backend-webgpu";

/** Size of one dispatch's uniforms: the largest offset alignment that a device may require. */
export const UNIFORM_BYTES = 256;

const INITIAL_BUFFER_BYTES = 1 << 20;
const MAX_POOLED_READBACK_BYTES = 1 << 26;

type BufferName = "uploads" | "heap" | "packed";

export class DeviceBuffers {
  readonly layout: GPUBindGroupLayout;
  readonly bound: Record<BufferName, GPUBuffer>;
  bindGroup: GPUBindGroup;
  private readonly limitBytes: number;

  constructor(private readonly backend: WebGPUBackend) {
    const { maxBufferSize, maxStorageBufferBindingSize } = backend.device.limits;
    // Kernels use 32-bit addresses.
    const limit = Math.min(maxBufferSize, maxStorageBufferBindingSize, 2 ** 32);
    this.limitBytes = limit - (limit % UNIFORM_BYTES);
    const bindings: GPUBufferBindingLayout[] = [
      { type: "uniform", hasDynamicOffset: true },
      { type: "read-only-storage" },
      { type: "storage" },
      { type: "storage" },
    ];
    this.layout = backend.device.createBindGroupLayout({
      entries: bindings.map((buffer, binding) => ({
        binding,
        buffer,
        visibility: GPUShaderStage.COMPUTE,
      })),
    });
    const { STORAGE, UNIFORM, COPY_SRC, COPY_DST } = GPUBufferUsage;
    this.bound = {
      uploads: this.acquire(INITIAL_BUFFER_BYTES, STORAGE | UNIFORM | COPY_DST),
      heap: this.acquire(INITIAL_BUFFER_BYTES, STORAGE | COPY_SRC | COPY_DST),
      packed: this.acquire(INITIAL_BUFFER_BYTES, STORAGE),
    };
    this.bindGroup = this.createBindGroup();
  }

  /** Only `heap` keeps its contents. Commands that use the old buffer must have been submitted. */
  grow(name: BufferName, bytes: number): void {
    const { device, bufferManager } = this.backend;
    const old = this.bound[name];
    this.bound[name] = this.acquire(bytes, old.usage);
    if (name === "heap") {
      const encoder = device.createCommandEncoder();
      encoder.copyBufferToBuffer(old, 0, this.bound.heap, 0, old.size);
      device.queue.submit([encoder.finish()]);
    }
    bufferManager.releaseBuffer(old, false);
    this.bindGroup = this.createBindGroup();
  }

  acquireReadbackBuffer(bytes: number): GPUBuffer {
    const { MAP_READ, COPY_DST } = GPUBufferUsage;
    return this.acquire(Math.max(bytes, 1 << 16), MAP_READ | COPY_DST);
  }

  releaseReadbackBuffer(buffer: GPUBuffer): void {
    this.backend.bufferManager.releaseBuffer(buffer, buffer.size <= MAX_POOLED_READBACK_BYTES);
  }

  private acquire(bytes: number, usage: number): GPUBuffer {
    if (bytes > this.limitBytes) {
      const [needed, limit] = [bytes, this.limitBytes].map((size) => Math.ceil(size / 2 ** 20));
      throw new RangeError(
        `this work needs ${needed} MiB in one GPU buffer, and the adapter allows ${limit} MiB: ` +
          "use a smaller model or shardSize, or a CPU engine",
      );
    }
    const size = Math.min(2 ** Math.ceil(Math.log2(bytes)), this.limitBytes);
    return this.backend.bufferManager.acquireBuffer(size, usage);
  }

  private createBindGroup(): GPUBindGroup {
    const { uploads, heap, packed } = this.bound;
    const resources = [
      { buffer: uploads, size: UNIFORM_BYTES },
      { buffer: uploads },
      { buffer: heap },
      { buffer: packed },
    ];
    return this.backend.device.createBindGroup({
      layout: this.layout,
      entries: resources.map((resource, binding) => ({ binding, resource })),
    });
  }
}
