import {
  type AttentionArgs,
  type AttentionStepArgs,
  type BackwardFn,
  computeDropoutThreshold,
} from "../engine.js";
import type { Tensor } from "../tensor.js";
import { type AttentionHeadSlice, createAttentionHeadSlices } from "./attention-head-slices.js";
import type { CpuContext } from "./context.js";
import { type CpuMemory, getAddress, getRowBytes } from "./memory.js";

/** Below this many queries per group, call overhead outweighs the speed of matmul. */
const MIN_QUERIES_FOR_MATMUL = 16;

export function attention(cpu: CpuContext, args: AttentionArgs, out: Tensor): BackwardFn {
  const hasFewQueries = out.rows < MIN_QUERIES_FOR_MATMUL * args.sequences.length;
  if (!hasFewQueries || out.grad || args.causal || args.dropout)
    return attendByHeadSlice(cpu, args, out);
  attendByQuery(cpu, args, out);
  return () => {};
}

export function attentionStep(cpu: CpuContext, args: AttentionStepArgs, out: Tensor): void {
  const { memory, kernels } = cpu;
  const steps = args.stepOffsets.length - 1;
  const mark = memory.mark();
  kernels.attentionStep(
    getAddress(args.queries),
    out.rows,
    getRowBytes(out),
    getAddress(args.keys),
    getAddress(args.values),
    getAddress(args.beams),
    memory.writeIndices(args.stepOffsets, args.keys.rows + 1),
    steps,
    args.heads,
    args.scale,
    allocatePathBuffer(memory, steps),
    getAddress(out),
  );
  memory.rewind(mark);
}

/** Scratch for each key's byte offset and its attention weights in 4 heads. */
function allocatePathBuffer(memory: CpuMemory, keyCount: number): number {
  return getAddress(memory.allocateScratch(keyCount + 1, 5));
}

function attendByQuery({ memory, kernels }: CpuContext, args: AttentionArgs, out: Tensor): void {
  const { keys, memoryOffsets, sequences } = args;
  const mark = memory.mark();
  kernels.attentionByQuery(
    getAddress(args.queries),
    memory.writeIndices(args.queryOffsets, out.rows + 1),
    getRowBytes(out),
    getAddress(keys),
    getAddress(args.values),
    memory.writeIndices(memoryOffsets, keys.rows + 1),
    memory.writeIndices(sequences, memoryOffsets.length - 1),
    sequences.length,
    args.heads,
    args.scale,
    allocatePathBuffer(memory, keys.rows),
    getAddress(out),
  );
  memory.rewind(mark);
}

function attendByHeadSlice(cpu: CpuContext, args: AttentionArgs, out: Tensor): BackwardFn {
  const { memory, kernels, matmulBackend } = cpu;
  const { queries, keys, values, scale, causal = false, dropout } = args;
  const { slices, pairCount } = createAttentionHeadSlices(args);
  const allWeights = memory.allocateScratch(1, pairCount);
  const allDropped = dropout ? memory.allocateScratch(1, pairCount) : allWeights;
  const applyDropout = (slice: AttentionHeadSlice, source: Tensor, target: Tensor): void =>
    dropout &&
    kernels.dropout(
      getAddress(target),
      getAddress(source),
      target.rows,
      getRowBytes(target),
      slice.flatQueryIndex << 16,
      dropout.key,
      computeDropoutThreshold(dropout.rate),
      1 / (1 - dropout.rate),
      false,
    );
  for (const slice of slices) {
    const weights = slice.sliceScores(allWeights);
    const dropped = slice.sliceScores(allDropped);
    matmulBackend.matmul("ab'", slice.sliceQueries(queries), slice.sliceKeys(keys), weights, "set");
    kernels.softmaxForward(getAddress(weights), weights.rows, getRowBytes(weights), scale, causal);
    applyDropout(slice, weights, dropped);
    matmulBackend.matmul("ab", dropped, slice.sliceKeys(values), slice.sliceQueries(out), "set");
  }
  return () => {
    for (const slice of slices) {
      const mark = memory.mark();
      const outGrad = slice.sliceQueries(out.grad!);
      const grad = memory.allocateScratch(slice.rows, slice.keyCount);
      matmulBackend.matmul("ab'", outGrad, slice.sliceKeys(values), grad, "set");
      applyDropout(slice, grad, grad);
      const weights = getAddress(slice.sliceScores(allWeights));
      kernels.softmaxBackward(weights, getAddress(grad), grad.rows, getRowBytes(grad), scale);
      const headQueries = slice.sliceQueries(queries);
      const headKeys = slice.sliceKeys(keys);
      if (queries.grad)
        matmulBackend.matmul("ab", grad, headKeys, slice.sliceQueries(queries.grad), "add");
      if (values.grad) {
        const dropped = slice.sliceScores(allDropped);
        matmulBackend.matmul("a'b", dropped, outGrad, slice.sliceKeys(values.grad), "add");
      }
      if (keys.grad)
        matmulBackend.matmul("a'b", grad, headQueries, slice.sliceKeys(keys.grad), "add");
      memory.rewind(mark);
    }
  };
}
