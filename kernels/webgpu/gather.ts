/**
 * Sparse-dense matmul. The backward pass runs the same kernel on the CSR matrix transposed by the
 * host, so each element has one writer and needs no nondeterministic atomic addition.
 */
import type { BackwardFn, SparseRows } from "../engine.js";
import { numel, type Tensor } from "../tensor.js";
import { defineElementwiseKernel } from "./define-kernel.js";
import type { CommandQueue } from "./command-queue.js";

const SPARSE_MATMUL_KERNEL = defineElementwiseKernel({
  name: "sparse matmul",
  parameters: {
    size: "u32",
    table: "tensor",
    cols: "u32",
    offsets: "array",
    ids: "array",
    weights: "array",
    out: "tensor",
    accumulate: "u32",
  },
  body: /* wgsl */ `
    let row = i / p.cols;
    let column = p.table + i % p.cols;
    var entry = uploads[p.offsets + row];
    let end = uploads[p.offsets + row + 1u];
    var sum = 0.0;
    if (p.accumulate != 0u) {
      if (entry == end) { return; }
      sum = heap[p.out + i];
    }
    // A frequent token has hundreds of entries: keep four loads in flight.
    for (; entry + 4u <= end; entry += 4u) {
      let values = load4(column + upload4(p.ids + entry) * p.cols);
      sum += dot(bitcast<vec4f>(upload4(p.weights + entry)), values);
    }
    for (; entry < end; entry++) {
      sum += bitcast<f32>(uploads[p.weights + entry]) * heap[column + uploads[p.ids + entry] * p.cols];
    }
    heap[p.out + i] = sum;`,
});

export function gather(
  queue: CommandQueue,
  table: Tensor,
  rows: SparseRows,
  out: Tensor,
): BackwardFn {
  const shape = { size: numel(out), cols: out.cols };
  queue.dispatchElementwise(SPARSE_MATMUL_KERNEL, { ...shape, ...rows, table, out, accumulate: 0 });
  return () => {
    if (table.grad) scatterAdd(queue, out.grad!, rows, table.grad);
  };
}

/** `out += rowsᵀ × source` */
export function scatterAdd(
  queue: CommandQueue,
  source: Tensor,
  rows: SparseRows,
  out: Tensor,
): void {
  const args = { size: numel(out), cols: out.cols, table: source, out, accumulate: 1 };
  queue.dispatchElementwise(SPARSE_MATMUL_KERNEL, {
    ...args,
    ...transposeSparseRows(rows, out.rows),
  });
}

/** A counting sort of the entries by id. */
function transposeSparseRows(rows: SparseRows, idCount: number): SparseRows {
  const rowCount = rows.offsets.length - 1;
  const offsets = new Int32Array(idCount + 1);
  for (let entry = rows.offsets[0]; entry < rows.offsets[rowCount]; entry++) {
    offsets[rows.ids[entry] + 1]++;
  }
  for (let id = 0; id < idCount; id++) offsets[id + 1] += offsets[id];
  const next = offsets.slice();
  const ids = new Int32Array(offsets[idCount]);
  const weights = new Float32Array(ids.length);
  for (let row = 0; row < rowCount; row++) {
    for (let entry = rows.offsets[row]; entry < rows.offsets[row + 1]; entry++) {
      const index = next[rows.ids[entry]]++;
      ids[index] = row;
      weights[index] = rows.weights[entry];
    }
  }
  return { offsets, ids, weights };
}
