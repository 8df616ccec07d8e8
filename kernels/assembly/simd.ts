/**
 * f32x4 helpers. In all kernels, addresses, strides and sizes are in bytes unless named as counts.
 * `i` is a byte offset in a row, and `tail` is the number of bytes from there to its end.
 *
 * The last vector of a row is loaded in full, past the row's end, and its extra lanes are masked or
 * not stored. Results are therefore independent of alignment.
 */

export const VECTOR_BYTES: usize = 16;
const LANE_BYTE_OFFSETS = memory.data<i32>([0, 4, 8, 12]);

/** V8 rebuilds a vector literal in 3 instructions on each loop iteration. A load takes 1. */
// @inline
export function loadSplat(address: usize): v128 {
  return v128.load32_splat(address);
}

/** `a * b + c`, fused in the relaxed build if the processor has FMA. */
// @inline
export function multiplyAdd(a: v128, b: v128, c: v128): v128 {
  if (ASC_FEATURE_RELAXED_SIMD) return f32x4.relaxed_madd(a, b, c);
  return f32x4.add(f32x4.mul(a, b), c);
}

/** Stores the lanes within the first `tail` bytes. */
// @inline
export function storePartial(address: usize, value: v128, tail: usize): void {
  if (tail < VECTOR_BYTES) {
    v128.store32_lane(address, value, 0);
    if (tail > 4) v128.store32_lane(address, value, 1, 4);
    if (tail > 8) v128.store32_lane(address, value, 2, 8);
  } else {
    v128.store(address, value);
  }
}

// @inline
export function addPartial(address: usize, value: v128, tail: usize): void {
  storePartial(address, f32x4.add(v128.load(address), value), tail);
}

/** All bits set in the lanes within the first `tail` bytes. */
// @inline
export function getTailMask(tail: usize): v128 {
  return i32x4.lt_s(v128.load(LANE_BYTE_OFFSETS), i32x4.splat(<i32>tail));
}

// @inline
export function sumLanes(value: v128): f32 {
  const pairs = f32x4.add(value, v128.shuffle<f32>(value, value, 2, 3, 0, 1));
  return f32x4.extract_lane(pairs, 0) + f32x4.extract_lane(pairs, 1);
}

// @inline
export function maxLanes(value: v128): f32 {
  const pairs = f32x4.pmax(value, v128.shuffle<f32>(value, value, 2, 3, 0, 1));
  return f32x4.extract_lane(f32x4.pmax(pairs, v128.shuffle<f32>(pairs, pairs, 1, 0, 3, 2)), 0);
}

/** Propagates NaN. */
// @inline
export function clamp(value: v128, low: v128, high: v128): v128 {
  return f32x4.pmin(f32x4.pmax(value, low), high);
}

/**
 * Zeroes magnitudes below `threshold`: denormals are slow, and WebAssembly has no flush-to-zero
 * mode.
 */
// @inline
export function flushToZero(value: v128, threshold: v128): v128 {
  return v128.andnot(value, f32x4.lt(f32x4.abs(value), threshold));
}

// @inline
export function loadIndex(indices: usize, entry: usize): usize {
  return <usize>load<u32>(indices + entry * 4);
}

/** The address of `table[indices[entry]]`, where `indices` is an i32 array. */
// @inline
export function getIndexedRowAddress(
  table: usize,
  stride: usize,
  indices: usize,
  entry: usize,
): usize {
  return table + loadIndex(indices, entry) * stride;
}

/** The horizontal sums of four vectors, one per lane. */
// @inline
export function sumLanes4(v0: v128, v1: v128, v2: v128, v3: v128): v128 {
  const first = f32x4.add(
    v128.shuffle<f32>(v0, v1, 0, 4, 1, 5),
    v128.shuffle<f32>(v0, v1, 2, 6, 3, 7),
  );
  const second = f32x4.add(
    v128.shuffle<f32>(v2, v3, 0, 4, 1, 5),
    v128.shuffle<f32>(v2, v3, 2, 6, 3, 7),
  );
  return f32x4.add(v128.shuffle<f64>(first, second, 0, 2), v128.shuffle<f64>(first, second, 1, 3));
}

// @inline
export function multiplyMasked(a: v128, b: usize, mask: v128): v128 {
  return v128.and(f32x4.mul(a, v128.load(b)), mask);
}
