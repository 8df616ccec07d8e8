/** The `wasm` and `blas` engines, which differ only in their matmul backend. */
import type { Engine, OptimizerStepArgs } from "../engine.js";
import type { Tensor } from "../tensor.js";
import { attention, attentionStep } from "./attention.js";
import type { CpuContext } from "./context.js";
import { WasmHeap } from "./wasm-heap.js";
import type { WasmKernels } from "./wasm-exports.js";
import { crossEntropy, dropout, gather, layerNorm, linear } from "./layers.js";
import { lstm } from "./lstm.js";
import { getAddress, getByteLength, CpuMemory } from "./memory.js";
import { type MatmulBackend, WasmMatmul, type PrepackedWeight } from "./matmul.js";
import { beamStep, embedStep, lstmStep } from "./decode-step.js";

export interface BlasProvider {
  /** Identifies the library and processor features that can affect rounding. */
  readonly numericClass: string;
  /** The backend works on `cpu.memory`, and may delegate small shapes to `cpu.matmulBackend`. */
  createMatmulBackend(cpu: CpuContext): MatmulBackend;
}

interface CpuEngineOptions {
  blas?: BlasProvider;
  /** Whether V8 revectorizes 128-bit SIMD to 256 bits. Affects speed only, not results. */
  wideVectors?: boolean;
}

/** `module` is `plain.wasm`, or `relaxed.wasm` where `supportsRelaxedSimd()`. */
export async function createCpuEngine(
  module: WebAssembly.Module,
  { blas, wideVectors }: CpuEngineOptions = {},
): Promise<Engine> {
  const heap = new WasmHeap();
  const { exports } = await WebAssembly.instantiate(module, { env: { memory: heap.memory } });
  const kernels = exports as unknown as WasmKernels;
  if (wideVectors) kernels.enableWideTiles();
  return new CpuEngine(heap, kernels, blas);
}

class CpuEngine extends CpuMemory implements Engine {
  readonly name: "wasm" | "blas";
  readonly numericClass: string;
  readonly decodeStepsPerReadback = 1;
  private readonly context: CpuContext;

  gather: Engine["gather"] = (table, rows, out) => gather(this.context, table, rows, out);
  dropout: Engine["dropout"] = (input, args, out) => dropout(this.context, input, args, out);
  linear: Engine["linear"] = (args, out) => linear(this.context, args, out);
  layerNorm: Engine["layerNorm"] = (args, out) => layerNorm(this.context, args, out);
  lstm: Engine["lstm"] = (args, out) => lstm(this.context, args, out);
  attention: Engine["attention"] = (args, out) => attention(this.context, args, out);
  crossEntropy: Engine["crossEntropy"] = (args, out) => crossEntropy(this.context, args, out);
  lstmStep: Engine["lstmStep"] = (args, hidden, cell) => lstmStep(this.context, args, hidden, cell);
  embedStep: Engine["embedStep"] = (args, out) => embedStep(this.context, args, out);
  attentionStep: Engine["attentionStep"] = (args, out) => attentionStep(this.context, args, out);
  beamStep: Engine["beamStep"] = (args, out) => beamStep(this.context, args, out);

  constructor(heap: WasmHeap, kernels: WasmKernels, blas?: BlasProvider) {
    super(heap);
    const wasm = { memory: this, kernels, matmulBackend: new WasmMatmul(this, kernels) };
    this.context = blas ? { ...wasm, matmulBackend: blas.createMatmulBackend(wasm) } : wasm;
    this.name = blas ? "blas" : "wasm";
    // Without hardware FMA, the relaxed build is bit-identical to the plain build.
    const build = kernels.hasFusedMultiplyAdd(1 + 2 ** -12) ? "fused" : "plain";
    this.numericClass = blas ? `blas ${build}, ${blas.numericClass}` : `wasm ${build}`;
  }

  prepackWeight(weight: Tensor): PrepackedWeight {
    const prepackedMatmul = this.context.matmulBackend.prepack("ab'", weight, Infinity);
    return { ...weight, prepackedMatmul };
  }

  optimizerStep(args: OptimizerStepArgs): void {
    const { weights, gradient, secondMoment, momentum } = args;
    this.context.kernels.optimizerStep(
      getAddress(weights),
      getAddress(gradient),
      getAddress(secondMoment),
      momentum ? getAddress(momentum.firstMoment) : 0,
      getByteLength(weights),
      args.gradientScale,
      args.clip,
      args.beta2,
      momentum?.beta1 ?? 0,
      args.epsilon,
      args.learningRate,
    );
  }

  axpby(target: Tensor, source: Tensor, beta: number, alpha: number): void {
    const { kernels } = this.context;
    kernels.axpby(getAddress(target), getAddress(source), getByteLength(target), beta, alpha);
  }

  /** The garbage collector frees the memory along with the engine. */
  dispose(): void {}
}
