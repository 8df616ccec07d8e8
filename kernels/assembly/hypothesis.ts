/** A hypothesis is one vector, in the order of `BEAM_COLUMNS`: score, parent, token, depth. */
import { copyRow } from "./row-operations";
import { axpby } from "./optimizer";
import { VECTOR_BYTES, loadIndex } from "./simd";

// @inline
export function getScore(hypothesis: usize): f32 {
  return load<f32>(hypothesis);
}

// @inline
export function getParent(hypothesis: usize): usize {
  return <usize>load<f32>(hypothesis, 4);
}

// @inline
export function getToken(hypothesis: usize): usize {
  return <usize>load<f32>(hypothesis, 8);
}

// @inline
export function getDepth(hypothesis: usize): f32 {
  return load<f32>(hypothesis, 12);
}

/**
 * Deduplicates parent states, so that siblings share one matmul row. Copies each parent's row of
 * `states` to `dst` once, stores each hypothesis's row of `dst` in `stateIndices`, and returns the
 * row count. `firstChildren` is scratch with one entry per row of `states`.
 */
export function gatherParentStates(
  beams: usize,
  rows: usize,
  states: usize,
  size: usize,
  dst: usize,
  stateIndices: usize,
  firstChildren: usize,
): usize {
  for (let row = rows; row > 0; row--)
    store<u32>(firstChildren + getParent(beams + (row - 1) * VECTOR_BYTES) * 4, row - 1);
  let count: usize = 0;
  for (let row: usize = 0; row < rows; row++) {
    const parent = getParent(beams + row * VECTOR_BYTES);
    const first = loadIndex(firstChildren, parent);
    store<u32>(stateIndices + row * 4, first < row ? loadIndex(stateIndices, first) : count);
    if (first == row) copyRow(dst + count++ * size, states + parent * size, size);
  }
  return count;
}

/** Implements `EmbedStepArgs` of ../engine.ts. */
export function embedStep(
  beams: usize,
  rows: usize,
  table: usize,
  size: usize,
  scale: f32,
  position: usize,
  out: usize,
): void {
  for (let row: usize = 0; row < rows; row++, beams += VECTOR_BYTES, out += size) {
    copyRow(out, table + getToken(beams) * size, size);
    axpby(out, position, size, scale, 1);
  }
}
