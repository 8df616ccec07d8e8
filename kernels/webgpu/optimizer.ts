/** Optimizer step and axpby. WGSL does not specify rounding, so results differ from the CPU's. */
import type { OptimizerStepArgs } from "../engine.js";
import { numel, type Tensor } from "../tensor.js";
import { defineElementwiseKernel } from "./define-kernel.js";
import type { CommandQueue } from "./command-queue.js";

/** WGSL may assume that no value is infinite. */
const MAX_FINITE_CLIP = 3e38;

const OPTIMIZER_KERNEL = defineElementwiseKernel({
  name: "optimizer step",
  parameters: {
    size: "u32",
    weights: "tensor",
    gradient: "tensor",
    secondMoment: "tensor",
    firstMoment: "tensor",
    beta1: "f32",
    oneMinusBeta1: "f32",
    beta2: "f32",
    oneMinusBeta2: "f32",
    gradientScale: "f32",
    clip: "f32",
    epsilon: "f32",
    learningRate: "f32",
  },
  declarations: /* wgsl */ `
    fn flushToZero(x: f32) -> f32 { return select(x, 0.0, abs(x) < 1e-30); }`,
  body: /* wgsl */ `
    var g = heap[p.gradient + i] * p.gradientScale;
    // Unlike clamp, this propagates NaN, so that divergence is detected.
    if (abs(g) > p.clip) { g = sign(g) * p.clip; }
    let secondMoment = flushToZero(p.beta2 * heap[p.secondMoment + i] + p.oneMinusBeta2 * g * g);
    heap[p.secondMoment + i] = secondMoment;
    if (p.firstMoment != NONE) {
      g = flushToZero(p.beta1 * heap[p.firstMoment + i] + p.oneMinusBeta1 * g);
      heap[p.firstMoment + i] = g;
    }
    heap[p.weights + i] -= p.learningRate * g / (sqrt(secondMoment) + p.epsilon);`,
});

const AXPBY_KERNEL = defineElementwiseKernel({
  name: "axpby",
  parameters: { size: "u32", out: "tensor", source: "tensor", beta: "f32", alpha: "f32" },
  body: /* wgsl */ `
    var value = p.alpha * heap[p.source + i];
    if (p.beta != 0.0) { value += p.beta * heap[p.out + i]; }
    heap[p.out + i] = value;`,
});

export function optimizerStep(queue: CommandQueue, args: OptimizerStepArgs): void {
  const beta1 = args.momentum?.beta1 ?? 0;
  queue.dispatchElementwise(OPTIMIZER_KERNEL, {
    ...args,
    size: numel(args.weights),
    firstMoment: args.momentum?.firstMoment,
    beta1,
    oneMinusBeta1: 1 - beta1,
    oneMinusBeta2: 1 - args.beta2,
    clip: Math.min(args.clip, MAX_FINITE_CLIP),
  });
}

export function axpby(
  queue: CommandQueue,
  out: Tensor,
  source: Tensor,
  beta: number,
  alpha: number,
): void {
  queue.dispatchElementwise(AXPBY_KERNEL, { size: numel(out), out, source, beta, alpha });
}
