/** Loads a system BLAS, limits it to one thread, and binds `cblas_sgemm`. */
import { release } from "node:os";
import type { LibraryHandle } from "koffi";
import {
  getCoreTypeOverride,
  bindDirectKernels,
  bindGemmStages,
  getCoreName,
  detectFastKernels,
  type DirectKernels,
  type GemmStages,
} from "./openblas.js";

/** `cblas_sgemm`, with addresses as numbers. */
type Sgemm = (
  layout: number,
  transposeA: number,
  transposeB: number,
  m: number,
  n: number,
  k: number,
  alpha: number,
  a: number,
  lda: number,
  b: number,
  ldb: number,
  beta: number,
  c: number,
  ldc: number,
) => void;

export interface BlasLibrary {
  /** The library, its version and its kernels. */
  description: string;
  sgemm: Sgemm;
  stages?: GemmStages;
  direct?: DirectKernels;
  getNativeAddress(array: Float32Array): number;
}

type LibraryLoader = (name: string) => LibraryHandle;

const LIBRARY_NAMES_BY_PLATFORM: Partial<Record<NodeJS.Platform, string[]>> = {
  darwin: ["/System/Library/Frameworks/Accelerate.framework/Accelerate"],
  win32: ["libopenblas.dll", "openblas.dll", "mkl_rt.3.dll", "mkl_rt.2.dll"],
};
const UNIX_LIBRARY_NAMES = [
  "libopenblas.so.0",
  "libopenblas.so",
  "libmkl_rt.so",
  "libmkl_rt.so.3",
  "libmkl_rt.so.2",
];

const MKL_THREADING_SEQUENTIAL = 1;
/** Without it, MKL's rounding depends on the alignment of the operands. */
const MKL_CBWR_AUTO = 2;

export async function loadBlasLibrary(): Promise<BlasLibrary> {
  const { default: koffi } = await import("koffi").catch((cause) => {
    throw new Error("the optional package koffi did not load: run `npm install koffi`", { cause });
  });
  // Accelerate may read this at any time, so it stays set.
  if (process.platform === "darwin") process.env.VECLIB_MAXIMUM_THREADS = "1";
  // Otherwise OpenBLAS starts a thread for each core as it loads.
  const library = withEnvironmentVariable("OPENBLAS_NUM_THREADS", "1", () =>
    openWithCoreOverride(koffi.load),
  );
  return {
    ...configureLibrary(library),
    sgemm: library.func(
      "void cblas_sgemm(int, int, int, int, int, int, float, uintptr_t, int, uintptr_t, int, float, uintptr_t, int)",
    ),
    getNativeAddress: (array) => Number(koffi.address(array)),
  };
}

function openLibrary(load: LibraryLoader): LibraryHandle {
  const configured = process.env.SETNET_BLAS;
  const defaults = LIBRARY_NAMES_BY_PLATFORM[process.platform] ?? UNIX_LIBRARY_NAMES;
  for (const name of configured ? [configured] : defaults) {
    try {
      return load(name);
    } catch (cause) {
      if (configured)
        throw new Error(`SETNET_BLAS names ${configured}: ${(cause as Error).message}`, { cause });
    }
  }
  throw new Error(
    "no OpenBLAS or MKL was found: install one (`apt install libopenblas0`), or name its file in SETNET_BLAS",
  );
}

/** OpenBLAS selects its kernels at load time. A user's OPENBLAS_CORETYPE takes precedence. */
function openWithCoreOverride(load: LibraryLoader): LibraryHandle {
  const library = openLibrary(load);
  if (process.platform !== "linux" || process.env.OPENBLAS_CORETYPE) return library;
  const core = getCoreTypeOverride(tryBindSymbol(() => getCoreName(library)) ?? "");
  if (!core) return library;
  library.unload();
  return withEnvironmentVariable("OPENBLAS_CORETYPE", core, () => openLibrary(load));
}

/** Restores the variable afterwards, so that child processes do not inherit it. */
function withEnvironmentVariable<T>(name: string, value: string, action: () => T): T {
  const previous = process.env[name];
  process.env[name] = value;
  try {
    return action();
  } finally {
    if (previous === undefined) delete process.env[name];
    else process.env[name] = previous;
  }
}

/** Returns undefined if the library does not export a symbol. */
function tryBindSymbol<T>(bind: () => T): T | undefined {
  try {
    return bind();
  } catch {
    return undefined;
  }
}

function configureLibrary(
  library: LibraryHandle,
): Pick<BlasLibrary, "description" | "stages" | "direct"> {
  const openBlasConfig = tryBindSymbol(() => library.func("const char *openblas_get_config()"));
  if (openBlasConfig) {
    library.func("void openblas_set_num_threads(int)")(1);
    const version = openBlasConfig().split(" ", 2).join(" ");
    const fast = detectFastKernels(version, getCoreName(library));
    const direct = fast.direct ? tryBindSymbol(() => bindDirectKernels(library)) : undefined;
    const stages =
      fast.stages && !direct ? tryBindSymbol(() => bindGemmStages(library)) : undefined;
    const suffix = direct ? " (direct)" : stages ? " (packed)" : "";
    return { description: `${version} ${getCoreName(library)}${suffix}`, stages, direct };
  }
  const mklVersion = tryBindSymbol(() =>
    library.func("void MKL_Get_Version_String(uint8_t *, int)"),
  );
  if (mklVersion) {
    library.func("int MKL_Set_Threading_Layer(int)")(MKL_THREADING_SEQUENTIAL);
    library.func("int MKL_CBWR_Set(int)")(MKL_CBWR_AUTO);
    const text = Buffer.alloc(256);
    mklVersion(text, text.length);
    return { description: `MKL ${/Version ([\d.]+)/.exec(text.toString())?.[1]}` };
  }
  return { description: process.env.SETNET_BLAS || `Accelerate on Darwin ${release()}` };
}
