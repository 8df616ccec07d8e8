/**
 * Attention for one query at a time, for groups too small for matmul. A query's `path` holds the
 * byte offset, in `keys` and `values`, of each position that it attends to.
 */
import { expShifted } from "./activations";
import { getParent } from "./hypothesis";
import { maxRow, expAndSum } from "./softmax";
import {
  VECTOR_BYTES,
  loadIndex,
  getTailMask,
  multiplyMasked,
  multiplyAdd,
  storePartial,
  sumLanes4,
} from "./simd";

// @inline
function getPathAddress(rows: usize, path: usize, key: usize): usize {
  return rows + loadIndex(path, key);
}

// @inline
function multiplyAdd16(a: usize, b: usize, sum: v128): v128 {
  sum = multiplyAdd(v128.load(a), v128.load(b), sum);
  sum = multiplyAdd(v128.load(a, 16), v128.load(b, 16), sum);
  sum = multiplyAdd(v128.load(a, 32), v128.load(b, 32), sum);
  return multiplyAdd(v128.load(a, 48), v128.load(b, 48), sum);
}

/** The four dot products q0·k0 to q3·k3. */
// @inline
function dot4(
  q0: usize,
  q1: usize,
  q2: usize,
  q3: usize,
  k0: usize,
  k1: usize,
  k2: usize,
  k3: usize,
  size: usize,
): v128 {
  let s0 = f32x4.splat(0),
    s1 = s0,
    s2 = s0,
    s3 = s0;
  let i: usize = 0;
  for (; i + 4 * VECTOR_BYTES <= size; i += 4 * VECTOR_BYTES) {
    s0 = multiplyAdd16(q0 + i, k0 + i, s0);
    s1 = multiplyAdd16(q1 + i, k1 + i, s1);
    s2 = multiplyAdd16(q2 + i, k2 + i, s2);
    s3 = multiplyAdd16(q3 + i, k3 + i, s3);
  }
  for (; i < size; i += VECTOR_BYTES) {
    const mask = getTailMask(size - i);
    s0 = f32x4.add(s0, multiplyMasked(v128.load(q0 + i), k0 + i, mask));
    s1 = f32x4.add(s1, multiplyMasked(v128.load(q1 + i), k1 + i, mask));
    s2 = f32x4.add(s2, multiplyMasked(v128.load(q2 + i), k2 + i, mask));
    s3 = f32x4.add(s3, multiplyMasked(v128.load(q3 + i), k3 + i, mask));
  }
  return sumLanes4(s0, s1, s2, s3);
}

/** One head's weighted sum of values, times `invSum`, 16 columns at a time. */
function sumWeightedValues(
  dst: usize,
  size: usize,
  values: usize,
  path: usize,
  keyCount: usize,
  weights: usize,
  weightStride: usize,
  invSum: v128,
): void {
  for (let i: usize = 0; i < size; i += 4 * VECTOR_BYTES) {
    let s0 = f32x4.splat(0),
      s1 = s0,
      s2 = s0,
      s3 = s0;
    for (let key: usize = 0, src = weights; key < keyCount; key++, src += weightStride) {
      const weight = v128.load32_splat(src);
      const value = getPathAddress(values + i, path, key);
      s0 = multiplyAdd(weight, v128.load(value), s0);
      s1 = multiplyAdd(weight, v128.load(value, 16), s1);
      s2 = multiplyAdd(weight, v128.load(value, 32), s2);
      s3 = multiplyAdd(weight, v128.load(value, 48), s3);
    }
    const tail = size - i;
    storePartial(dst + i, f32x4.mul(s0, invSum), tail);
    if (tail > 16) storePartial(dst + i + 16, f32x4.mul(s1, invSum), tail - 16);
    if (tail > 32) storePartial(dst + i + 32, f32x4.mul(s2, invSum), tail - 32);
    if (tail > 48) storePartial(dst + i + 48, f32x4.mul(s3, invSum), tail - 48);
  }
}

/** Each vector holds the scores of four keys. */
function attendWithOneHead(
  query: usize,
  size: usize,
  keys: usize,
  values: usize,
  path: usize,
  keyCount: usize,
  scale: f32,
  weights: usize,
  out: usize,
): void {
  for (let key: usize = 0; key < keyCount; key += 4) {
    const k0 = getPathAddress(keys, path, key);
    const k1 = getPathAddress(keys, path, min(key + 1, keyCount - 1));
    const k2 = getPathAddress(keys, path, min(key + 2, keyCount - 1));
    const k3 = getPathAddress(keys, path, min(key + 3, keyCount - 1));
    const scores = dot4(query, query, query, query, k0, k1, k2, k3, size);
    v128.store(weights + key * 4, f32x4.mul(scores, f32x4.splat(scale)));
  }
  const sum = expAndSum(weights, weights, maxRow(weights, keyCount * 4), keyCount * 4);
  sumWeightedValues(out, size, values, path, keyCount, weights, 4, f32x4.splat(1.0 / sum));
}

/** Each vector holds one key's scores for up to four heads, so softmax needs no cross-lane work. */
function attendWithHeads(
  query: usize,
  headSize: usize,
  heads: usize,
  keys: usize,
  values: usize,
  path: usize,
  keyCount: usize,
  scale: f32,
  weights: usize,
  out: usize,
): void {
  const h1 = min<usize>(1, heads - 1) * headSize;
  const h2 = min<usize>(2, heads - 1) * headSize;
  const h3 = min<usize>(3, heads - 1) * headSize;
  let maxScore = f32x4.splat(-Infinity);
  for (let key: usize = 0; key < keyCount; key++) {
    const k = getPathAddress(keys, path, key);
    const sums = dot4(
      query,
      query + h1,
      query + h2,
      query + h3,
      k,
      k + h1,
      k + h2,
      k + h3,
      headSize,
    );
    const scores = f32x4.mul(sums, f32x4.splat(scale));
    v128.store(weights + key * VECTOR_BYTES, scores);
    maxScore = f32x4.pmax(maxScore, scores);
  }
  const end = weights + keyCount * VECTOR_BYTES;
  const sum = expShifted(weights, weights, maxScore, keyCount * VECTOR_BYTES);
  v128.store(end, f32x4.div(f32x4.splat(1), sum));
  for (let head: usize = 0, i: usize = 0; head < heads; head++, i += headSize) {
    const invSum = v128.load32_splat(end + head * 4);
    sumWeightedValues(
      out + i,
      headSize,
      values + i,
      path,
      keyCount,
      weights + head * 4,
      VECTOR_BYTES,
      invSum,
    );
  }
}

/** `path` is scratch of [keyCount + 1, 5] floats: the offsets, followed by the weights. */
function attendQuery(
  query: usize,
  size: usize,
  heads: usize,
  keys: usize,
  values: usize,
  path: usize,
  keyCount: usize,
  scale: f32,
  out: usize,
): void {
  const weights = path + keyCount * 4;
  if (heads == 1)
    return attendWithOneHead(query, size, keys, values, path, keyCount, scale, weights, out);
  const headSize = size / heads;
  for (let head: usize = 0, i: usize = 0; head < heads; head += 4, i += 4 * headSize) {
    attendWithHeads(
      query + i,
      headSize,
      min<usize>(4, heads - head),
      keys + i,
      values + i,
      path,
      keyCount,
      scale,
      weights,
      out + i,
    );
  }
}

/** Implements `AttentionStepArgs` of ../engine.ts. `path` is scratch of [steps + 1, 5]. */
export function attentionStep(
  queries: usize,
  rows: usize,
  size: usize,
  keys: usize,
  values: usize,
  beams: usize,
  stepOffsets: usize,
  steps: usize,
  heads: usize,
  scale: f32,
  path: usize,
  out: usize,
): void {
  for (let row: usize = 0; row < rows; row++, queries += size, out += size) {
    for (let step = steps, rowInStep = row; step > 0; step--) {
      const ancestor = loadIndex(stepOffsets, step - 1) + rowInStep;
      store<u32>(path + (step - 1) * 4, ancestor * size);
      rowInStep = getParent(beams + ancestor * VECTOR_BYTES);
    }
    attendQuery(queries, size, heads, keys, values, path, steps, scale, out);
  }
}

/**
 * Implements `AttentionArgs` without `causal` or `dropout`. `path` is scratch of [positions + 1,
 * 5].
 */
export function attentionByQuery(
  queries: usize,
  queryOffsets: usize,
  size: usize,
  keys: usize,
  values: usize,
  memoryOffsets: usize,
  sequences: usize,
  groups: usize,
  heads: usize,
  scale: f32,
  path: usize,
  out: usize,
): void {
  for (let group: usize = 0; group < groups; group++) {
    const sequence = loadIndex(sequences, group);
    const first = loadIndex(memoryOffsets, sequence);
    const keyCount = loadIndex(memoryOffsets, sequence + 1) - first;
    for (let key: usize = 0; key < keyCount; key++)
      store<u32>(path + key * 4, (first + key) * size);
    const end = loadIndex(queryOffsets, group + 1) * size;
    for (let i = loadIndex(queryOffsets, group) * size; i < end; i += size)
      attendQuery(queries + i, size, heads, keys, values, path, keyCount, scale, out + i);
  }
}
