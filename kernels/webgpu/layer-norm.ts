/** One workgroup per row. The gain and bias gradients are column sums, computed as matmuls. */
import { ArenaScope } from "../arena-scope.js";
import { type BackwardFn, type LayerNormArgs, LAYER_NORM_EPSILON } from "../engine.js";
import type { Tensor } from "../tensor.js";
import { defineKernel, ELEMENT_FLOPS } from "./define-kernel.js";
import type { DeviceMemory } from "./memory.js";
import { groupedMatmul, toStrided, type MatmulArgs, type StridedMatrix } from "./matmul.js";
import { THREADS_PER_ROW } from "./row-softmax.js";

const ROW_PARAMETERS = { input: "tensor", cols: "u32", gain: "tensor" } as const;

/** Workgroup-wide reductions: every thread must call them. */
const MOMENTS_WGSL = /* wgsl */ `
  var<workgroup> partials: array<vec2f, THREADS>;

  fn reduceMean(partialSum: vec2f, thread: u32) -> vec2f {
    workgroupBarrier();
    partials[thread] = partialSum;
    workgroupBarrier();
    var total = vec2f();
    for (var other = 0u; other < THREADS; other++) { total += partials[other]; }
    return total / f32(p.cols);
  }

  struct Moments { mean: f32, invStd: f32 }

  fn computeMoments(row: u32, thread: u32) -> Moments {
    var sum = 0.0;
    for (var j = thread; j < p.cols; j += THREADS) { sum += heap[row + j]; }
    let mean = reduceMean(vec2f(sum), thread).x;
    var squares = 0.0;
    for (var j = thread; j < p.cols; j += THREADS) {
      let centered = heap[row + j] - mean;
      squares += centered * centered;
    }
    return Moments(mean, inverseSqrt(reduceMean(vec2f(squares), thread).x + ${LAYER_NORM_EPSILON}));
  }`;

const ROW_PROLOGUE_WGSL = /* wgsl */ `
  let row = group * p.cols;
  let moments = computeMoments(p.input + row, thread);`;

const NORMALIZE_WGSL = /* wgsl */ `let normalized = (heap[p.input + row + j] - moments.mean) * moments.invStd;`;

const FORWARD_KERNEL = defineKernel({
  name: "layer norm",
  threads: THREADS_PER_ROW,
  parameters: { ...ROW_PARAMETERS, bias: "tensor", out: "tensor" },
  declarations: MOMENTS_WGSL,
  body: /* wgsl */ `
    ${ROW_PROLOGUE_WGSL}
    for (var j = thread; j < p.cols; j += THREADS) {
      ${NORMALIZE_WGSL}
      heap[p.out + row + j] = normalized * heap[p.gain + j] + heap[p.bias + j];
    }`,
});

/** `gainGrads` receives each row's contribution to the gradient of `gain`. */
const BACKWARD_KERNEL = defineKernel({
  name: "layer norm backward",
  threads: THREADS_PER_ROW,
  parameters: { ...ROW_PARAMETERS, outGrad: "tensor", inputGrad: "tensor", gainGrads: "tensor" },
  declarations: MOMENTS_WGSL,
  body: /* wgsl */ `
    ${ROW_PROLOGUE_WGSL}
    var sums = vec2f();
    for (var j = thread; j < p.cols; j += THREADS) {
      ${NORMALIZE_WGSL}
      let gradient = heap[p.outGrad + row + j];
      heap[p.gainGrads + row + j] = gradient * normalized;
      sums += gradient * heap[p.gain + j] * vec2f(1.0, normalized);
    }
    let means = reduceMean(sums, thread);
    if (p.inputGrad == NONE) { return; }
    for (var j = thread; j < p.cols; j += THREADS) {
      ${NORMALIZE_WGSL}
      let scaledGrad = heap[p.outGrad + row + j] * heap[p.gain + j];
      heap[p.inputGrad + row + j] += (scaledGrad - means.x - normalized * means.y) * moments.invStd;
    }`,
});

export function layerNorm(
  memory: DeviceMemory,
  ones: StridedMatrix,
  { input, gain, bias }: LayerNormArgs,
  out: Tensor,
): BackwardFn {
  const { rows, cols } = input;
  const flops = ELEMENT_FLOPS * rows * cols;
  memory.queue.dispatch(FORWARD_KERNEL, rows, { input, cols, gain, bias, out }, flops);
  return () => {
    using _scope = new ArenaScope(memory);
    const outGrad = out.grad!;
    const gainGrads = memory.allocateScratch(rows, cols);
    const inputGrad = input.grad;
    const args = { input, cols, gain, outGrad, inputGrad, gainGrads };
    memory.queue.dispatch(BACKWARD_KERNEL, rows, args, flops);
    const sum = ({ grad }: Tensor, rowGrads: Tensor): MatmulArgs[] =>
      grad
        ? [{ left: ones, right: toStrided(rowGrads), k: rows, out: grad, accumulate: true }]
        : [];
    groupedMatmul(memory, [...sum(gain, gainGrads), ...sum(bias, outGrad)]);
  };
}
