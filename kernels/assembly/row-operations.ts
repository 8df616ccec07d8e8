/** Row copies and sums, and the elementwise parts of a linear layer. */
import { tanh, tanhDerivative } from "./math";
import {
  VECTOR_BYTES,
  addPartial,
  loadIndex,
  getIndexedRowAddress,
  multiplyAdd,
  storePartial,
} from "./simd";

/** Unrolled by two, because loop overhead costs as much as the copy. */
// @inline
export function copyRow(dst: usize, src: usize, size: usize): void {
  for (
    ;
    size >= 2 * VECTOR_BYTES;
    size -= 2 * VECTOR_BYTES, dst += 2 * VECTOR_BYTES, src += 2 * VECTOR_BYTES
  ) {
    v128.store(dst, v128.load(src));
    v128.store(dst, v128.load(src, 16), 16);
  }
  if (size > 0) storePartial(dst, v128.load(src), size);
  if (size > VECTOR_BYTES)
    storePartial(dst + VECTOR_BYTES, v128.load(src, 16), size - VECTOR_BYTES);
}

// @inline
export function addRow(dst: usize, src: usize, size: usize): void {
  for (
    ;
    size >= 2 * VECTOR_BYTES;
    size -= 2 * VECTOR_BYTES, dst += 2 * VECTOR_BYTES, src += 2 * VECTOR_BYTES
  ) {
    v128.store(dst, f32x4.add(v128.load(dst), v128.load(src)));
    v128.store(dst, f32x4.add(v128.load(dst, 16), v128.load(src, 16)), 16);
  }
  if (size > 0) addPartial(dst, v128.load(src), size);
  if (size > VECTOR_BYTES) addPartial(dst + VECTOR_BYTES, v128.load(src, 16), size - VECTOR_BYTES);
}

// @inline
function addScaledRow(dst: usize, src: usize, scale: v128, size: usize): void {
  for (let i: usize = 0; i < size; i += VECTOR_BYTES) {
    storePartial(dst + i, multiplyAdd(v128.load(src + i), scale, v128.load(dst + i)), size - i);
  }
}

/** Limits each copy, so that its source stays in the L1 cache. */
const MAX_COPY_BYTES: usize = 8192;

/** Fills `total` bytes with copies of `row`, by repeated doubling. */
export function broadcastRow(dst: usize, row: usize, size: usize, total: usize): void {
  memory.copy(dst, row, min(size, total));
  for (let filled = size, chunk = size; filled < total; filled += chunk) {
    if (filled <= MAX_COPY_BYTES) chunk = filled;
    memory.copy(dst + filled, dst, min(chunk, total - filled));
  }
}

/** dst[r] = table[indices[r]] */
export function gatherRows(
  dst: usize,
  table: usize,
  stride: usize,
  indices: usize,
  rows: usize,
  size: usize,
): void {
  for (let row: usize = 0; row < rows; row++)
    copyRow(dst + row * size, getIndexedRowAddress(table, stride, indices, row), size);
}

/** table[indices[r]] += src[r] */
export function scatterAddRows(
  src: usize,
  table: usize,
  stride: usize,
  indices: usize,
  rows: usize,
  size: usize,
): void {
  for (let row: usize = 0; row < rows; row++)
    addRow(getIndexedRowAddress(table, stride, indices, row), src + row * size, size);
}

export function sumRows(total: usize, src: usize, rows: usize, size: usize): void {
  for (let row: usize = 0; row < rows; row++) addRow(total, src + row * size, size);
}

/** `dense += S table` for the CSR matrix S, or `table += Sᵀ dense` if `intoTable`. */
export function sparseMatmulAdd(
  dense: usize,
  table: usize,
  offsets: usize,
  ids: usize,
  weights: usize,
  rows: usize,
  size: usize,
  intoTable: bool,
): void {
  for (let row: usize = 0; row < rows; row++, dense += size) {
    const end = loadIndex(offsets, row + 1);
    for (let entry = loadIndex(offsets, row); entry < end; entry++) {
      const tableRow = getIndexedRowAddress(table, size, ids, entry);
      const weight = v128.load32_splat(weights + entry * 4);
      addScaledRow(intoTable ? tableRow : dense, intoTable ? dense : tableRow, weight, size);
    }
  }
}

export function tanhForward(values: usize, size: usize): void {
  for (let i: usize = 0; i < size; i += VECTOR_BYTES)
    storePartial(values + i, tanh(v128.load(values + i)), size - i);
}

export function tanhBackward(values: usize, gradient: usize, size: usize): void {
  for (let i: usize = 0; i < size; i += VECTOR_BYTES) {
    const derivative = tanhDerivative(v128.load(values + i));
    storePartial(gradient + i, f32x4.mul(v128.load(gradient + i), derivative), size - i);
  }
}

export function reluForward(values: usize, size: usize): void {
  for (let i: usize = 0; i < size; i += VECTOR_BYTES)
    storePartial(values + i, f32x4.pmax(v128.load(values + i), f32x4.splat(0)), size - i);
}

export function reluBackward(values: usize, gradient: usize, size: usize): void {
  for (let i: usize = 0; i < size; i += VECTOR_BYTES) {
    const isActive = f32x4.gt(v128.load(values + i), f32x4.splat(0));
    storePartial(gradient + i, v128.and(v128.load(gradient + i), isActive), size - i);
  }
}
