/** Softmax over rows of `size` bytes, for attention, for the loss and for beam search. */
import { expShifted } from "./activations";
import { log } from "./math";
import {
  VECTOR_BYTES,
  addPartial,
  getIndexedRowAddress,
  getTailMask,
  maxLanes,
  multiplyAdd,
  storePartial,
  sumLanes,
} from "./simd";

// @inline
function dot(a: usize, b: usize, size: usize): f32 {
  const alignedBytes = size & ~(VECTOR_BYTES - 1);
  let sum = v128.and(
    f32x4.mul(v128.load(a + alignedBytes), v128.load(b + alignedBytes)),
    getTailMask(size - alignedBytes),
  );
  for (let i: usize = 0; i < alignedBytes; i += VECTOR_BYTES)
    sum = multiplyAdd(v128.load(a + i), v128.load(b + i), sum);
  return sumLanes(sum);
}

/** The sum of `row - shift`. */
function sumShifted(row: usize, shift: f32, size: usize): f32 {
  let sum = f32x4.splat(0);
  for (let i: usize = 0; i < size; i += VECTOR_BYTES) {
    const value = f32x4.sub(v128.load(row + i), f32x4.splat(shift));
    sum = f32x4.add(sum, v128.and(value, getTailMask(size - i)));
  }
  return sumLanes(sum);
}

// @inline
function scaleRow(row: usize, scale: f32, size: usize): void {
  for (let i: usize = 0; i < size; i += VECTOR_BYTES)
    storePartial(row + i, f32x4.mul(v128.load(row + i), f32x4.splat(scale)), size - i);
}

export function maxRow(row: usize, size: usize): f32 {
  let best = v128.load32_splat(row);
  let i: usize = 0;
  // Unrolled by two, to shorten the dependency chain.
  for (; i + 2 * VECTOR_BYTES <= size; i += 2 * VECTOR_BYTES)
    best = f32x4.pmax(best, f32x4.pmax(v128.load(row + i), v128.load(row + i, 16)));
  for (; i + VECTOR_BYTES <= size; i += VECTOR_BYTES) best = f32x4.pmax(best, v128.load(row + i));
  return maxLanes(
    f32x4.pmax(best, v128.bitselect(v128.load(row + i), best, getTailMask(size - i))),
  );
}

/** Writes exp(row - shift) and returns its sum. */
// @inline
export function expAndSum(dst: usize, row: usize, shift: f32, size: usize): f32 {
  return sumLanes(expShifted(dst, row, f32x4.splat(shift), size));
}

/** In-place softmax of `scale * values`. With `causal`, row `r` is 0 after its first `r + 1` values. */
export function softmaxForward(
  values: usize,
  rows: usize,
  size: usize,
  scale: f32,
  causal: bool,
): void {
  if (scale != 1) scaleRow(values, scale, rows * size);
  for (let row: usize = 0; row < rows; row++, values += size) {
    const visible = causal ? (row + 1) * 4 : size;
    scaleRow(values, 1.0 / expAndSum(values, values, maxRow(values, visible), visible), visible);
    for (let i = visible; i < size; i += VECTOR_BYTES)
      storePartial(values + i, f32x4.splat(0), size - i);
  }
}

/** Replaces the gradient of the weights by that of their scores. */
export function softmaxBackward(
  weights: usize,
  gradient: usize,
  rows: usize,
  size: usize,
  scale: f32,
): void {
  for (let row: usize = 0; row < rows; row++, weights += size, gradient += size) {
    const mean = f32x4.splat(dot(weights, gradient, size));
    for (let i: usize = 0; i < size; i += VECTOR_BYTES) {
      const centered = f32x4.mul(f32x4.sub(v128.load(gradient + i), mean), f32x4.splat(scale));
      storePartial(gradient + i, f32x4.mul(v128.load(weights + i), centered), size - i);
    }
  }
}

/** Also accumulates into `gradient` unless it is 0 (null). `scratch` holds one row. */
export function crossEntropy(
  logits: usize,
  targets: usize,
  rows: usize,
  size: usize,
  smoothing: f32,
  losses: usize,
  gradient: usize,
  scratch: usize,
): void {
  const classes = <f32>(size / 4);
  const uniform = f32x4.splat(-smoothing / classes);
  for (let row: usize = 0; row < rows; row++, logits += size) {
    const shift = maxRow(logits, size);
    const sum = expAndSum(scratch, logits, shift, size);
    let expected: f32 =
      (1.0 - smoothing) * (load<f32>(getIndexedRowAddress(logits, 4, targets, row)) - shift);
    if (smoothing > 0) expected += (smoothing * sumShifted(logits, shift, size)) / classes;
    store<f32>(losses + row * 4, log(sum) - expected);
    if (!gradient) continue;
    const dst = gradient + row * size;
    const scale = f32x4.splat(1.0 / sum);
    for (let i: usize = 0; i < size; i += VECTOR_BYTES)
      addPartial(dst + i, multiplyAdd(v128.load(scratch + i), scale, uniform), size - i);
    const target = getIndexedRowAddress(dst, 4, targets, row);
    store<f32>(target, load<f32>(target) - (1.0 - smoothing));
  }
}
