/**
 * Matrix multiplication: C (+)= A B, with A [m, k] and B [k, n].
 *
 * C is computed in tiles of 4 rows by 8 columns, which fit in the registers that V8 uses on x64. B
 * is read in panels of 8 columns, either in place or from a packed copy.
 */
import {
  VECTOR_BYTES,
  addPartial,
  getTailMask,
  multiplyMasked,
  multiplyAdd,
  storePartial,
  sumLanes4,
  sumLanes,
} from "./simd";

const PANEL_BYTES: usize = 2 * VECTOR_BYTES;
/** A 256 x 256 block of B stays in the L2 cache while the rows of A are streamed. */
const BLOCK_K: usize = 256;
const BLOCK_N_BYTES: usize = 1024;
/** Four rows of one block of A, interleaved. */
const PACKED_A = memory.data(<i32>(BLOCK_K * VECTOR_BYTES + 4 * VECTOR_BYTES), 64);

const WIDE_TILE = memory.data(<i32>(8 * PANEL_BYTES), 64);

/** `WIDE_TILE` if wide tiles are enabled. Node 26 does not fuse stores to constant addresses. */
let wideTileAddress: usize = 0;

/** Doubles the tile width, for when V8 revectorizes to 256 bits. Results are bit-identical. */
export function enableWideTiles(): void {
  wideTileAddress = WIDE_TILE;
}

// @inline
function storeOrAdd(address: usize, value: v128, tail: usize, accumulate: bool): void {
  if (accumulate) addPartial(address, value, tail);
  else storePartial(address, value, tail);
}

// @inline
function storeOrAddRow(address: usize, low: v128, high: v128, tail: usize, accumulate: bool): void {
  storeOrAdd(address, low, tail, accumulate);
  if (tail > VECTOR_BYTES)
    storeOrAdd(address + VECTOR_BYTES, high, tail - VECTOR_BYTES, accumulate);
}

/** Writes the first `count` rows of the transpose of four vectors, `stride` bytes apart. */
// @inline
function transpose4x4(
  r0: v128,
  r1: v128,
  r2: v128,
  r3: v128,
  dst: usize,
  stride: usize,
  count: usize,
  tail: usize,
): void {
  const low01 = v128.shuffle<f32>(r0, r1, 0, 4, 1, 5);
  const low23 = v128.shuffle<f32>(r2, r3, 0, 4, 1, 5);
  const high01 = v128.shuffle<f32>(r0, r1, 2, 6, 3, 7);
  const high23 = v128.shuffle<f32>(r2, r3, 2, 6, 3, 7);
  storePartial(dst, v128.shuffle<f64>(low01, low23, 0, 2), tail);
  if (count > 1) storePartial(dst + stride, v128.shuffle<f64>(low01, low23, 1, 3), tail);
  if (count > 2) storePartial(dst + 2 * stride, v128.shuffle<f64>(high01, high23, 0, 2), tail);
  if (count > 3) storePartial(dst + 3 * stride, v128.shuffle<f64>(high01, high23, 1, 3), tail);
}

/** Transposes up to four rows into `cols` vectors. Missing rows repeat the last one. */
function interleaveRows(
  src: usize,
  stride: usize,
  rows: usize,
  cols: usize,
  dst: usize,
  dstStride: usize,
): void {
  const row1 = src + min<usize>(1, rows - 1) * stride;
  const row2 = src + min<usize>(2, rows - 1) * stride;
  const row3 = src + min<usize>(3, rows - 1) * stride;
  for (let col: usize = 0; col < cols; col += 4) {
    const i = col * 4;
    transpose4x4(
      v128.load(src + i),
      v128.load(row1 + i),
      v128.load(row2 + i),
      v128.load(row3 + i),
      dst + col * dstStride,
      dstStride,
      cols - col,
      VECTOR_BYTES,
    );
  }
}

/** Copies B into ceil(n / 8) panels of [k, 8]. */
export function packPanels(
  b: usize,
  stride: usize,
  transposed: bool,
  k: usize,
  n: usize,
  dst: usize,
): void {
  if (transposed) {
    for (let col: usize = 0; col < n; col += 4) {
      interleaveRows(
        b + col * stride,
        stride,
        n - col,
        k,
        dst + (col / 8) * k * PANEL_BYTES + (col % 8) * 4,
        PANEL_BYTES,
      );
    }
    return;
  }
  // Sixteen rows at a time, so that both reading and writing use whole cache lines.
  for (let first: usize = 0; first < k; first += 16) {
    const last = min(first + 16, k);
    for (let col: usize = 0; col < n; col += 8) {
      for (let row = first; row < last; row++) {
        const source = b + row * stride + col * 4;
        const target = dst + col * 4 * k + row * PANEL_BYTES;
        v128.store(target, v128.load(source));
        v128.store(target, v128.load(source, 16), 16);
      }
    }
  }
}

/** Computes two panels into `dst` as [4, 16]. V8 fuses vectors only for plain adjacent stores. */
function computeWideTile(
  depth: usize,
  panel0: usize,
  panel1: usize,
  stride: usize,
  dst: usize,
): void {
  let c00 = f32x4.splat(0),
    c01 = c00,
    c02 = c00,
    c03 = c00,
    c10 = c00,
    c11 = c00,
    c12 = c00,
    c13 = c00,
    c20 = c00,
    c21 = c00,
    c22 = c00,
    c23 = c00,
    c30 = c00,
    c31 = c00,
    c32 = c00,
    c33 = c00;
  const end = depth * VECTOR_BYTES;
  let a: usize = 0;
  do {
    const b0 = v128.load(panel0);
    const b1 = v128.load(panel0, 16);
    const b2 = v128.load(panel1);
    const b3 = v128.load(panel1, 16);
    const a0 = v128.load32_splat(a, PACKED_A);
    c00 = multiplyAdd(a0, b0, c00);
    c01 = multiplyAdd(a0, b1, c01);
    c02 = multiplyAdd(a0, b2, c02);
    c03 = multiplyAdd(a0, b3, c03);
    const a1 = v128.load32_splat(a, PACKED_A + 4);
    c10 = multiplyAdd(a1, b0, c10);
    c11 = multiplyAdd(a1, b1, c11);
    c12 = multiplyAdd(a1, b2, c12);
    c13 = multiplyAdd(a1, b3, c13);
    const a2 = v128.load32_splat(a, PACKED_A + 8);
    c20 = multiplyAdd(a2, b0, c20);
    c21 = multiplyAdd(a2, b1, c21);
    c22 = multiplyAdd(a2, b2, c22);
    c23 = multiplyAdd(a2, b3, c23);
    const a3 = v128.load32_splat(a, PACKED_A + 12);
    c30 = multiplyAdd(a3, b0, c30);
    c31 = multiplyAdd(a3, b1, c31);
    c32 = multiplyAdd(a3, b2, c32);
    c33 = multiplyAdd(a3, b3, c33);
    panel0 += stride;
    panel1 += stride;
    a += VECTOR_BYTES;
  } while (a != end);
  v128.store(dst, c00, 0);
  v128.store(dst, c01, 16);
  v128.store(dst, c02, 32);
  v128.store(dst, c03, 48);
  v128.store(dst, c10, 64);
  v128.store(dst, c11, 80);
  v128.store(dst, c12, 96);
  v128.store(dst, c13, 112);
  v128.store(dst, c20, 128);
  v128.store(dst, c21, 144);
  v128.store(dst, c22, 160);
  v128.store(dst, c23, 176);
  v128.store(dst, c30, 192);
  v128.store(dst, c31, 208);
  v128.store(dst, c32, 224);
  v128.store(dst, c33, 240);
}

/** Up to four rows of C, `width` bytes wide, from the packed rows of A. */
function computeTileRow(
  depth: usize,
  b: usize,
  bStride: usize,
  panelStride: usize,
  c: usize,
  cStride: usize,
  rows: usize,
  width: usize,
  accumulate: bool,
): void {
  const end = depth * VECTOR_BYTES;
  let i: usize = 0;
  for (
    ;
    wideTileAddress && i + 2 * PANEL_BYTES <= width;
    i += 2 * PANEL_BYTES, b += 2 * panelStride
  ) {
    computeWideTile(depth, b, b + panelStride, bStride, wideTileAddress);
    for (let row: usize = 0; row < min<usize>(rows, 4); row++) {
      const sums = wideTileAddress + row * 2 * PANEL_BYTES;
      const dst = c + i + row * cStride;
      storeOrAddRow(dst, v128.load(sums), v128.load(sums, 16), PANEL_BYTES, accumulate);
      storeOrAddRow(
        dst + PANEL_BYTES,
        v128.load(sums, 32),
        v128.load(sums, 48),
        PANEL_BYTES,
        accumulate,
      );
    }
  }
  for (; i < width; i += PANEL_BYTES, b += panelStride) {
    let c00 = f32x4.splat(0),
      c01 = c00,
      c10 = c00,
      c11 = c00,
      c20 = c00,
      c21 = c00,
      c30 = c00,
      c31 = c00;
    let panel = b;
    let a: usize = 0;
    do {
      const low = v128.load(panel);
      const high = v128.load(panel, 16);
      const a0 = v128.load32_splat(a, PACKED_A);
      c00 = multiplyAdd(a0, low, c00);
      c01 = multiplyAdd(a0, high, c01);
      const a1 = v128.load32_splat(a, PACKED_A + 4);
      c10 = multiplyAdd(a1, low, c10);
      c11 = multiplyAdd(a1, high, c11);
      const a2 = v128.load32_splat(a, PACKED_A + 8);
      c20 = multiplyAdd(a2, low, c20);
      c21 = multiplyAdd(a2, high, c21);
      const a3 = v128.load32_splat(a, PACKED_A + 12);
      c30 = multiplyAdd(a3, low, c30);
      c31 = multiplyAdd(a3, high, c31);
      panel += bStride;
      a += VECTOR_BYTES;
    } while (a != end);
    const tail = width - i;
    storeOrAddRow(c + i, c00, c01, tail, accumulate);
    if (rows > 1) storeOrAddRow(c + i + cStride, c10, c11, tail, accumulate);
    if (rows > 2) storeOrAddRow(c + i + 2 * cStride, c20, c21, tail, accumulate);
    if (rows > 3) storeOrAddRow(c + i + 3 * cStride, c30, c31, tail, accumulate);
  }
}

/** Row `i` of panel `p` of B is at `b + p * panelStride + i * bStride`. */
export function matmulPanels(
  m: usize,
  n: usize,
  k: usize,
  a: usize,
  aStride: usize,
  aTransposed: bool,
  b: usize,
  bStride: usize,
  panelStride: usize,
  c: usize,
  cStride: usize,
  accumulate: bool,
): void {
  for (let first: usize = 0; first < k; first += BLOCK_K) {
    const depth = min(BLOCK_K, k - first);
    for (let i: usize = 0; i < n * 4; i += BLOCK_N_BYTES) {
      const block = b + (i / PANEL_BYTES) * panelStride + first * bStride;
      const width = min(BLOCK_N_BYTES, n * 4 - i);
      for (let row: usize = 0; row < m; row += 4) {
        if (aTransposed) {
          for (let inner: usize = 0; inner < depth; inner++) {
            v128.store(
              inner * VECTOR_BYTES,
              v128.load(a + (first + inner) * aStride + row * 4),
              PACKED_A,
            );
          }
        } else {
          interleaveRows(
            a + row * aStride + first * 4,
            aStride,
            m - row,
            depth,
            PACKED_A,
            VECTOR_BYTES,
          );
        }
        computeTileRow(
          depth,
          block,
          bStride,
          panelStride,
          c + row * cStride + i,
          cStride,
          m - row,
          width,
          accumulate || first > 0,
        );
      }
    }
  }
}

/** Four columns of C, from four rows of the transposed B, two rows of A at a time. */
function computeDotColumns(
  m: usize,
  k: usize,
  a: usize,
  aStride: usize,
  b0: usize,
  bStride: usize,
  cols: usize,
  c: usize,
  cStride: usize,
  accumulate: bool,
): void {
  const b1 = b0 + min<usize>(1, cols - 1) * bStride;
  const b2 = b0 + min<usize>(2, cols - 1) * bStride;
  const b3 = b0 + min<usize>(3, cols - 1) * bStride;
  const alignedBytes = (k & ~3) * 4;
  const mask = getTailMask(k * 4 - alignedBytes);
  for (let row: usize = 0; row < m; row += 2) {
    const upper = a + row * aStride;
    const lower = row + 1 < m ? upper + aStride : upper;
    // The tail is computed first, so that the loop needs no mask.
    let x = v128.load(upper + alignedBytes);
    let y = v128.load(lower + alignedBytes);
    let x0 = multiplyMasked(x, b0 + alignedBytes, mask),
      x1 = multiplyMasked(x, b1 + alignedBytes, mask),
      x2 = multiplyMasked(x, b2 + alignedBytes, mask),
      x3 = multiplyMasked(x, b3 + alignedBytes, mask);
    let y0 = multiplyMasked(y, b0 + alignedBytes, mask),
      y1 = multiplyMasked(y, b1 + alignedBytes, mask),
      y2 = multiplyMasked(y, b2 + alignedBytes, mask),
      y3 = multiplyMasked(y, b3 + alignedBytes, mask);
    for (let i: usize = 0; i < alignedBytes; i += VECTOR_BYTES) {
      x = v128.load(upper + i);
      y = v128.load(lower + i);
      const w0 = v128.load(b0 + i);
      x0 = multiplyAdd(x, w0, x0);
      y0 = multiplyAdd(y, w0, y0);
      const w1 = v128.load(b1 + i);
      x1 = multiplyAdd(x, w1, x1);
      y1 = multiplyAdd(y, w1, y1);
      const w2 = v128.load(b2 + i);
      x2 = multiplyAdd(x, w2, x2);
      y2 = multiplyAdd(y, w2, y2);
      const w3 = v128.load(b3 + i);
      x3 = multiplyAdd(x, w3, x3);
      y3 = multiplyAdd(y, w3, y3);
    }
    storeOrAdd(c + row * cStride, sumLanes4(x0, x1, x2, x3), cols * 4, accumulate);
    if (row + 1 < m)
      storeOrAdd(c + (row + 1) * cStride, sumLanes4(y0, y1, y2, y3), cols * 4, accumulate);
  }
}

/** For a transposed B, stored [n, k], when A has too few rows to amortize packing it. */
export function matmulDots(
  m: usize,
  n: usize,
  k: usize,
  a: usize,
  aStride: usize,
  b: usize,
  bStride: usize,
  c: usize,
  cStride: usize,
  accumulate: bool,
): void {
  for (let col: usize = 0; col < n; col += 4) {
    computeDotColumns(
      m,
      k,
      a,
      aStride,
      b + col * bStride,
      bStride,
      n - col,
      c + col * 4,
      cStride,
      accumulate,
    );
  }
}

/** Whether `multiplyAdd` is fused. For x = 1 + 2^-12, rounding x * x loses its last bit. */
export function hasFusedMultiplyAdd(x: f32): bool {
  const vector = f32x4.splat(x);
  return sumLanes(multiplyAdd(vector, vector, f32x4.splat(-(x * x)))) != 0;
}
