/** Row-wise operations of the CPU engines, forward and backward. */
import { ArenaScope } from "../arena-scope.js";
import {
  type BackwardFn,
  computeDropoutThreshold,
  type CrossEntropyArgs,
  type DropoutArgs,
  LAYER_NORM_EPSILON,
  type LayerNormArgs,
  type LinearArgs,
  type SparseRows,
} from "../engine.js";
import type { Tensor } from "../tensor.js";
import type { CpuContext } from "./context.js";
import { matmulByWeight } from "./matmul.js";
import { getAddress, getByteLength, getRowBytes } from "./memory.js";

export function gather(
  { memory, kernels }: CpuContext,
  table: Tensor,
  rows: SparseRows,
  out: Tensor,
): BackwardFn {
  const offsets = memory.writeIndices(rows.offsets, rows.ids.length + 1);
  const ids = memory.writeIndices(rows.ids, table.rows);
  const weights = memory.allocateScratch(rows.weights.length, 1);
  memory.write(weights, rows.weights);
  const add = (dense: Tensor, sparse: Tensor, intoTable: boolean): void =>
    kernels.sparseMatmulAdd(
      getAddress(dense),
      getAddress(sparse),
      offsets,
      ids,
      getAddress(weights),
      out.rows,
      getRowBytes(out),
      intoTable,
    );
  memory.zero(out);
  add(out, table, false);
  return () => {
    if (table.grad) add(out.grad!, table.grad, true);
  };
}

export function dropout(
  { kernels }: CpuContext,
  input: Tensor,
  { rate, key }: DropoutArgs,
  out: Tensor,
): BackwardFn {
  const apply = (source: Tensor, target: Tensor, accumulate: boolean): void =>
    kernels.dropout(
      getAddress(target),
      getAddress(source),
      1,
      getByteLength(target),
      0,
      key,
      computeDropoutThreshold(rate),
      1 / (1 - rate),
      accumulate,
    );
  apply(input, out, false);
  return () => {
    if (input.grad) apply(out.grad!, input.grad, true);
  };
}

export function linear(
  { kernels, matmulBackend }: CpuContext,
  { terms, bias, activation }: LinearArgs,
  out: Tensor,
): BackwardFn {
  const size = getRowBytes(out);
  if (bias) kernels.broadcastRow(getAddress(out), getAddress(bias), size, getByteLength(out));
  terms.forEach(({ input, weight }, index) => {
    matmulByWeight(matmulBackend, input, weight, out, bias || index > 0 ? "add" : "set");
  });
  if (activation) kernels[`${activation}Forward`](getAddress(out), getByteLength(out));
  return () => {
    const gradient = out.grad!;
    if (activation)
      kernels[`${activation}Backward`](getAddress(out), getAddress(gradient), getByteLength(out));
    if (bias?.grad) kernels.sumRows(getAddress(bias.grad), getAddress(gradient), out.rows, size);
    for (const { input, weight } of terms) {
      if (input.grad) matmulBackend.matmul("ab", gradient, weight, input.grad, "add");
      if (weight.grad) matmulBackend.matmul("a'b", gradient, input, weight.grad, "add");
    }
  };
}

export function layerNorm(
  { memory, kernels }: CpuContext,
  { input, gain, bias }: LayerNormArgs,
  out: Tensor,
): BackwardFn {
  const operands = [getAddress(input), input.rows, getRowBytes(input), getAddress(gain)] as const;
  const moments = getAddress(memory.allocateScratch(input.rows, 2));
  const outAddress = getAddress(out);
  kernels.layerNormForward(...operands, getAddress(bias), LAYER_NORM_EPSILON, outAddress, moments);
  return () => {
    const gradient = getAddress(out.grad!);
    if (bias.grad) kernels.sumRows(getAddress(bias.grad), gradient, out.rows, getRowBytes(out));
    const [inputGrad, gainGrad] = [input, gain].map(({ grad }) => (grad ? getAddress(grad) : 0));
    kernels.layerNormBackward(...operands, moments, gradient, inputGrad, gainGrad);
  };
}

export function crossEntropy(
  { memory, kernels }: CpuContext,
  { logits, targets, smoothing }: CrossEntropyArgs,
  out: Tensor,
): BackwardFn {
  using _scope = new ArenaScope(memory);
  kernels.crossEntropy(
    getAddress(logits),
    memory.writeIndices(targets, logits.cols),
    logits.rows,
    getRowBytes(logits),
    smoothing,
    getAddress(out),
    logits.grad ? getAddress(logits.grad) : 0,
    getAddress(memory.allocateScratch(1, logits.cols)),
  );
  return () => {};
}
