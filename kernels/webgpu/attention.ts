/**
 * Attention as tiled matmuls and a ragged softmax. A block is one head of one group. Workgroups
 * look up their block in a per-group table, so host work is independent of the head and tile
 * counts.
 */
import { ArenaScope } from "../arena-scope.js";
import type { AttentionArgs, BackwardFn } from "../engine.js";
import type { Tensor } from "../tensor.js";
import { MASK_WGSL, MASK_PARAMETERS, getMaskArguments } from "./dropout.js";
import { defineElementwiseKernel } from "./define-kernel.js";
import type { DeviceMemory } from "./memory.js";
import { defineMatmulKernel, TILE_SIZE } from "./matmul-tile.js";

/** Each matrix of a block spans two of these axes, and a matmul contracts one. */
const QUERY_AXIS = 0;
const KEY_AXIS = 1;
const CHANNEL_AXIS = 2;

const GROUP_FIELD_COUNT = 5;

const BLOCK_PARAMETERS = {
  /** Per group: first query, first key, query count, key count, and offset of its scores. */
  table: "array",
  heads: "u32",
  width: "u32",
} as const;

const BLOCK_WGSL = /* wgsl */ `
  // Start index and size along each axis, and the offset of its (query, key) scores.
  struct Block { head: u32, first: vec3u, size: vec3u, pairs: u32 }

  fn getBlock(index: u32) -> Block {
    let head = index % p.heads;
    let offset = p.table + index / p.heads * ${GROUP_FIELD_COUNT}u;
    let fields = upload4(offset);
    let channels = p.width / p.heads;
    let pairs = uploads[offset + 4u] + head * fields.z * fields.w;
    return Block(head, vec3u(fields.xy, head * channels), vec3u(fields.zw, channels), pairs);
  }`;

const MATMUL_PARAMETERS = {
  ...BLOCK_PARAMETERS,
  rowAxis: "u32",
  colAxis: "u32",
  /** Tile counts of the largest block. */
  tileRows: "u32",
  tileCols: "u32",
  left: "tensor",
  right: "tensor",
  out: "tensor",
  accumulate: "u32",
} as const;

const MATMUL_KERNEL = defineMatmulKernel(
  "attention matmul",
  MATMUL_PARAMETERS,
  /* wgsl */ `
    ${BLOCK_WGSL}
    fn getMatrix(tensor: u32, block: Block, lineAxis: u32, innerAxis: u32) -> Matrix {
      let unusedAxis = 3u - lineAxis - innerAxis;
      var strides = select(vec3u(p.width, 0u, 1u), vec3u(0u, p.width, 1u), unusedAxis == ${QUERY_AXIS}u);
      var start = dot(block.first, strides);
      if (unusedAxis == ${CHANNEL_AXIS}u) {
        strides = vec3u(block.size.y, 1u, 0u);
        start = block.pairs;
      }
      return Matrix(tensor + start, strides[lineAxis], strides[innerAxis]);
    }

    fn getTile(group: u32) -> Tile {
      let block = getBlock(group / (p.tileRows * p.tileCols));
      let innerAxis = 3u - p.rowAxis - p.colAxis;
      let out = getMatrix(p.out, block, p.rowAxis, p.colAxis);
      return Tile(
        vec2u(group / p.tileCols % p.tileRows, group % p.tileCols) * TILE,
        vec2u(block.size[p.rowAxis], block.size[p.colAxis]), block.size[innerAxis],
        getMatrix(p.left, block, p.rowAxis, innerAxis), getMatrix(p.right, block, p.colAxis, innerAxis),
        Result(out.offset, out.lineStride, p.accumulate, NONE, 0u));
    }`,
);

const SOFTMAX_PARAMETERS = {
  size: "u32",
  ...BLOCK_PARAMETERS,
  queries: "u32",
  /** The group of each query. */
  queryGroups: "array",
  causal: "u32",
  weights: "tensor",
  scoreScale: "f32",
  ...MASK_PARAMETERS,
} as const;

// One thread per (head, query): rows of about 10 keys are too short to split among threads.
const SOFTMAX_ROW_WGSL = /* wgsl */ `
  let query = i % p.queries;
  let block = getBlock(uploads[p.queryGroups + query] * p.heads + i / p.queries);
  let count = block.size.y;
  let start = block.pairs + (query - block.first.x) * count;
  let visibleCount = select(count, query - block.first.x + 1u, p.causal != 0u);
  let weights = p.weights + start;`;

/** Replaces the scores in `weights` by their softmax, and writes it after dropout to `dropped`. */
const SOFTMAX_KERNEL = defineElementwiseKernel({
  name: "attention softmax",
  parameters: { ...SOFTMAX_PARAMETERS, dropped: "tensor" },
  declarations: BLOCK_WGSL + MASK_WGSL,
  body: /* wgsl */ `
    ${SOFTMAX_ROW_WGSL}
    var maxScore = heap[weights];
    for (var j = 1u; j < visibleCount; j++) { maxScore = max(maxScore, heap[weights + j]); }
    var total = 0.0;
    for (var j = 0u; j < visibleCount; j++) { total += exp((heap[weights + j] - maxScore) * p.scoreScale); }
    for (var j = 0u; j < count; j++) {
      var weight = 0.0;
      if (j < visibleCount) { weight = exp((heap[weights + j] - maxScore) * p.scoreScale) / total; }
      heap[weights + j] = weight;
      heap[p.dropped + start + j] = weight * mask(i * 65536u + j);
    }`,
});

/** In place in `grads`: from the gradient of the dropped weights to that of the scores. */
const SOFTMAX_BACKWARD_KERNEL = defineElementwiseKernel({
  name: "attention softmax backward",
  parameters: { ...SOFTMAX_PARAMETERS, grads: "tensor" },
  declarations: BLOCK_WGSL + MASK_WGSL,
  body: /* wgsl */ `
    ${SOFTMAX_ROW_WGSL}
    let grads = p.grads + start;
    var mean = 0.0;
    for (var j = 0u; j < visibleCount; j++) { mean += heap[weights + j] * heap[grads + j] * mask(i * 65536u + j); }
    for (var j = 0u; j < count; j++) {
      heap[grads + j] = p.scoreScale * heap[weights + j] * (heap[grads + j] * mask(i * 65536u + j) - mean);
    }`,
});

interface BlockTable {
  table: Int32Array;
  queryGroups: Int32Array;
  pairCount: number;
  /** The largest block size along each axis. */
  maxSizes: number[];
}

function buildBlockTable(args: AttentionArgs): BlockTable {
  const { queries, queryOffsets, memoryOffsets, sequences, heads } = args;
  const table = new Int32Array(sequences.length * GROUP_FIELD_COUNT);
  const queryGroups = new Int32Array(queries.rows);
  const maxSizes = [0, 0, queries.cols / heads];
  let pairCount = 0;
  for (let group = 0, offset = 0; group < sequences.length; group++) {
    const row = (table[offset++] = queryOffsets[group]);
    const position = (table[offset++] = memoryOffsets[sequences[group]]);
    const rows = (table[offset++] = queryOffsets[group + 1] - row);
    const keyCount = (table[offset++] = memoryOffsets[sequences[group] + 1] - position);
    table[offset++] = pairCount;
    pairCount += heads * rows * keyCount;
    for (let query = row; query < row + rows; query++) queryGroups[query] = group;
    maxSizes[QUERY_AXIS] = Math.max(maxSizes[QUERY_AXIS], rows);
    maxSizes[KEY_AXIS] = Math.max(maxSizes[KEY_AXIS], keyCount);
  }
  return { table, queryGroups, pairCount, maxSizes };
}

export function attention(memory: DeviceMemory, args: AttentionArgs, out: Tensor): BackwardFn {
  const { queue } = memory;
  const { queries, keys, values, heads } = args;
  const { table, queryGroups, pairCount, maxSizes } = buildBlockTable(args);
  const width = queries.cols;
  const weights = memory.allocateScratch(1, pairCount);
  const dropped = args.dropout ? memory.allocateScratch(1, pairCount) : weights;
  const softmax = {
    size: heads * queries.rows,
    table,
    heads,
    width,
    queries: queries.rows,
    queryGroups,
    causal: Number(args.causal ?? false),
    weights,
    scoreScale: args.scale,
    ...getMaskArguments(args.dropout ?? { rate: 0, key: 0 }),
  };

  const createMatmul =
    (rowAxis: number, colAxis: number) =>
    (left: Tensor, right: Tensor, out: Tensor | undefined, accumulate: 0 | 1): void => {
      if (!out) return;
      const tileRows = Math.ceil(maxSizes[rowAxis] / TILE_SIZE);
      const tileCols = Math.ceil(maxSizes[colAxis] / TILE_SIZE);
      const groups = args.sequences.length * heads * tileRows * tileCols;
      const operands = { left, right, out, accumulate };
      const shape = { table, heads, width, rowAxis, colAxis, tileRows, tileCols };
      const flops = (2 * pairCount * width) / heads;
      queue.dispatch(MATMUL_KERNEL, groups, { ...shape, ...operands }, flops);
    };
  /** Like Q Kᵀ: [queries, channels] × [keys, channels]ᵀ */
  const matmulQKt = createMatmul(QUERY_AXIS, KEY_AXIS);
  /** Like P V: [queries, keys] × [keys, channels] */
  const matmulPV = createMatmul(QUERY_AXIS, CHANNEL_AXIS);
  /** Like Pᵀ Q: [queries, keys]ᵀ × [queries, channels] */
  const matmulPtQ = createMatmul(KEY_AXIS, CHANNEL_AXIS);

  matmulQKt(queries, keys, weights, 0);
  queue.dispatchElementwise(SOFTMAX_KERNEL, { ...softmax, dropped }, pairCount);
  matmulPV(dropped, values, out, 0);

  return () => {
    using _scope = new ArenaScope(memory);
    const grads = memory.allocateScratch(1, pairCount);
    matmulPtQ(dropped, out.grad!, values.grad, 1);
    matmulQKt(out.grad!, values, grads, 0);
    queue.dispatchElementwise(SOFTMAX_BACKWARD_KERNEL, { ...softmax, grads }, pairCount);
    matmulPtQ(grads, queries, keys.grad, 1);
    matmulPV(grads, keys, queries.grad, 1);
  };
}
