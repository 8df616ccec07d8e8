/**
 * Batches dispatches. A batch is one upload, with all its uniforms and index arrays, and one submit
 * of one compute pass.
 */
import type { WebGPUBackend } from "@tensorflow/tfjs-backend-webgpu";
import { numel, type Tensor } from "../tensor.js";
import { DeviceBuffers, UNIFORM_BYTES } from "./buffers.js";
import {
  defineKernel,
  ELEMENT_FLOPS,
  generateJobLookupWgsl,
  generateWgsl,
  JOB_PARAMETERS,
  type KernelArguments,
  type KernelParameters,
  NULL_ADDRESS,
  type WgslKernel,
} from "./define-kernel.js";
import { DeviceMonitor } from "./device-monitor.js";
import { InFlightLimiter } from "./in-flight-limiter.js";

const ZERO_FLOATS_PER_WORKGROUP = 512;
const ZERO_JOB_FIELD_COUNT = 3;

const ZERO_KERNEL = defineKernel({
  name: "zero",
  threads: 64,
  parameters: JOB_PARAMETERS,
  declarations: generateJobLookupWgsl(ZERO_JOB_FIELD_COUNT),
  body: /* wgsl */ `
    let job = findJob(group);
    let start = uploads[job + 1u] + (group - uploads[job]) * ${ZERO_FLOATS_PER_WORKGROUP}u;
    let end = min(start + ${ZERO_FLOATS_PER_WORKGROUP}u, uploads[job + 2u]);
    for (var address = start + thread; address < end; address += THREADS) { heap[address] = 0.0; }`,
});

/** Coalesces consecutive zero-fills into one dispatch. */
class ZeroFillBatch {
  private jobs: number[] = [];
  private groups = 0;

  add(target: Tensor): void {
    this.jobs.push(this.groups, target.offset, target.offset + numel(target));
    this.groups += Math.ceil(numel(target) / ZERO_FLOATS_PER_WORKGROUP);
  }

  flush(queue: CommandQueue): void {
    const { jobs, groups } = this;
    if (jobs.length === 0) return;
    this.jobs = [];
    this.groups = 0;
    const args = { jobs: new Int32Array(jobs), count: jobs.length / ZERO_JOB_FIELD_COUNT };
    queue.dispatch(ZERO_KERNEL, groups, args, ELEMENT_FLOPS * ZERO_FLOATS_PER_WORKGROUP * groups);
  }
}

const MAX_BATCH_DISPATCHES = 128;
/**
 * Windows and amdgpu reset a GPU whose submit runs for 2 s. This much work takes an estimated 0.25 s
 * on an integrated GPU of 100 GFLOP/s.
 */
export const MAX_BATCH_FLOPS = 2.5e10;
const UNIFORM_WORDS = UNIFORM_BYTES / 4;
/** WebGPU's default limit on each side of a grid of workgroups. */
const MAX_WORKGROUPS_PER_DIMENSION = 65535;

export class CommandQueue {
  readonly monitor: DeviceMonitor;
  readonly counts = { dispatches: 0, submits: 0, readbacks: 0 };
  readonly zeroFills = new ZeroFillBatch();
  private readonly device: GPUDevice;
  private readonly buffers: DeviceBuffers;
  private readonly pipelines = new Map<WgslKernel, GPUComputePipeline>();
  private readonly limiter = new InFlightLimiter();
  private batch: { pipeline: GPUComputePipeline; uniforms: number; groups: number }[] = [];
  /** Two views of the batch's upload, of which `stagedWordCount` words are filled. */
  private words = new Int32Array();
  private floats = new Float32Array();
  private stagedWordCount = 0;
  private batchFlops = 0;

  constructor(backend: WebGPUBackend) {
    this.device = backend.device;
    this.monitor = new DeviceMonitor(this.device);
    this.buffers = new DeviceBuffers(backend);
  }

  ensureCapacity(name: keyof DeviceBuffers["bound"], bytes: number): void {
    if (bytes <= this.buffers.bound[name].size) return;
    this.submit();
    this.buffers.grow(name, bytes);
  }

  /**
   * `flops` estimates the work of all workgroups. A dispatch above `MAX_BATCH_FLOPS` is split into
   * ranges of workgroups, which changes no result.
   */
  dispatch<P extends KernelParameters>(
    kernel: WgslKernel<P>,
    groups: number,
    args: KernelArguments<P>,
    flops: number,
  ): void {
    if (groups === 0) return;
    this.zeroFills.flush(this);
    const groupFlops = flops / groups;
    const rangeSize = Math.max(1, Math.floor(MAX_BATCH_FLOPS / groupFlops));
    for (let start = 0; start < groups; start += rangeSize) {
      const end = Math.min(start + rangeSize, groups);
      const rangeFlops = groupFlops * (end - start);
      if (this.batchFlops + rangeFlops > MAX_BATCH_FLOPS) this.submit();
      this.record(kernel, start, end, args);
      this.batchFlops += rangeFlops;
      if (this.batch.length === MAX_BATCH_DISPATCHES) this.submit();
    }
  }

  /** Adds the workgroups from `start` to `end` to the batch. */
  private record<P extends KernelParameters>(
    kernel: WgslKernel<P>,
    start: number,
    end: number,
    args: KernelArguments<P>,
  ): void {
    let size = UNIFORM_WORDS;
    for (const name in kernel.parameters) {
      if (kernel.parameters[name] === "array") size += (args[name] as Int32Array).length;
    }
    const uniforms = this.allocateUpload(Math.ceil(size / UNIFORM_WORDS) * UNIFORM_WORDS);
    let field = uniforms;
    let arrays = uniforms + UNIFORM_WORDS;
    this.words[field++] = start;
    this.words[field++] = end;
    for (const name in kernel.parameters) {
      const kind = kernel.parameters[name];
      if (kind === "u32") this.words[field++] = args[name] as number;
      else if (kind === "f32") this.floats[field++] = args[name] as number;
      else if (kind === "tensor")
        this.words[field++] = (args[name] as Tensor)?.offset ?? NULL_ADDRESS;
      else {
        const array = args[name] as Int32Array | Float32Array;
        (array instanceof Float32Array ? this.floats : this.words).set(array, arrays);
        this.words[field++] = arrays;
        arrays += array.length;
      }
    }
    this.batch.push({ pipeline: this.getPipeline(kernel), uniforms, groups: end - start });
    this.counts.dispatches++;
  }

  /**
   * For a kernel from `defineElementwiseKernel`. `elementCount` includes per-thread loop
   * iterations.
   */
  dispatchElementwise<P extends KernelParameters & { size: "u32" }>(
    kernel: WgslKernel<P>,
    args: KernelArguments<P>,
    elementCount = args.size as number,
  ): void {
    const groups = Math.ceil((args.size as number) / kernel.threads);
    this.dispatch(kernel, groups, args, ELEMENT_FLOPS * elementCount);
  }

  /** Submits the current batch first, so use it only for large writes. */
  write(target: Tensor, values: Float32Array): void {
    this.submit();
    const source = values as Float32Array<ArrayBuffer>;
    this.device.queue.writeBuffer(this.buffers.bound.heap, 4 * target.offset, source);
  }

  async read(source: Tensor): Promise<Float32Array> {
    const bytes = 4 * numel(source);
    const readback = this.buffers.acquireReadbackBuffer(bytes);
    this.submit((encoder) =>
      encoder.copyBufferToBuffer(this.buffers.bound.heap, 4 * source.offset, readback, 0, bytes),
    );
    this.counts.readbacks++;
    await this.monitor.waitAndCheckErrors(readback.mapAsync(GPUMapMode.READ, 0, bytes));
    const values = new Float32Array(readback.getMappedRange(0, bytes).slice(0));
    readback.unmap();
    this.buffers.releaseReadbackBuffer(readback);
    return values;
  }

  /** Submits the pending work, and waits until the in-flight steps are within the limit. */
  waitForCapacity(): Promise<void> {
    this.submit();
    const workDone = this.device.queue.onSubmittedWorkDone();
    return this.limiter.addAndWait(this.monitor.waitAndCheckErrors(workDone));
  }

  /** Reserves `size` words of the upload, and returns their address. */
  private allocateUpload(size: number): number {
    if (this.stagedWordCount + size > this.words.length) {
      this.submit();
      this.ensureCapacity("uploads", 4 * size);
      if (size > this.words.length) {
        this.words = new Int32Array(this.buffers.bound.uploads.size / 4);
        this.floats = new Float32Array(this.words.buffer);
      }
    }
    this.stagedWordCount += size;
    return this.stagedWordCount - size;
  }

  private submit(encodeAfterPass?: (encoder: GPUCommandEncoder) => void): void {
    this.zeroFills.flush(this);
    if (this.batch.length === 0 && !encodeAfterPass) return;
    const { queue } = this.device;
    // The queue orders this write after the previous batch, so all batches can share one buffer.
    const uploadBytes = 4 * this.stagedWordCount;
    queue.writeBuffer(this.buffers.bound.uploads, 0, this.words.buffer, 0, uploadBytes);
    const encoder = this.device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    for (const { pipeline, uniforms, groups } of this.batch) {
      const height = Math.ceil(groups / MAX_WORKGROUPS_PER_DIMENSION);
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, this.buffers.bindGroup, [4 * uniforms]);
      pass.dispatchWorkgroups(Math.ceil(groups / height), height);
    }
    pass.end();
    encodeAfterPass?.(encoder);
    queue.submit([encoder.finish()]);
    this.counts.submits++;
    this.batch = [];
    this.stagedWordCount = 0;
    this.batchFlops = 0;
  }

  private getPipeline(kernel: WgslKernel): GPUComputePipeline {
    let pipeline = this.pipelines.get(kernel);
    if (!pipeline) {
      const label = kernel.name;
      pipeline = this.device.createComputePipeline({
        label,
        layout: this.device.createPipelineLayout({ bindGroupLayouts: [this.buffers.layout] }),
        compute: { module: this.device.createShaderModule({ label, code: generateWgsl(kernel) }) },
      });
      this.pipelines.set(kernel, pipeline);
    }
    return pipeline;
  }
}
