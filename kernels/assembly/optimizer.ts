/** Weight updates. They avoid `multiplyAdd`, so that both builds are bit-identical. */
import { VECTOR_BYTES, clamp, loadSplat, flushToZero, storePartial } from "./simd";

const MIN_MOMENT = memory.data<f32>([1e-30]);
/** Anything smaller would square to a denormal. */
const MIN_SQUARABLE_GRADIENT = memory.data<f32>([1e-17]);

// @inline
function weightedSum(a: v128, aWeight: f32, b: v128, bWeight: f32): v128 {
  return f32x4.add(f32x4.mul(a, f32x4.splat(aWeight)), f32x4.mul(b, f32x4.splat(bWeight)));
}

/** Implements `OptimizerStepArgs` of ../engine.ts. Without momentum, `firstMoment` is 0 (null). */
export function optimizerStep(
  weights: usize,
  gradient: usize,
  secondMoment: usize,
  firstMoment: usize,
  size: usize,
  gradientScale: f32,
  clip: f32,
  beta2: f64,
  beta1: f64,
  epsilon: f32,
  learningRate: f32,
): void {
  // Subtracting in single precision would lose most digits of 1 - 0.999.
  const decay2 = <f32>beta2,
    weight2 = <f32>(1 - beta2);
  const decay1 = <f32>beta1,
    weight1 = <f32>(1 - beta1);
  if (size == 0) return;
  // V8 hoists loop invariants only from a do-while loop.
  let i: usize = 0;
  do {
    let g = clamp(
      f32x4.mul(v128.load(gradient + i), f32x4.splat(gradientScale)),
      f32x4.splat(-clip),
      f32x4.splat(clip),
    );
    const flushed = flushToZero(g, loadSplat(MIN_SQUARABLE_GRADIENT));
    const square = flushToZero(
      weightedSum(v128.load(secondMoment + i), decay2, f32x4.mul(flushed, flushed), weight2),
      loadSplat(MIN_MOMENT),
    );
    storePartial(secondMoment + i, square, size - i);
    if (firstMoment) {
      g = flushToZero(
        weightedSum(v128.load(firstMoment + i), decay1, g, weight1),
        loadSplat(MIN_MOMENT),
      );
      storePartial(firstMoment + i, g, size - i);
    }
    const step = f32x4.div(g, f32x4.add(f32x4.sqrt(square), f32x4.splat(epsilon)));
    const updated = f32x4.sub(v128.load(weights + i), f32x4.mul(step, f32x4.splat(learningRate)));
    storePartial(weights + i, updated, size - i);
    i += VECTOR_BYTES;
  } while (i < size);
}

export function axpby(target: usize, source: usize, size: usize, beta: f32, alpha: f32): void {
  for (let i: usize = 0; i < size; i += VECTOR_BYTES) {
    storePartial(
      target + i,
      weightedSum(v128.load(target + i), beta, v128.load(source + i), alpha),
      size - i,
    );
  }
}
