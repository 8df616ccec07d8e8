/** Partitions attention into matmul operands: one slice per head of each non-empty group. */
import type { AttentionArgs } from "../engine.js";
import type { Tensor } from "../tensor.js";
import type { StridedTensor } from "./matmul.js";

export class AttentionHeadSlice {
  constructor(
    /** Index of its first query over all heads: `head * queries.rows + row`. */
    readonly flatQueryIndex: number,
    /** Offset of its scores in the buffer that all slices share. */
    readonly start: number,
    private readonly row: number,
    readonly rows: number,
    private readonly position: number,
    readonly keyCount: number,
    private readonly col: number,
    private readonly cols: number,
  ) {}

  /** The slice of a [queries, width] tensor. */
  sliceQueries(tensor: Tensor): StridedTensor {
    return this.sliceHead(tensor, this.row, this.rows);
  }

  /** The slice of a [positions, width] tensor. */
  sliceKeys(tensor: Tensor): StridedTensor {
    return this.sliceHead(tensor, this.position, this.keyCount);
  }

  /** The slice of a score buffer. [rows, keyCount] */
  sliceScores({ buffer, offset }: Tensor): StridedTensor {
    const { start, rows, keyCount } = this;
    return { buffer, offset: offset + start, rows, cols: keyCount, stride: keyCount };
  }

  private sliceHead(tensor: Tensor, row: number, rows: number): StridedTensor {
    const { buffer, offset, cols: stride } = tensor;
    return { buffer, offset: offset + row * stride + this.col, rows, cols: this.cols, stride };
  }
}

export function createAttentionHeadSlices(args: AttentionArgs): {
  slices: AttentionHeadSlice[];
  pairCount: number;
} {
  const { queries, queryOffsets, memoryOffsets, heads } = args;
  const cols = queries.cols / heads;
  const slices: AttentionHeadSlice[] = [];
  let pairCount = 0;
  args.sequences.forEach((sequence, group) => {
    const row = queryOffsets[group];
    const rows = queryOffsets[group + 1] - row;
    const position = memoryOffsets[sequence];
    const keyCount = memoryOffsets[sequence + 1] - position;
    for (let head = 0; head < heads && rows > 0; head++, pairCount += rows * keyCount) {
      const flatIndex = head * queries.rows + row;
      slices.push(
        new AttentionHeadSlice(
          flatIndex,
          pairCount,
          row,
          rows,
          position,
          keyCount,
          head * cols,
          cols,
        ),
      );
    }
  });
  return { slices, pairCount };
}
