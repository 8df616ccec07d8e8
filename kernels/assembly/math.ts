/** Elementary functions that use only basic arithmetic, and so are reproducible across machines. */
import { clamp, loadSplat, multiplyAdd } from "./simd";

export const ONE = memory.data<f32>([1]);
const TANH_INPUT_MIN = memory.data<f32>([-8]);
const TANH_INPUT_MAX = memory.data<f32>([8]);

// A minimax fit of tanh(x) / x in powers of x^2, highest first.
const TANH_NUMERATOR = memory.data<f32>([1.5292036e-8, 2.1938846e-5, 0.0035742973, 0.13446783, 1]);
const TANH_DENOMINATOR = memory.data<f32>([8.5475295e-7, 0.0003415692, 0.026174745, 0.46780112, 1]);

// @inline
function evaluateQuartic(x: v128, coefficients: usize): v128 {
  let sum = multiplyAdd(loadSplat(coefficients), x, loadSplat(coefficients + 4));
  sum = multiplyAdd(sum, x, loadSplat(coefficients + 8));
  sum = multiplyAdd(sum, x, loadSplat(coefficients + 12));
  return multiplyAdd(sum, x, loadSplat(coefficients + 16));
}

/** Has low relative error near zero too, unlike the faster tanh in activations.ts. */
// @inline
export function tanh(value: v128): v128 {
  const x = clamp(value, loadSplat(TANH_INPUT_MIN), loadSplat(TANH_INPUT_MAX));
  const square = f32x4.mul(x, x);
  return f32x4.div(
    f32x4.mul(evaluateQuartic(square, TANH_NUMERATOR), x),
    evaluateQuartic(square, TANH_DENOMINATOR),
  );
}

/** The derivative of tanh, given its output `y`. */
// @inline
export function tanhDerivative(y: v128): v128 {
  return f32x4.sub(loadSplat(ONE), f32x4.mul(y, y));
}

/** For x >= 1. Scalar, because a softmax takes one logarithm for a whole row. */
export function log(x: f32): f32 {
  if (x != x) return x;
  // x = 2^exponent * m with m in [sqrt(1/2), sqrt(2)), and log(m) = 2 atanh((m - 1) / (m + 1)).
  const exponent = (reinterpret<i32>(x) - 0x3f3504f3) >> 23;
  const m = <f64>reinterpret<f32>(reinterpret<i32>(x) - (exponent << 23));
  const z = (m - 1) / (m + 1);
  const s = z * z;
  const series = 1 + s * (1.0 / 3 + s * (1.0 / 5 + s * (1.0 / 7 + s * (1.0 / 9))));
  return <f32>(2 * z * series + <f64>exponent * 0.6931471805599453);
}
