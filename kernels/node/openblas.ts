/** Bindings to OpenBLAS internals beyond CBLAS. */
import { readFileSync } from "node:fs";
import type { LibraryHandle } from "koffi";

/** Copies `count` vectors of `k` floats into the order in which the kernel reads them. */
type PackFn = (k: number, count: number, from: number, stride: number, to: number) => void;

/**
 * The stages of `cblas_sgemm`, for row-major `c += a b`. That function packs `b` on every call,
 * which takes as long as the matmul for an LSTM's small batches. With these, `b` is packed once.
 */
export interface GemmStages {
  packA: PackFn;
  packB: PackFn;
  packTransposedB: PackFn;
  kernel(
    n: number,
    m: number,
    k: number,
    alpha: number,
    b: number,
    a: number,
    c: number,
    ldc: number,
  ): void;
}

/** `c = alpha a b + beta c`. OpenBLAS is column-major, so `n` and `b` come first. */
type DirectGemmFn<Beta extends number[]> = (
  ...args: [
    n: number,
    m: number,
    k: number,
    b: number,
    ldb: number,
    alpha: number,
    a: number,
    lda: number,
    ...beta: Beta,
    c: number,
    ldc: number,
  ]
) => void;

type MatrixCopyFn = (
  rows: number,
  cols: number,
  alpha: number,
  from: number,
  fromStride: number,
  to: number,
  toStride: number,
) => void;

/**
 * The AVX-512 small-matrix kernels, which `cblas_sgemm` uses below a million multiply-adds. They do
 * no packing, and are its fastest at any size if the operands stay in cache.
 */
export interface DirectKernels {
  set: DirectGemmFn<[]>;
  add: DirectGemmFn<[beta: number]>;
  copy: MatrixCopyFn;
  transpose: MatrixCopyFn;
}

/** These symbols are not a public API, so they are used only in versions with known signatures. */
const SUPPORTED_VERSION_PATTERN = /^OpenBLAS 0\.3\.[2-9]\d/;
/** Other cores export the direct kernels too, but as unoptimized loops. */
const DIRECT_CORES = ["SKYLAKEX", "COOPERLAKE", "SAPPHIRERAPIDS"];
const STAGED_CORES = ["HASWELL", "ZEN", ...DIRECT_CORES];

export function getCoreName(library: LibraryHandle): string {
  return library.func("const char *openblas_get_corename()")();
}

export function detectFastKernels(
  version: string,
  core: string,
): { direct: boolean; stages: boolean } {
  const isSupported = (cores: string[]): boolean =>
    SUPPORTED_VERSION_PATTERN.test(version) && cores.includes(core.toUpperCase());
  return { direct: isSupported(DIRECT_CORES), stages: isSupported(STAGED_CORES) };
}

/** Throws if this build does not export the symbols. */
export function bindGemmStages(library: LibraryHandle): GemmStages {
  const core = getCoreName(library).toUpperCase();
  const pack = (name: string): PackFn =>
    library.func(`int sgemm_${name}_${core}(int64_t, int64_t, uintptr_t, int64_t, uintptr_t)`);
  // OpenBLAS is column-major, so its inner operand is our `b`.
  return {
    packA: pack("oncopy"),
    packB: pack("itcopy"),
    packTransposedB: pack("incopy"),
    kernel: library.func(
      `int sgemm_kernel_${core}(int64_t, int64_t, int64_t, float, uintptr_t, uintptr_t, uintptr_t, int64_t)`,
    ),
  };
}

/** Throws if this build does not export the symbols. */
export function bindDirectKernels(library: LibraryHandle): DirectKernels {
  const core = getCoreName(library).toUpperCase();
  const matrix = "uintptr_t, int64_t";
  const kernel = (name: string, beta: string): DirectGemmFn<number[]> =>
    library.func(
      `int sgemm_small_kernel_${name}_${core}(int64_t, int64_t, int64_t, ${matrix}, float, ${matrix}, ${beta} ${matrix})`,
    );
  const copy = (name: string): MatrixCopyFn =>
    library.func(`int somatcopy_k_${name}_${core}(int64_t, int64_t, float, ${matrix}, ${matrix})`);
  return {
    set: kernel("b0_nn", ""),
    add: kernel("nn", "float,"),
    copy: copy("rn"),
    transpose: copy("rt"),
  };
}

/**
 * Up to 0.3.24, OpenBLAS misdetects some newer processors as Prescott, and is several times slower
 * (OpenBLAS issue 4267). Debian 12 ships such a version.
 */
export function getCoreTypeOverride(
  core: string,
  readCpuInfo = (): string => readFileSync("/proc/cpuinfo", "utf8"),
): string | undefined {
  if (core !== "Prescott") return undefined;
  const flags = /^flags\s*:(.*)$/m.exec(readCpuInfo())?.[1].split(" ") ?? [];
  const has = (...required: string[]): boolean => required.every((flag) => flags.includes(flag));
  if (has("avx512f", "avx512vl", "avx512bw", "avx512dq")) return "SkylakeX";
  return has("avx2", "fma") ? "Haswell" : undefined;
}
