/**
 * Gradient reduction. Float addition is not associative, so a step's shards are summed in a fixed
 * binary tree: the total is bit-identical however its subtrees are distributed over workers.
 */
import { getRangeLength, type Range } from "../common/range.js";
import { ArenaScope } from "../kernels/arena-scope.js";
import type { Engine } from "../kernels/engine.js";
import type { Tensor } from "../kernels/tensor.js";

/** Writes a subtree's gradient sum to `out`, or returns false if it must be split further. */
export type ShardGradientFn = (shards: Range, out: Tensor) => boolean;

/** Returns the gradient sum of the subtree `shards`: a [1, size] tensor in the engine's arena. */
export function reduceGradients(
  engine: Engine,
  size: number,
  shards: Range,
  computeShard: ShardGradientFn,
  out = engine.allocateScratch(1, size),
): Tensor {
  if (computeShard(shards, out)) return out;
  const [left, right] = splitSubtree(shards);
  reduceGradients(engine, size, left, computeShard, out);
  using _scope = new ArenaScope(engine);
  engine.axpby(out, reduceGradients(engine, size, right, computeShard), 1, 1);
  return out;
}

/** Returns the two children of a node with more than one shard. */
export function splitSubtree({ start, end }: Range): [Range, Range] {
  const middle = start + Math.ceil((end - start) / 2);
  return [
    { start, end: middle },
    { start: middle, end },
  ];
}

/** Covers `shardCount` shards with at most `partCount` ordered subtrees of near-equal size. */
export function partitionShards(shardCount: number, partCount: number): Range[] {
  const subtrees: Range[] = [{ start: 0, end: shardCount }];
  while (subtrees.length < Math.min(partCount, shardCount)) {
    const largest = subtrees.reduce((a, b) => (getRangeLength(b) > getRangeLength(a) ? b : a));
    subtrees.splice(subtrees.indexOf(largest), 1, ...splitSubtree(largest));
  }
  return subtrees;
}
