/** The `webgpu` engine, for a browser or Dawn. Import it lazily: it loads TensorFlow.js. */
import { WebGPUBackend } from "@tensorflow/tfjs-backend-webgpu";
import type { Engine } from "../engine.js";
import { type AdapterDescription, describeAdapter } from "./adapter.js";
import { attention } from "./attention.js";
import { beamStep, lstmStep } from "./beam-step.js";
import { attentionStep, embedStep } from "./transformer-step.js";
import { crossEntropy } from "./cross-entropy.js";
import { dropout } from "./dropout.js";
import { gather } from "./gather.js";
import type { GpuDeviceError } from "./device-monitor.js";
import { layerNorm } from "./layer-norm.js";
import { linear } from "./linear.js";
import { lstm } from "./lstm.js";
import { DeviceMemory } from "./memory.js";
import type { StridedMatrix } from "./matmul.js";
import { CommandQueue } from "./command-queue.js";
import { axpby, optimizerStep } from "./optimizer.js";

interface DeviceCounters {
  dispatches: number;
  submits: number;
  readbacks: number;
  /** Total size of the engine's buffers, including pooled ones. */
  deviceBytes: number;
}

/** An adapter creates only one device: after a failure, request a new adapter. */
export async function createWebGpuEngine(adapter: GPUAdapter): Promise<WebGpuEngine> {
  // The kernels use WebGPU's default limits, except that the heap may reach the adapter's maximum.
  const { maxBufferSize, maxStorageBufferBindingSize } = adapter.limits;
  const requiredLimits = { maxBufferSize, maxStorageBufferBindingSize };
  const device = await adapter.requestDevice({ requiredLimits });
  return new WebGpuEngine(new WebGPUBackend(device, adapter.info), describeAdapter(adapter.info));
}

export class WebGpuEngine extends DeviceMemory implements Engine {
  readonly name = "webgpu";
  numericClass: string;
  readonly decodeStepsPerReadback = 8;
  /** Resolves on device loss or a rejected command. `read` and `waitForQueueCapacity` then reject. */
  readonly failed: Promise<GpuDeviceError>;
  private readonly ones: StridedMatrix;

  gather: Engine["gather"] = (table, rows, out) => gather(this.queue, table, rows, out);
  dropout: Engine["dropout"] = (input, args, out) => dropout(this.queue, input, args, out);
  linear: Engine["linear"] = (args, out) => linear(this, this.ones, args, out);
  layerNorm: Engine["layerNorm"] = (args, out) => layerNorm(this, this.ones, args, out);
  lstm: Engine["lstm"] = (args, out) => lstm(this, args, out);
  attention: Engine["attention"] = (args, out) => attention(this, args, out);
  crossEntropy: Engine["crossEntropy"] = (args, out) => crossEntropy(this, args, out);
  lstmStep: Engine["lstmStep"] = (args, hidden, cell) => lstmStep(this, args, hidden, cell);
  embedStep: Engine["embedStep"] = (args, out) => embedStep(this.queue, args, out);
  attentionStep: Engine["attentionStep"] = (args, out) => attentionStep(this.queue, args, out);
  beamStep: Engine["beamStep"] = (args, out) => beamStep(this, args, out);
  optimizerStep: Engine["optimizerStep"] = (args) => optimizerStep(this.queue, args);
  axpby: Engine["axpby"] = (y, x, beta, alpha) => axpby(this.queue, y, x, beta, alpha);

  constructor(
    readonly backend: WebGPUBackend,
    readonly adapter: AdapterDescription,
  ) {
    super(new CommandQueue(backend));
    this.numericClass = `webgpu ${adapter.name}`;
    this.failed = this.queue.monitor.failed;
    const one = this.allocate(1, 1);
    this.write(one, Float32Array.of(1));
    this.ones = { offset: one.offset, rowStride: 0, colStride: 0 };
  }

  /** Browsers expose only a GPU's vendor or architecture, and no adapter reports its driver version. */
  setSelfTestHash(hash: string): void {
    this.numericClass = `webgpu ${this.adapter.name}, self-test ${hash}`;
  }

  getCounters(): DeviceCounters {
    return { ...this.queue.counts, deviceBytes: this.backend.bufferManager.numBytesAllocated };
  }

  waitForQueueCapacity(): Promise<void> {
    return this.queue.waitForCapacity();
  }

  dispose(): void {
    this.queue.monitor.close();
    this.backend.dispose();
    this.backend.device.destroy();
  }
}
