import type { CpuContext } from "../cpu/context.js";
import { FLOAT_BYTES } from "../cpu/wasm-heap.js";
import type { PrepackedMatmul } from "../cpu/matmul.js";
import { sliceRows, type Tensor } from "../tensor.js";
import type { BlasLibrary } from "./blas-library.js";
import { BlasMatmul } from "./blas-matmul.js";
import type { GemmStages } from "./openblas.js";

/** At most the k-blocking that OpenBLAS itself uses for these kernels. */
const BLOCK_K = 256;
/** A block of `b` this wide stays in the L2 cache while the rows of `a` are streamed. */
const BLOCK_N = 512;
/** Rows are padded to a multiple of this: a remainder row costs more than a full tile. */
const TILE_ROWS = 4;
/** With more rows, the copy for padding costs more than the remainder rows do. */
const MAX_ROWS_FOR_PADDING = 40;

function splitIntoBlocks(total: number, maxLength: number): [start: number, length: number][] {
  return Array.from({ length: Math.ceil(total / maxLength) }, (_, i) => [
    i * maxLength,
    Math.min(maxLength, total - i * maxLength),
  ]);
}

/** Packs a weight once, whereas `cblas_sgemm` packs it on every call. */
export class PackedBlasMatmul extends BlasMatmul {
  constructor(
    cpu: CpuContext,
    library: BlasLibrary,
    private readonly stages: GemmStages,
  ) {
    super(cpu, library);
  }

  protected override packOperand(form: "ab" | "ab'", b: Tensor): PrepackedMatmul {
    const { stages } = this;
    const { memory } = this.context;
    const [k, n] = form === "ab" ? [b.rows, b.cols] : [b.cols, b.rows];
    const blockDepth = Math.ceil(k / Math.ceil(k / BLOCK_K));
    const kBlocks = splitIntoBlocks(k, blockDepth).map(([first, depth]) => ({
      first,
      depth,
      blocks: splitIntoBlocks(n, BLOCK_N).map(([col, width]) => {
        const packed = memory.allocateScratch(depth, width);
        const start = form === "ab" ? first * n + col : col * k + first;
        (form === "ab" ? stages.packB : stages.packTransposedB)(
          depth,
          width,
          this.getPointer(b) + start * FLOAT_BYTES,
          b.cols,
          this.getPointer(packed),
        );
        return { col, packed };
      }),
    }));
    const accumulate = (a: Tensor, c: Tensor): void => {
      const packedA = this.getPointer(memory.allocateScratch(a.rows, blockDepth));
      for (const { first, depth, blocks } of kBlocks) {
        stages.packA(depth, a.rows, this.getPointer(a) + first * FLOAT_BYTES, k, packedA);
        for (const { col, packed } of blocks) {
          const target = this.getPointer(c) + col * FLOAT_BYTES;
          stages.kernel(packed.cols, a.rows, depth, 1, this.getPointer(packed), packedA, target, n);
        }
      }
    };
    return (a, c, mode) => {
      const mark = memory.mark();
      const padding = a.rows < MAX_ROWS_FOR_PADDING ? -a.rows & (TILE_ROWS - 1) : 0;
      const [left, sums] = [a, c].map((tensor) =>
        padding ? memory.allocateScratch(tensor.rows + padding, tensor.cols) : tensor,
      );
      if (padding || mode === "set") memory.zero(sums);
      if (padding) {
        memory.copy(a, left);
        memory.zero(sliceRows(left, a.rows, left.rows));
        if (mode === "add") memory.copy(c, sums);
      }
      accumulate(left, sums);
      if (padding) memory.copy(sliceRows(sums, 0, c.rows), c);
      memory.rewind(mark);
    };
  }
}
