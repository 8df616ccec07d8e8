import { cpus } from "node:os";
import { randomBits } from "../../common/random.js";
import { ArenaScope } from "../arena-scope.js";
import type { CpuContext } from "../cpu/context.js";
import { type BlasProvider, createCpuEngine } from "../cpu/cpu-engine.js";
import type { MatmulBackend, TransposeMode } from "../cpu/matmul.js";
import { sliceRows, type Tensor } from "../tensor.js";
import { DirectBlasMatmul } from "./blas-direct-matmul.js";
import { type BlasLibrary, loadBlasLibrary } from "./blas-library.js";
import { BlasMatmul } from "./blas-matmul.js";
import { PackedBlasMatmul } from "./blas-packed-matmul.js";
import type { SelectedEngine } from "./engine-loader.js";
import { compileKernels } from "./wasm-module.js";

export async function loadBlasEngine(): Promise<SelectedEngine> {
  const library = await loadBlasLibrary();
  const blas: BlasProvider = {
    // Block sizes, and thus summation order, may depend on the processor's cache sizes.
    numericClass: `${library.description}, ${cpus()[0]?.model.trim() ?? process.arch}`,
    createMatmulBackend: (cpu) => verifyMatmulBackend(createBlasMatmul(cpu, library), cpu),
  };
  const engine = await createCpuEngine(await compileKernels(false), { blas });
  return { engine, reason: library.description };
}

function createBlasMatmul(cpu: CpuContext, library: BlasLibrary): MatmulBackend {
  if (library.direct) return new DirectBlasMatmul(cpu, library, library.direct);
  if (library.stages) return new PackedBlasMatmul(cpu, library, library.stages);
  return new BlasMatmul(cpu, library);
}

/**
 * Old OpenBLAS builds miscompute on some new processors, and use other code paths for large matmuls
 * than for the self-test's. So each transpose mode is compared with WebAssembly at a realistic
 * size.
 */
export function verifyMatmulBackend(
  backend: MatmulBackend,
  { memory, matmulBackend: reference }: CpuContext,
): MatmulBackend {
  const [m, n, k] = [29, 131, 275];
  using _scope = new ArenaScope(memory);
  // Small integers, whose sums are exact in any order.
  const values = memory.allocateScratch(k * n, 1);
  memory.getFloatView(values).forEach((_, i, all) => (all[i] = randomBits(1, i) >>> 29));
  const reshape = (rows: number, cols: number): Tensor => sliceRows({ ...values, cols }, 0, rows);
  const [expected, actual] = [memory.allocateScratch(m, n), memory.allocateScratch(m, n)];
  const compare = (form: TransposeMode): void => {
    const expectedValues = memory.getFloatView(expected);
    if (memory.getFloatView(actual).every((value, i) => value === expectedValues[i])) return;
    throw new Error(
      `it failed its self-test: the library's matmul ${form} is incorrect. Update it, or set SETNET_BLAS to another library`,
    );
  };
  for (const form of ["ab", "ab'", "a'b"] as const) {
    const a = form === "a'b" ? reshape(k, m) : reshape(m, k);
    const b = form === "ab'" ? reshape(n, k) : reshape(k, n);
    reference.matmul(form, a, b, expected, "set");
    backend.matmul(form, a, b, actual, "set");
    compare(form);
    if (form === "a'b") continue;
    const prepacked = backend.prepack(form, b, m);
    prepacked(a, actual, "set");
    compare(form);
    reference.matmul(form, a, b, expected, "add");
    prepacked(a, actual, "add");
    compare(form);
  }
  return backend;
}
