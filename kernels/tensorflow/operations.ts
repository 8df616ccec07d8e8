/** Forward passes in standard TensorFlow.js operations, with ragged sequences padded. */
import type { Tensor, Tensor2D } from "@tensorflow/tfjs-core";
import { randomBits } from "../../common/random.js";
import {
  type AttentionArgs,
  type AttentionStepArgs,
  BEAM_COLUMNS,
  type BeamStepArgs,
  computeDropoutThreshold,
  type DropoutArgs,
  LAYER_NORM_EPSILON,
  type LstmArgs,
  MASKED_SCORE,
  type MultiHeadArgs,
  type SparseRows,
} from "../engine.js";
import type { TensorflowModule } from "./memory.js";

/** Ragged rows padded to [lists, maxLength]. */
interface PaddedLayout {
  maxLength: number;
  /** The row at each cell. A cell of padding repeats its list's first row. */
  rows: Int32Array;
  /** 1 at each cell that is not padding. */
  mask: Float32Array;
  /** The cell of each row. */
  cells: Int32Array;
}

function computePaddedLayout(
  offsets: Int32Array,
  lists = offsets.slice(1).map((_, list) => list),
  isReversed = false,
): PaddedLayout {
  // At least two, because TensorFlow.js cannot differentiate an unstack into one tensor.
  const maxLength = lists.reduce(
    (max, list) => Math.max(max, offsets[list + 1] - offsets[list]),
    2,
  );
  const rows = new Int32Array(lists.length * maxLength);
  const mask = new Float32Array(rows.length);
  const cells = new Int32Array(offsets.at(-1)!);
  lists.forEach((list, index) => {
    const start = offsets[list];
    const end = offsets[list + 1];
    if (end > start) rows.fill(start, index * maxLength, (index + 1) * maxLength);
    for (let position = 0, cell = index * maxLength; position < end - start; position++, cell++) {
      rows[cell] = isReversed ? end - 1 - position : start + position;
      mask[cell] = 1;
      cells[rows[cell]] = cell;
    }
  });
  return { maxLength, rows, mask, cells };
}

function gatherRows(tf: TensorflowModule, table: Tensor, rows: Int32Array): Tensor {
  return tf.gather(table, tf.tensor1d(rows, "int32"));
}

/** On the host, because TensorFlow.js can neither shift nor xor bits. */
export function createDropoutMask(
  { rate, key }: DropoutArgs,
  size: number,
  getCounter = (i: number): number => i,
): Float32Array {
  const threshold = computeDropoutThreshold(rate);
  const mask = new Float32Array(size);
  for (let i = 0; i < size; i++)
    mask[i] = randomBits(key, getCounter(i)) < threshold ? 0 : 1 / (1 - rate);
  return mask;
}

export function gather(
  tf: TensorflowModule,
  table: Tensor,
  { offsets, ids, weights }: SparseRows,
): Tensor {
  const segmentIds = new Int32Array(ids.length);
  for (let row = 0; row < offsets.length - 1; row++)
    segmentIds.fill(row, offsets[row], offsets[row + 1]);
  const entries = tf.mul(gatherRows(tf, table, ids), tf.tensor2d(weights, [weights.length, 1]));
  return tf.unsortedSegmentSum(entries, tf.tensor1d(segmentIds, "int32"), offsets.length - 1);
}

/** Returns the next hidden state and cell. input: [rows, 4 * hidden] */
export function lstmCell(
  tf: TensorflowModule,
  input: Tensor,
  recurrent: Tensor,
  hidden: Tensor,
  cell: Tensor,
): [Tensor, Tensor] {
  const [i, f, g, o] = tf.split(tf.add(input, tf.matMul(hidden, recurrent, false, true)), 4, 1);
  const next = tf.add(tf.mul(tf.sigmoid(f), cell), tf.mul(tf.sigmoid(i), tf.tanh(g)));
  return [tf.mul(tf.sigmoid(o), tf.tanh(next)), next];
}

export function lstm(
  tf: TensorflowModule,
  { tokens, offsets }: LstmArgs,
  projected: Tensor,
  recurrent: Tensor,
  initial?: Tensor,
): Tensor {
  const sequences = offsets.length - 1;
  const size = recurrent.shape[1]!;
  const directions = recurrent.shape[0] / (4 * size);
  const outputs = Array.from({ length: directions }, (_, direction) => {
    const table = tf.slice(projected, [0, direction * 4 * size], [-1, 4 * size]);
    const weights = tf.slice(recurrent, direction * 4 * size, 4 * size);
    // Padding follows a sequence's last step, so it does not affect the outputs.
    const { maxLength, rows, cells } = computePaddedLayout(offsets, undefined, direction === 1);
    const paddedTokens = rows.map((position) => tokens[position]);
    const inputs = gatherRows(tf, table, paddedTokens);
    let hidden = initial ?? tf.zeros([sequences, size]);
    let cell = hidden;
    const states = tf
      .unstack(tf.reshape(inputs, [sequences, maxLength, 4 * size]), 1)
      .map((input) => {
        [hidden, cell] = lstmCell(tf, input, weights, hidden, cell);
        return hidden;
      });
    return gatherRows(tf, tf.reshape(tf.stack(states, 1), [-1, size]), cells);
  });
  return tf.concat(outputs, 1);
}

export function layerNorm(tf: TensorflowModule, input: Tensor, gain: Tensor, bias: Tensor): Tensor {
  const centered = tf.sub(input, tf.mean(input, 1, true));
  const variance = tf.mean(tf.square(centered), 1, true);
  return tf.add(
    tf.mul(tf.div(centered, tf.sqrt(tf.add(variance, LAYER_NORM_EPSILON))), gain),
    bias,
  );
}

/** `operands` are Q, K, V as [groups * n, width]. `normalize` maps [heads, groups, queries, keys]. */
function multiHeadAttention(
  tf: TensorflowModule,
  { heads, scale }: MultiHeadArgs,
  groups: number,
  operands: Tensor[],
  normalize: (scores: Tensor) => Tensor,
): Tensor {
  const width = operands[0].shape[1]!;
  const [queries, keys, values] = operands.map((rows) =>
    tf.transpose(tf.reshape(rows, [groups, -1, heads, width / heads]), [2, 0, 1, 3]),
  );
  const weights = normalize(tf.mul(tf.matMul(queries, keys, false, true), scale));
  return tf.reshape(tf.transpose(tf.matMul(weights, values), [1, 2, 0, 3]), [-1, width]);
}

export function attention(
  tf: TensorflowModule,
  args: AttentionArgs,
  queries: Tensor,
  keys: Tensor,
  values: Tensor,
): Tensor {
  const groups = args.sequences.length;
  const queryLayout = computePaddedLayout(args.queryOffsets);
  const keyLayout = computePaddedLayout(args.memoryOffsets, Int32Array.from(args.sequences));
  const cells = queryLayout.rows.length;
  const padBias = new Float32Array(cells * keyLayout.maxLength).map((_, i) => {
    const [cell, position] = [Math.floor(i / keyLayout.maxLength), i % keyLayout.maxLength];
    const isKey =
      keyLayout.mask[Math.floor(cell / queryLayout.maxLength) * keyLayout.maxLength + position];
    return isKey && !(args.causal && position > cell % queryLayout.maxLength) ? 0 : -1e30;
  });
  const getCounter = (i: number): number => {
    const flatRow = Math.floor(i / keyLayout.maxLength);
    const row = Math.floor(flatRow / cells) * args.queries.rows + queryLayout.rows[flatRow % cells];
    return row * 65536 + (i % keyLayout.maxLength);
  };
  const operands = [
    gatherRows(tf, queries, queryLayout.rows),
    gatherRows(tf, keys, keyLayout.rows),
    gatherRows(tf, values, keyLayout.rows),
  ];
  const attended = multiHeadAttention(tf, args, groups, operands, (scores) => {
    const weights = tf.softmax(tf.add(scores, tf.tensor(padBias, scores.shape.slice(1))));
    if (!args.dropout) return weights;
    const mask = createDropoutMask(args.dropout, weights.size, getCounter);
    return tf.mul(weights, tf.tensor(mask, weights.shape));
  });
  return gatherRows(tf, attended, queryLayout.cells);
}

export function attentionStep(
  tf: TensorflowModule,
  args: AttentionStepArgs,
  queries: Tensor,
  keys: Tensor,
  values: Tensor,
  beams: Tensor,
): Tensor {
  const parents = tf.unstack(beams, 1)[BEAM_COLUMNS.parent];
  let rowsInStep: Tensor = tf.range(0, args.queries.rows);
  const ancestors = [...args.stepOffsets.slice(0, -1).reverse()].map((start) => {
    const rows = tf.cast(tf.add(rowsInStep, start), "int32");
    rowsInStep = tf.gather(parents, rows);
    return rows;
  });
  const paths = tf.reshape(tf.stack(ancestors, 1), [-1]);
  const operands = [queries, tf.gather(keys, paths), tf.gather(values, paths)];
  return multiHeadAttention(tf, args, args.queries.rows, operands, (scores) => tf.softmax(scores));
}

export function crossEntropy(
  tf: TensorflowModule,
  logits: Tensor,
  targets: Int32Array,
  smoothing: number,
): Tensor {
  const classes = logits.shape[1]!;
  const oneHot = tf.equal(
    tf.tensor2d(targets, [targets.length, 1], "int32"),
    tf.range(0, classes, 1, "int32"),
  );
  const smoothed = tf.add(tf.mul(tf.cast(oneHot, "float32"), 1 - smoothing), smoothing / classes);
  return tf.neg(tf.sum(tf.mul(smoothed, tf.logSoftmax(logits)), 1, true));
}

export function beamStep(
  tf: TensorflowModule,
  args: BeamStepArgs,
  logits: Tensor2D,
  beams: Tensor2D,
  penalties: Tensor2D,
  depthChanges: Tensor2D,
): Tensor {
  const { endToken, width } = args;
  const groups = args.sequences.length;
  const vocabulary = logits.shape[1];
  const { maxLength, rows, mask } = computePaddedLayout(args.offsets);
  const byGroup = (table: Tensor): Tensor =>
    tf.reshape(gatherRows(tf, table, rows), [groups, maxLength, -1]);
  const fields = tf.split(byGroup(beams), BEAM_COLUMNS.cols, 2);

  // Each is [groups, maxLength, vocabulary], or broadcasts to it.
  const penalty = tf.expandDims(gatherRows(tf, penalties, args.sequences), 1);
  const score = tf.add(tf.add(fields[BEAM_COLUMNS.score], byGroup(tf.logSoftmax(logits))), penalty);
  const token = tf.range(0, vocabulary);
  const depth = tf.add(fields[BEAM_COLUMNS.depth], depthChanges);
  const allowed = [
    tf.greaterEqual(score, MASKED_SCORE / 2),
    tf.greater(tf.tensor3d(mask, [groups, maxLength, 1]), 0),
    tf.notEqual(fields[BEAM_COLUMNS.token], endToken),
    tf.greaterEqual(depth, 0),
    tf.logicalOr(tf.notEqual(token, endToken), tf.lessEqual(depth, 0)),
  ].reduce((all, condition) => tf.logicalAnd(all, condition));
  const parent = tf.tensor3d(Float32Array.from(rows), [groups, maxLength, 1]);

  // In the order of BEAM_COLUMNS, with `width` empty slots after each group's extensions.
  const empty = [MASKED_SCORE, 0, endToken, 0];
  const columns = [score, parent, token, depth].map((column, index) => {
    const emptyValues = tf.fill(score.shape, empty[index], "float32");
    const kept = tf.where(allowed, tf.broadcastTo(column, score.shape), emptyValues);
    const padding = tf.fill([groups, width], empty[index], "float32");
    return tf.concat([tf.reshape(kept, [groups, -1]), padding], 1);
  });
  const best = tf.topk(columns[BEAM_COLUMNS.score], width).indices;
  const candidates = columns[0].shape[1]!;
  const starts = tf.reshape(tf.range(0, groups * candidates, candidates, "int32"), [groups, 1]);
  const hypotheses = tf.reshape(tf.stack(columns, 2), [-1, BEAM_COLUMNS.cols]);
  return tf.gather(hypotheses, tf.reshape(tf.add(best, starts), [-1]));
}
