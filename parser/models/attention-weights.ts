import type { AttentionArgs, Engine } from "../../kernels/engine.js";
import { arange } from "../../common/collections.js";
import { exp, mean, sum } from "../../common/math.js";

/** Recomputes one group's attention weights, averaged over heads. [queries, keys] */
export async function computeAttentionWeights(
  engine: Engine,
  args: AttentionArgs,
): Promise<number[][]> {
  const [queries, keys] = await Promise.all([engine.read(args.queries), engine.read(args.keys)]);
  const width = args.queries.cols;
  const columns = arange(width / args.heads);
  const positions = arange(args.keys.rows);
  return arange(args.queries.rows).map((row) => {
    const byHead = arange(args.heads).map((head) => {
      const getOffset = (rowIndex: number, col: number): number =>
        rowIndex * width + head * columns.length + col;
      const scores = positions.map(
        (position) =>
          args.scale *
          sum(columns.map((col) => queries[getOffset(row, col)] * keys[getOffset(position, col)])),
      );
      const maxScore = Math.max(...scores);
      const exponentials = scores.map((score) => exp(score - maxScore));
      const total = sum(exponentials);
      return exponentials.map((value) => value / total);
    });
    return positions.map((position) => mean(byHead.map((weights) => weights[position])));
  });
}
