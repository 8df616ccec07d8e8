import * as fc from "fast-check";
import { expect, test } from "vitest";
import { createCpuEngine } from "../../../kernels/cpu/cpu-engine.js";
import { DirectBlasMatmul } from "../../../kernels/node/blas-direct-matmul.js";
import { loadBlasLibrary } from "../../../kernels/node/blas-library.js";
import { bindDirectKernels, detectFastKernels } from "../../../kernels/node/openblas.js";
import { compileKernels } from "../../../kernels/node/wasm-module.js";
import { OPERATION_CASES } from "../operation-cases.js";
import { reproducibleEngine } from "../cpu-engines.js";
import { type KernelCase, findMismatches, runCase } from "../case-runner.js";

/**
 * Binds the direct kernels on any core: where they are too slow to be selected, they are still
 * correct.
 */
async function createDirectEngine() {
  const library = await loadBlasLibrary();
  const { default: koffi } = await import("koffi");
  const kernels = bindDirectKernels(koffi.load("libopenblas.so.0"));
  const createMatmulBackend = (cpu) => new DirectBlasMatmul(cpu, library, kernels);
  return createCpuEngine(await compileKernels(false), {
    blas: { numericClass: "", createMatmulBackend },
  });
}

const engine = await createDirectEngine().catch(() => undefined);

const panelCase: KernelCase = (ctx) => {
  const input = ctx.constant("input", ctx.size(), 300 + ctx.size());
  const weight = ctx.constant("weight", 450 + ctx.size(), input.cols, 0.1);
  const terms = [{ input, weight: ctx.engine.prepackWeight!(weight) }];
  const bias = ctx.bernoulli() ? ctx.constant("bias", 1, weight.rows) : undefined;
  ctx.engine.linear({ terms, bias }, ctx.tensor("out", input.rows, weight.rows));
};

test.skipIf(!engine).each([
  ["a prepacked weight", OPERATION_CASES["linear on a prepacked weight"], 60],
  ["a weight in panels", panelCase, 70],
  ["an LSTM, which may use panels in both passes", OPERATION_CASES["lstm from a given state"], 240],
])("direct kernels multiply by %s like the wasm engine", async (_, run, maxSize) => {
  const agrees = async (seed: number) => {
    const sampling = { seed, maxSize };
    const expected = await runCase(reproducibleEngine, run, sampling);
    expect(findMismatches(await runCase(engine!, run, sampling), expected)).toEqual([]);
  };
  await fc.assert(fc.asyncProperty(fc.nat(), agrees), { seed: 1, numRuns: 10 });
});

test.each([
  ["OpenBLAS 0.3.21", "Cooperlake", true, true],
  ["OpenBLAS 0.3.34", "Zen", false, true],
  ["OpenBLAS 0.3.34", "NeoverseN1", false, false],
  ["OpenBLAS 0.4.0", "SkylakeX", false, false],
])("%s on %s: direct kernels %s, stages %s", (version, core, direct, stages) => {
  expect(detectFastKernels(version, core)).toEqual({ direct, stages });
});
