/** The matmul backend interface and its WebAssembly implementation. */
import type { Tensor } from "../tensor.js";
import { FLOAT_BYTES } from "./wasm-heap.js";
import type { WasmKernels } from "./wasm-exports.js";
import { getAddress, type CpuMemory } from "./memory.js";

/** `c = a b`, `c = a b'` or `c = a' b`, where ' transposes. */
export type TransposeMode = "ab" | "ab'" | "a'b";

/** Whether a matmul overwrites its output or accumulates into it. */
export type OutputMode = "set" | "add";

/** `stride` is the row stride in floats, for a column slice of a wider matrix. Default: `cols`. */
export interface StridedTensor extends Tensor {
  readonly stride?: number;
}

export function getStride({ stride, cols }: StridedTensor): number {
  return stride ?? cols;
}

function getStrideBytes(operand: StridedTensor): number {
  return getStride(operand) * FLOAT_BYTES;
}

export type PrepackedMatmul = (a: Tensor, c: Tensor, mode: OutputMode) => void;

/** The result of `Engine.prepackWeight`. */
export interface PrepackedWeight extends Tensor {
  readonly prepackedMatmul?: PrepackedMatmul;
}

/** `out = input weight'` */
export function matmulByWeight(
  backend: MatmulBackend,
  input: Tensor,
  weight: PrepackedWeight,
  out: Tensor,
  mode: OutputMode,
): void {
  if (weight.prepackedMatmul) weight.prepackedMatmul(input, out, mode);
  else backend.matmul("ab'", input, weight, out, mode);
}

export interface MatmulBackend {
  matmul(
    form: TransposeMode,
    a: StridedTensor,
    b: StridedTensor,
    c: StridedTensor,
    mode: OutputMode,
  ): void;
  /** Prepares `b` for repeated matmuls with about `rows` rows in total. May pack it into the arena. */
  prepack(form: "ab" | "ab'", b: Tensor, rows: number): PrepackedMatmul;
}

const PANEL_COLS = 8;
const PANEL_BYTES = PANEL_COLS * FLOAT_BYTES;
/** With fewer rows than this, packing `b` costs more than it saves. */
const MIN_ROWS_FOR_PACKING = 32;

export class WasmMatmul implements MatmulBackend {
  constructor(
    private readonly memory: CpuMemory,
    private readonly kernels: WasmKernels,
  ) {}

  matmul(
    form: TransposeMode,
    a: StridedTensor,
    b: StridedTensor,
    c: StridedTensor,
    mode: OutputMode,
  ): void {
    if (c.rows >= MIN_ROWS_FOR_PACKING) {
      const mark = this.memory.mark();
      this.packOperand(form, b)(a, c, mode);
      this.memory.rewind(mark);
    } else if (form === "ab'") {
      this.kernels.matmulDots(
        c.rows,
        c.cols,
        a.cols,
        getAddress(a),
        getStrideBytes(a),
        getAddress(b),
        getStrideBytes(b),
        getAddress(c),
        getStrideBytes(c),
        mode === "add",
      );
    } else {
      this.matmulPanels(form, a, getAddress(b), getStrideBytes(b), PANEL_BYTES, c, mode);
    }
  }

  prepack(form: "ab" | "ab'", b: Tensor, rows: number): PrepackedMatmul {
    if (rows >= MIN_ROWS_FOR_PACKING) return this.packOperand(form, b);
    return (a, c, mode) => this.matmul(form, a, b, c, mode);
  }

  private packOperand(form: TransposeMode, b: StridedTensor): PrepackedMatmul {
    const transposed = form === "ab'";
    const k = transposed ? b.cols : b.rows;
    const n = transposed ? b.rows : b.cols;
    const panels = getAddress(
      this.memory.allocateScratch(Math.ceil(n / PANEL_COLS) * k, PANEL_COLS),
    );
    this.kernels.packPanels(getAddress(b), getStrideBytes(b), transposed, k, n, panels);
    return (a, c, mode) =>
      this.matmulPanels(form, a, panels, PANEL_BYTES, k * PANEL_BYTES, c, mode);
  }

  private matmulPanels(
    form: TransposeMode,
    a: StridedTensor,
    b: number,
    bStride: number,
    panelStride: number,
    c: StridedTensor,
    mode: OutputMode,
  ): void {
    const transposed = form === "a'b";
    const k = transposed ? a.rows : a.cols;
    this.kernels.matmulPanels(
      c.rows,
      c.cols,
      k,
      getAddress(a),
      getStrideBytes(a),
      transposed,
      b,
      bStride,
      panelStride,
      getAddress(c),
      getStrideBytes(c),
      mode === "add",
    );
  }
}
