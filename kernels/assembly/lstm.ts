/**
 * The elementwise part of one LSTM time step. `size` is the byte length of one hidden state. A row
 * of gates is 4 * `size` bytes: input, forget, cell, output.
 */
import { addSigmoid, tanhRow, addTanh } from "./activations";
import { getParent, getToken } from "./hypothesis";
import { ONE, tanhDerivative } from "./math";
import { addRow } from "./row-operations";
import {
  VECTOR_BYTES,
  loadSplat,
  flushToZero,
  getIndexedRowAddress,
  multiplyAdd,
  storePartial,
} from "./simd";

/** Cells and gradients decay geometrically. The product of two values above this is not denormal. */
const FLUSH_THRESHOLD = memory.data<f32>([1e-18]);

function updateCell(cell: usize, gates: usize, prevCell: usize, size: usize): void {
  const threshold = loadSplat(FLUSH_THRESHOLD);
  for (let i: usize = 0; ; i += VECTOR_BYTES) {
    const gate = gates + i;
    const viaInput = f32x4.mul(v128.load(gate), v128.load(gate + 2 * size));
    const value = flushToZero(
      multiplyAdd(v128.load(gate + size), v128.load(prevCell + i), viaInput),
      threshold,
    );
    if (size - i <= VECTOR_BYTES) return storePartial(cell + i, value, size - i);
    v128.store(cell + i, value);
  }
}

function multiplyRows(dst: usize, a: usize, b: usize, size: usize): void {
  for (let i: usize = 0; ; i += VECTOR_BYTES) {
    const value = f32x4.mul(v128.load(a + i), v128.load(b + i));
    if (size - i <= VECTOR_BYTES) return storePartial(dst + i, value, size - i);
    v128.store(dst + i, value);
  }
}

// @inline
function cellForward(
  gates: usize,
  recurrent: usize,
  input: usize,
  prevCell: usize,
  cell: usize,
  cellTanh: usize,
  hidden: usize,
  size: usize,
): void {
  addSigmoid(gates, recurrent, input, 2 * size);
  addTanh(gates + 2 * size, recurrent + 2 * size, input + 2 * size, size);
  addSigmoid(gates + 3 * size, recurrent + 3 * size, input + 3 * size, size);
  updateCell(cell, gates, prevCell, size);
  tanhRow(cellTanh, cell, size);
  multiplyRows(hidden, gates + 3 * size, cellTanh, size);
}

/** `gates` holds the recurrent matmul on entry, activations on exit. Writes `out[positions[row]]`. */
export function lstmForward(
  rows: usize,
  size: usize,
  gates: usize,
  projected: usize,
  projectedStride: usize,
  tokens: usize,
  prevCells: usize,
  cells: usize,
  cellTanh: usize,
  out: usize,
  outStride: usize,
  positions: usize,
): void {
  for (let row: usize = 0, i: usize = 0; row < rows; row++, i += size, gates += 4 * size) {
    const input = getIndexedRowAddress(projected, projectedStride, tokens, row);
    const hidden = getIndexedRowAddress(out, outStride, positions, row);
    cellForward(gates, gates, input, prevCells + i, cells + i, cellTanh + i, hidden, size);
  }
}

/**
 * Hypothesis `r` reads its parent's row of `prevCells` and row `stateIndices[r]` of `products`.
 * `gates` is scratch for one row.
 */
export function lstmStep(
  rows: usize,
  size: usize,
  gates: usize,
  products: usize,
  stateIndices: usize,
  projected: usize,
  beams: usize,
  prevCells: usize,
  cells: usize,
  hidden: usize,
): void {
  for (
    let row: usize = 0;
    row < rows;
    row++, beams += VECTOR_BYTES, cells += size, hidden += size
  ) {
    const recurrent = getIndexedRowAddress(products, 4 * size, stateIndices, row);
    const input = projected + getToken(beams) * 4 * size;
    const prevCell = prevCells + getParent(beams) * size;
    cellForward(gates, recurrent, input, prevCell, cells, hidden, hidden, size);
  }
}

/** Backward pass for one vector of units. `tail` is the bytes left in the row. */
// @inline
function cellBackward(
  gate: usize,
  size: usize,
  prevCell: v128,
  cellTanh: v128,
  hiddenGrad: v128,
  cellGradPtr: usize,
  tail: usize,
): void {
  const one = loadSplat(ONE);
  const threshold = loadSplat(FLUSH_THRESHOLD);
  const input = v128.load(gate);
  const forget = v128.load(gate + size);
  const candidate = v128.load(gate + 2 * size);
  const output = v128.load(gate + 3 * size);
  const viaOutput = flushToZero(f32x4.mul(hiddenGrad, output), threshold);
  const cellGrad = multiplyAdd(viaOutput, tanhDerivative(cellTanh), v128.load(cellGradPtr));
  const viaForget = flushToZero(f32x4.mul(cellGrad, forget), threshold);
  const viaInput = flushToZero(f32x4.mul(cellGrad, input), threshold);
  // The sigmoid's derivative is y (1 - y), and these three already include the factor y.
  const forgetGrad = f32x4.mul(f32x4.mul(viaForget, prevCell), f32x4.sub(one, forget));
  storePartial(cellGradPtr, viaForget, tail);
  storePartial(gate, f32x4.mul(f32x4.mul(viaInput, candidate), f32x4.sub(one, input)), tail);
  storePartial(gate + size, flushToZero(forgetGrad, threshold), tail);
  storePartial(gate + 2 * size, f32x4.mul(viaInput, tanhDerivative(candidate)), tail);
  storePartial(
    gate + 3 * size,
    f32x4.mul(f32x4.mul(viaOutput, cellTanh), f32x4.sub(one, output)),
    tail,
  );
}

function cellBackwardRow(
  gates: usize,
  size: usize,
  prevCell: usize,
  cellTanh: usize,
  outRow: usize,
  nextGrad: usize,
  cellGrad: usize,
): void {
  for (let i: usize = 0; ; i += VECTOR_BYTES) {
    const prev = v128.load(prevCell + i);
    const tanh = v128.load(cellTanh + i);
    const grad = f32x4.add(v128.load(outRow + i), v128.load(nextGrad + i));
    // A separate call for the tail, so that full vectors are stored without a branch.
    if (size - i <= VECTOR_BYTES)
      return cellBackward(gates + i, size, prev, tanh, grad, cellGrad + i, size - i);
    cellBackward(gates + i, size, prev, tanh, grad, cellGrad + i, VECTOR_BYTES);
  }
}

/**
 * Replaces `gates` by the pre-activation gradient, and adds that to each token's row of
 * `projectedGrad` unless it is 0 (null). `hiddenGrads` and `cellGrads` come from the next time
 * step, and `cellGrads` is updated for the previous one.
 */
export function lstmBackward(
  rows: usize,
  size: usize,
  gates: usize,
  projectedGrad: usize,
  projectedStride: usize,
  tokens: usize,
  prevCells: usize,
  cellTanh: usize,
  outGrad: usize,
  outStride: usize,
  positions: usize,
  hiddenGrads: usize,
  cellGrads: usize,
): void {
  for (let row: usize = 0, i: usize = 0; row < rows; row++, i += size, gates += 4 * size) {
    const outRow = getIndexedRowAddress(outGrad, outStride, positions, row);
    cellBackwardRow(
      gates,
      size,
      prevCells + i,
      cellTanh + i,
      outRow,
      hiddenGrads + i,
      cellGrads + i,
    );
    if (projectedGrad)
      addRow(getIndexedRowAddress(projectedGrad, projectedStride, tokens, row), gates, 4 * size);
  }
}
