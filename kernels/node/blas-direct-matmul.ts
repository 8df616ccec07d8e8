import type { CpuContext } from "../cpu/context.js";
import { FLOAT_BYTES } from "../cpu/wasm-heap.js";
import type { PrepackedMatmul } from "../cpu/matmul.js";
import type { Tensor } from "../tensor.js";
import type { BlasLibrary } from "./blas-library.js";
import { BlasMatmul } from "./blas-matmul.js";
import type { DirectKernels } from "./openblas.js";

/** The kernels' tile width. */
const PANEL_COLS = 64;
const CACHE_LINE_FLOATS = 16;
/** A weight of up to this many floats fits in the L2 cache. */
const MAX_L2_FLOATS = 2 ** 17;

/** Prepacks weights for OpenBLAS's small-matrix kernels, which pack neither operand. */
export class DirectBlasMatmul extends BlasMatmul {
  /** Lower, because `cblas_sgemm` sends small matmuls directly to the same kernels. */
  protected override readonly minMultiplyAdds = 2048;

  constructor(
    cpu: CpuContext,
    library: BlasLibrary,
    private readonly kernels: DirectKernels,
  ) {
    super(cpu, library);
  }

  protected override packOperand(form: "ab" | "ab'", b: Tensor): PrepackedMatmul {
    const { set, add, copy, transpose } = this.kernels;
    const [k, n] = form === "ab" ? [b.rows, b.cols] : [b.cols, b.rows];
    // A single panel needs one call, but a weight that exceeds L2 must be read sequentially.
    const inPanels = k * n > MAX_L2_FLOATS;
    const width = inPanels ? PANEL_COLS : n;
    // A stride of an odd number of cache lines spreads the rows over all cache sets.
    const stride = inPanels ? width : (Math.ceil(n / CACHE_LINE_FLOATS) | 1) * CACHE_LINE_FLOATS;
    const panels = this.context.memory.allocateScratch(Math.ceil(n / width) * k, stride);
    const getPanel = (col: number): number =>
      this.getPointer(panels) + (col / width) * k * stride * FLOAT_BYTES;
    for (let col = 0; col < n; col += width) {
      const cols = Math.min(width, n - col);
      const source = this.getPointer(b);
      if (form === "ab") copy(k, cols, 1, source + col * FLOAT_BYTES, n, getPanel(col), stride);
      else transpose(cols, k, 1, source + col * k * FLOAT_BYTES, k, getPanel(col), stride);
    }
    return (a, c, mode) => {
      const left = this.getPointer(a);
      for (let col = 0; col < n; col += width) {
        const cols = Math.min(width, n - col);
        const target = this.getPointer(c) + col * FLOAT_BYTES;
        if (mode === "set") set(cols, a.rows, k, getPanel(col), stride, 1, left, k, target, n);
        else add(cols, a.rows, k, getPanel(col), stride, 1, left, k, 1, target, n);
      }
    };
  }
}
