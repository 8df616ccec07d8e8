import type { WasmKernels } from "./wasm-exports.js";
import type { CpuMemory } from "./memory.js";
import type { MatmulBackend } from "./matmul.js";

/** The dependencies of a CPU operation. */
export interface CpuContext {
  readonly memory: CpuMemory;
  readonly kernels: WasmKernels;
  readonly matmulBackend: MatmulBackend;
}
