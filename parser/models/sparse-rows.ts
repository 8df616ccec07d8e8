/** Builds the CSR-style index arrays that the kernels take. */
import type { SparseRows } from "../../kernels/engine.js";

/** An embedding as a weighted sum of rows of a table. */
export type EmbeddingFeatures = [row: number, weight: number][];

export function computeOffsets(lengths: readonly number[]): Int32Array {
  const offsets = new Int32Array(lengths.length + 1);
  lengths.forEach((length, i) => (offsets[i + 1] = offsets[i] + length));
  return offsets;
}

export function arangeInt32(count: number): Int32Array {
  const values = new Int32Array(count);
  for (let i = 0; i < count; i++) values[i] = i;
  return values;
}

export function createLookupRows(ids: readonly number[], scale = 1): SparseRows {
  const weights = new Float32Array(ids.length).fill(scale);
  return { offsets: arangeInt32(ids.length + 1), ids: new Int32Array(ids), weights };
}

export function createSumRow(count: number): SparseRows {
  const weights = new Float32Array(count).fill(1);
  return { offsets: Int32Array.of(0, count), ids: arangeInt32(count), weights };
}

export function createWeightedRows(rows: readonly EmbeddingFeatures[], scale = 1): SparseRows {
  const offsets = computeOffsets(rows.map((features) => features.length));
  const ids = new Int32Array(offsets[rows.length]);
  const weights = new Float32Array(ids.length);
  let entry = 0;
  for (const features of rows) {
    for (const [row, weight] of features) {
      ids[entry] = row;
      weights[entry++] = weight * scale;
    }
  }
  return { offsets, ids, weights };
}

/** Concatenated sequences over their distinct ids, so that each id is projected once. */
interface PackedSequences {
  uniqueIds: number[];
  /** For each position, an index into `uniqueIds`. */
  tokens: Int32Array;
  offsets: Int32Array;
}

export function packSequences(sequences: readonly (readonly number[])[]): PackedSequences {
  const offsets = computeOffsets(sequences.map((sequence) => sequence.length));
  const tokens = new Int32Array(offsets[sequences.length]);
  const indexById = new Map<number, number>();
  let position = 0;
  for (const sequence of sequences) {
    for (const id of sequence) {
      let index = indexById.get(id);
      if (index === undefined) indexById.set(id, (index = indexById.size));
      tokens[position++] = index;
    }
  }
  return { uniqueIds: [...indexById.keys()], tokens, offsets };
}
