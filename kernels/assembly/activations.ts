/**
 * exp for softmax, and sigmoid and tanh for the LSTM. They process whole rows, so that constants
 * stay in registers, and use only basic arithmetic, which is reproducible across machines.
 *
 * With x = f - n ln 2, e^-x = 2^n (a - f) / (a + f) to a relative error of 5e-7, where a is a
 * minimax polynomial in f^2. A sigmoid therefore needs only one division.
 */
import { VECTOR_BYTES, clamp, loadSplat, getTailMask, multiplyAdd, storePartial } from "./simd";

/** [min x, max x, -1 / ln 2, ln 2, a0, a1], with a = a0 + a1 f^2. Those of tanh are scaled for 2x. */
const EXP_COEFFICIENTS = memory.data<f32>([-20, 20, -1.442695, 0.6931472, 2.0000125, 0.16625046]);
const TANH_COEFFICIENTS = memory.data<f32>([-10, 10, -2.88539, 0.3465736, 1.00000625, 0.33250092]);
/** Adding 1.5 * 2^23 + 127 rounds to an integer n, and leaves the exponent of 2^n in the low bits. */
const ROUNDING_BIAS = memory.data<f32>([12583039]);
/** exp(-x) is 0 beyond this: it is negligible in a softmax, and its products would be denormal. */
const EXP_UNDERFLOW_CUTOFF = memory.data<f32>([32]);

const enum Activation {
  NegativeExp,
  Sigmoid,
  Tanh,
}

// @inline
function evaluateActivation(
  kind: Activation,
  x: v128,
  bias: v128,
  nScale: v128,
  ln2: v128,
  a0: v128,
  a1: v128,
): v128 {
  const rounded = multiplyAdd(x, nScale, bias);
  const f = multiplyAdd(f32x4.sub(rounded, bias), ln2, x);
  const a = multiplyAdd(f32x4.mul(f, f), a1, a0);
  const plus = f32x4.add(a, f);
  const minus = f32x4.sub(a, f);
  const scale = i32x4.shl(rounded, 23);
  if (kind == Activation.NegativeExp) return f32x4.div(f32x4.mul(minus, scale), plus);
  const numerator = kind == Activation.Tanh ? f32x4.sub(plus, f32x4.mul(minus, scale)) : plus;
  return f32x4.div(numerator, multiplyAdd(minus, scale, plus));
}

/** Writes exp(row - shift), where `shift` is at least the maximum. Returns the per-lane sums. */
export function expShifted(dst: usize, row: usize, shift: v128, size: usize): v128 {
  const nScale = loadSplat(EXP_COEFFICIENTS + 8),
    ln2 = loadSplat(EXP_COEFFICIENTS + 12),
    a0 = loadSplat(EXP_COEFFICIENTS + 16),
    a1 = loadSplat(EXP_COEFFICIENTS + 20),
    bias = loadSplat(ROUNDING_BIAS),
    cutoff = loadSplat(EXP_UNDERFLOW_CUTOFF);
  let sum = f32x4.splat(0);
  let i: usize = 0;
  let value: v128;
  for (; ; i += VECTOR_BYTES) {
    const x = f32x4.sub(shift, v128.load(row + i));
    const unclamped = evaluateActivation(Activation.NegativeExp, x, bias, nScale, ln2, a0, a1);
    value = v128.andnot(unclamped, f32x4.gt(x, cutoff));
    if (size - i <= VECTOR_BYTES) break;
    v128.store(dst + i, value);
    sum = f32x4.add(sum, value);
  }
  storePartial(dst + i, value, size - i);
  return f32x4.add(sum, v128.and(value, getTailMask(size - i)));
}

/** Two adjacent vectors per iteration, which V8 fuses. Bytes overwritten past the row are restored. */
// @inline
function activateRow(
  dst: usize,
  a: usize,
  b: usize,
  size: usize,
  isSum: bool,
  kind: Activation,
): void {
  const coefficients = kind == Activation.Tanh ? TANH_COEFFICIENTS : EXP_COEFFICIENTS;
  const low = loadSplat(coefficients),
    high = loadSplat(coefficients + 4),
    nScale = loadSplat(coefficients + 8),
    ln2 = loadSplat(coefficients + 12),
    a0 = loadSplat(coefficients + 16),
    a1 = loadSplat(coefficients + 20),
    bias = loadSplat(ROUNDING_BIAS);
  const end = dst + size;
  const next = v128.load(end),
    afterNext = v128.load(end, 16);
  for (; dst < end; dst += 2 * VECTOR_BYTES, a += 2 * VECTOR_BYTES, b += 2 * VECTOR_BYTES) {
    let x = v128.load(a),
      y = v128.load(a, 16);
    if (isSum) {
      x = f32x4.add(x, v128.load(b));
      y = f32x4.add(y, v128.load(b, 16));
    }
    x = evaluateActivation(kind, clamp(x, low, high), bias, nScale, ln2, a0, a1);
    y = evaluateActivation(kind, clamp(y, low, high), bias, nScale, ln2, a0, a1);
    v128.store(dst, x);
    v128.store(dst, y, 16);
  }
  v128.store(end, next);
  v128.store(end, afterNext, 16);
}

export function addSigmoid(dst: usize, a: usize, b: usize, size: usize): void {
  activateRow(dst, a, b, size, true, Activation.Sigmoid);
}

export function addTanh(dst: usize, a: usize, b: usize, size: usize): void {
  activateRow(dst, a, b, size, true, Activation.Tanh);
}

export function tanhRow(dst: usize, src: usize, size: usize): void {
  activateRow(dst, src, 0, size, false, Activation.Tanh);
}
