/**
 * The compute backend interface: tensor memory and coarse-grained operations.
 *
 * Operations execute in call order, possibly asynchronously: only `read` synchronizes. Results
 * depend only on the arguments, never on addresses or previous memory contents. Index arrays are
 * host memory and must not change until the backward pass has run. Sequences are non-empty and
 * packed without padding.
 */
import type { Tensor } from "./tensor.js";

/** Reads (and may overwrite) `out.grad`, and accumulates into the `grad` of each input. */
export type BackwardFn = () => void;

/** Inverted dropout: kept elements are scaled by 1 / (1 - rate). */
export interface DropoutArgs {
  rate: number;
  key: number;
}

/** A sparse matrix in CSR format: row `r` has the entries [offsets[r], offsets[r + 1]). */
export interface SparseRows {
  offsets: Int32Array;
  ids: Int32Array;
  weights: Float32Array;
}

export interface LinearArgs {
  /** Their sum equals a linear layer on the concatenated inputs. input: [n, in], weight: [out, in] */
  terms: { input: Tensor; weight: Tensor }[];
  /** [1, out] */
  bias?: Tensor;
  activation?: "tanh" | "relu";
}

/** Per row: `(input - mean) / sqrt(variance + LAYER_NORM_EPSILON) * gain + bias`. */
export interface LayerNormArgs {
  /** [n, width] */
  input: Tensor;
  /** Both [1, width]. */
  gain: Tensor;
  bias: Tensor;
}

export const LAYER_NORM_EPSILON = 1e-5;

/** Gate order: input, forget, cell, output. A second direction runs in reverse. */
export interface LstmArgs {
  /** Each distinct token's input projection, bias included. [tokens, directions * 4 * hidden] */
  projected: Tensor;
  /** The row of `projected` that each position reads. [positions] */
  tokens: Int32Array;
  /** Start position of each sequence. They need not be sorted by length. [sequences + 1] */
  offsets: Int32Array;
  /** [directions * 4 * hidden, hidden], with one direction or two. */
  recurrent: Tensor;
  /** Initial hidden and cell state (default 0). Unidirectional only. [sequences, hidden] */
  initial?: Tensor;
}

export interface MultiHeadArgs {
  /** The columns are split evenly among the heads. */
  heads: number;
  /** Multiplies the dot products before softmax. */
  scale: number;
}

/** Dot-product attention. Each group of queries attends to one sequence. */
export interface AttentionArgs extends MultiHeadArgs {
  /** [queries, width] */
  queries: Tensor;
  /** First row of each group in `queries`. [groups + 1] */
  queryOffsets: Int32Array;
  /** Both [positions, width]. They and `queries` may be the same tensor. */
  keys: Tensor;
  values: Tensor;
  /** First row of each sequence in `keys` and `values`. [sequences + 1] */
  memoryOffsets: Int32Array;
  /** The sequence of each group; no two groups share one. [groups] */
  sequences: Int32Array;
  /** Query `i` of a group attends only to keys 0 to `i`. Needs as many queries as keys. */
  causal?: boolean;
  /**
   * Applied to the attention weights. For head `h`, query row `q` and key `j` of its sequence, the
   * PRNG counter is `(h * queries.rows + q) * 65536 + j`, modulo 2^32.
   */
  dropout?: DropoutArgs;
}

export interface CrossEntropyArgs {
  /** [n, classes] */
  logits: Tensor;
  /** [n] */
  targets: Int32Array;
  /** Label smoothing: the probability mass that is distributed uniformly over all classes. */
  smoothing: number;
}

/** Column indices of a tensor of hypotheses. float32 represents the integer fields exactly. */
export const BEAM_COLUMNS = { score: 0, parent: 1, token: 2, depth: 3, cols: 4 } as const;

/** Marks an empty beam slot: a row with this score or less is not a hypothesis. */
export const MASKED_SCORE = -1e9;

/** One LSTM decoder step: row `r` reads its `token` and the previous state of its `parent`. */
export interface LstmStepArgs {
  /** [vocabulary, 4 * hidden] */
  projected: Tensor;
  /** [4 * hidden, hidden] */
  recurrent: Tensor;
  /** [rows, BEAM_COLUMNS.cols] */
  beams: Tensor;
  /** Previous states, both [previous rows, hidden]. They may be the same tensor. */
  hidden: Tensor;
  cell: Tensor;
}

/** Row `r` is `scale * table[token] + position`, with the token of row `r` of `beams`. */
export interface EmbedStepArgs {
  /** [vocabulary, width] */
  table: Tensor;
  /** [rows, BEAM_COLUMNS.cols] */
  beams: Tensor;
  scale: number;
  /** [1, width] */
  position: Tensor;
}

/**
 * One decoder step of causal self-attention over a KV cache. Each row of the current step attends
 * to itself and its ancestors, in place: `parent` is relative to the first row of the previous
 * step.
 */
export interface AttentionStepArgs extends MultiHeadArgs {
  /** The current step's queries. [rows, width] */
  queries: Tensor;
  /** The KV cache, including the current step. Both [all rows, width]. */
  keys: Tensor;
  values: Tensor;
  /** [all rows, BEAM_COLUMNS.cols] */
  beams: Tensor;
  /** First row of each step in `keys`, `values` and `beams`. [steps + 1] */
  stepOffsets: Int32Array;
}

/**
 * Extends each hypothesis by each token, and keeps the top `width` of each group in descending
 * order. Ties go to the lower row, then the lower token.
 *
 * An extension has score `score + logSoftmax(logits)[token] + penalties[sequence][token]`, bracket
 * depth `depth + depthChanges[token]`, and its row of `beams` as parent. It is pruned if its depth
 * is negative, if it is `endToken` at a depth above 0, or if its score is below `MASKED_SCORE / 2`.
 * A hypothesis whose token is `endToken` is not extended. Unused slots hold `MASKED_SCORE`, parent
 * 0, `endToken` and depth 0.
 */
export interface BeamStepArgs {
  /** [rows, vocabulary] */
  logits: Tensor;
  /** [rows, BEAM_COLUMNS.cols] */
  beams: Tensor;
  /** First row of each group in `beams`. [groups + 1] */
  offsets: Int32Array;
  /** Each group's row of `penalties`. [groups] */
  sequences: Int32Array;
  /** [sequences, vocabulary] */
  penalties: Tensor;
  /** [1, vocabulary] */
  depthChanges: Tensor;
  endToken: number;
  /** At most `MAX_BEAM_WIDTH`. */
  width: number;
  /** An engine may prune extensions that score more than this below the best of their group. */
  margin?: number;
}

export const MAX_BEAM_WIDTH = 32;

/**
 * RMSProp, or Adam if `momentum` is given. Elementwise, over tensors of equal size:
 *
 *     g = clamp(gradient * gradientScale, -clip, clip)
 *     secondMoment = beta2 * secondMoment + (1 - beta2) * g * g
 *     g = firstMoment = beta1 * firstMoment + (1 - beta1) * g        (with `momentum`)
 *     weights -= learningRate * g / (sqrt(secondMoment) + epsilon)
 *
 * The caller folds Adam's bias correction into `learningRate`. Moments below 1e-30 in magnitude are
 * flushed to zero, because denormals are slow.
 */
export interface OptimizerStepArgs {
  weights: Tensor;
  gradient: Tensor;
  secondMoment: Tensor;
  momentum?: { firstMoment: Tensor; beta1: number };
  gradientScale: number;
  clip: number;
  beta2: number;
  epsilon: number;
  learningRate: number;
}

export interface TensorMemory {
  /** Zeroed memory that lives until `release`. */
  allocate(rows: number, cols: number): Tensor;
  release(tensor: Tensor): void;
  /** Uninitialized arena memory, valid until the arena is rewound to an earlier mark. */
  allocateScratch(rows: number, cols: number): Tensor;
  /** The top of the arena. Outside per-token code, use `ArenaScope` instead. */
  mark(): number;
  rewind(mark: number): void;
  write(target: Tensor, values: Float32Array): void;
  /** Copies the contents as of this call. An engine may reuse `into`, of equal size, for the result. */
  read(source: Tensor, into?: Float32Array): Promise<Float32Array>;
  zero(target: Tensor): void;
  /** `source` and `target` must have equal sizes and must not overlap. */
  copy(source: Tensor, target: Tensor): void;
}

/** Each overwrites `out`. If `out` has no `grad`, the backward function is never called. */
interface DifferentiableOperations {
  /** Sparse-dense matmul `rows × table`, as in an embedding lookup. out: [rows, table.cols] */
  gather(table: Tensor, rows: SparseRows, out: Tensor): BackwardFn;
  dropout(input: Tensor, dropout: DropoutArgs, out: Tensor): BackwardFn;
  /** out: [n, out] */
  linear(args: LinearArgs, out: Tensor): BackwardFn;
  /** out: [n, width] */
  layerNorm(args: LayerNormArgs, out: Tensor): BackwardFn;
  /** out: [positions, directions * hidden] */
  lstm(args: LstmArgs, out: Tensor): BackwardFn;
  /** out: [queries, width] */
  attention(args: AttentionArgs, out: Tensor): BackwardFn;
  /**
   * out: per-row losses, [n, 1]. `out.grad` is not used: the gradient of their sum is accumulated
   * into `logits.grad`, either immediately or by the backward function.
   */
  crossEntropy(args: CrossEntropyArgs, out: Tensor): BackwardFn;
}

export interface Engine extends TensorMemory, DifferentiableOperations {
  readonly name: "wasm" | "blas" | "webgpu" | "tensorflow";
  /** Engines of equal class are bit-identical. Names the engine, build, BLAS and device. */
  readonly numericClass: string;
  /** Adds the hash of the self-test's output to `numericClass`, where names do not identify the device. */
  setSelfTestHash?(hash: string): void;
  /** Beam search steps between readbacks: 1 if reads are free. */
  readonly decodeStepsPerReadback: number;

  /** hidden, cell: [rows, hidden]. They must not overlap the tensors of `args`. */
  lstmStep(args: LstmStepArgs, hidden: Tensor, cell: Tensor): void;
  /** out: [rows, width] */
  embedStep(args: EmbedStepArgs, out: Tensor): void;
  /** out: [rows, width] */
  attentionStep(args: AttentionStepArgs, out: Tensor): void;
  /** out: [groups * width, BEAM_COLUMNS.cols] */
  beamStep(args: BeamStepArgs, out: Tensor): void;
  /** Bit-identical on every CPU engine and build, as is `axpby`. */
  optimizerStep(args: OptimizerStepArgs): void;
  /** `target = beta * target + alpha * source`: gradient accumulation and EMA updates. */
  axpby(target: Tensor, source: Tensor, beta: number, alpha: number): void;
  /**
   * Packs `weight` for repeated small-batch calls of `linear` or `lstmStep`. The packed copy is in
   * the arena: it is valid until that is rewound, and `weight` must not change meanwhile.
   */
  prepackWeight?(weight: Tensor): Tensor;
  /** Backpressure for asynchronous engines: await it between steps to bound the queue. */
  waitForQueueCapacity?(): Promise<void>;
  /** Resolves on a permanent failure, such as device loss. Reads then reject. */
  readonly failed?: Promise<Error>;
  dispose(): void;
}

/** Element `i` is dropped if `randomBits(key, i)` is below this threshold. */
export function computeDropoutThreshold(rate: number): number {
  return Math.floor(rate * 2 ** 32);
}
