import { expect, test, vi } from "vitest";
import { loadBlasLibrary } from "../../../kernels/node/blas-library.js";

/** The only installed library, and the symbols that it exports. */
const installed = vi.hoisted(() => ({ fileName: "", symbols: {} }));

vi.mock("koffi", () => ({
  default: {
    load(fileName) {
      if (fileName !== installed.fileName) throw new Error(`${fileName} is not installed`);
      return {
        func(signature) {
          const symbol = /(\w+)\(/.exec(signature)[1];
          if (!(symbol in installed.symbols)) throw new Error(`${symbol} is not exported`);
          return installed.symbols[symbol];
        },
      };
    },
  },
}));

const isLinux = process.platform === "linux";

test.runIf(isLinux)("MKL 2026 is found as libmkl_rt.so.3", async () => {
  installed.fileName = "libmkl_rt.so.3";
  installed.symbols = {
    cblas_sgemm() {},
    MKL_Set_Threading_Layer() {},
    MKL_CBWR_Set() {},
    MKL_Get_Version_String: (buffer) => buffer.write("Math Kernel Library Version 2026.3"),
  };
  expect((await loadBlasLibrary()).description).toBe("MKL 2026.3");
});

test.runIf(isLinux)(
  "an OpenBLAS that hides its internal symbols is used through CBLAS",
  async () => {
    installed.fileName = "libopenblas.so.0";
    installed.symbols = {
      cblas_sgemm() {},
      openblas_set_num_threads() {},
      openblas_get_config: () => "OpenBLAS 0.3.35 DYNAMIC_ARCH",
      openblas_get_corename: () => "SkylakeX",
    };
    expect(await loadBlasLibrary()).toMatchObject({
      description: "OpenBLAS 0.3.35 SkylakeX",
      sgemm: installed.symbols.cblas_sgemm,
      direct: undefined,
      stages: undefined,
    });
  },
);
