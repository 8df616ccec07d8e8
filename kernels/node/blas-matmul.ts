import type { CpuContext } from "../cpu/context.js";
import { getAddress } from "../cpu/memory.js";
import {
  type TransposeMode,
  type OutputMode,
  type PrepackedMatmul,
  type StridedTensor,
  type MatmulBackend,
  getStride,
} from "../cpu/matmul.js";
import type { Tensor } from "../tensor.js";
import type { BlasLibrary } from "./blas-library.js";

const CBLAS_ROW_MAJOR = 101;
const CBLAS_NO_TRANS = 111;
const CBLAS_TRANS = 112;
/** With fewer rows, BLAS spends longer packing `b` than `matmulDots` takes in total. */
const MIN_BLAS_ROWS = 11;

/** Delegates matmuls to a BLAS, which operates directly on the WebAssembly memory. */
export class BlasMatmul implements MatmulBackend {
  /** Below this many multiply-adds, FFI overhead exceeds the library's gain. */
  protected readonly minMultiplyAdds: number = 16384;
  private cachedHeapView?: Float32Array;
  private heapBaseAddress = 0;

  constructor(
    protected readonly context: CpuContext,
    private readonly library: BlasLibrary,
  ) {}

  matmul(
    form: TransposeMode,
    a: StridedTensor,
    b: StridedTensor,
    c: StridedTensor,
    mode: OutputMode,
  ): void {
    const k = form === "a'b" ? a.rows : a.cols;
    if (c.rows * c.cols * k < this.minMultiplyAdds || (form === "ab'" && c.rows < MIN_BLAS_ROWS)) {
      return this.context.matmulBackend.matmul(form, a, b, c, mode);
    }
    this.library.sgemm(
      CBLAS_ROW_MAJOR,
      form === "a'b" ? CBLAS_TRANS : CBLAS_NO_TRANS,
      form === "ab'" ? CBLAS_TRANS : CBLAS_NO_TRANS,
      c.rows,
      c.cols,
      k,
      1,
      this.getPointer(a),
      getStride(a),
      this.getPointer(b),
      getStride(b),
      mode === "add" ? 1 : 0,
      this.getPointer(c),
      getStride(c),
    );
  }

  prepack(form: "ab" | "ab'", b: Tensor, rows: number): PrepackedMatmul {
    if (this.packOperand && rows >= MIN_BLAS_ROWS) return this.packOperand(form, b);
    return (a, c, mode) => this.matmul(form, a, b, c, mode);
  }

  /** Copies `b` into the arena, in the order that the library's own kernels read. */
  protected packOperand?(form: "ab" | "ab'", b: Tensor): PrepackedMatmul;

  protected getPointer(tensor: Tensor): number {
    // The memory's native address may change when it grows.
    const { floats } = this.context.memory.heap;
    if (floats !== this.cachedHeapView) {
      this.cachedHeapView = floats;
      this.heapBaseAddress = this.library.getNativeAddress(floats);
    }
    return this.heapBaseAddress + getAddress(tensor);
  }
}
