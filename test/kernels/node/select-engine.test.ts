import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import type { CpuContext } from "../../../kernels/cpu/context.js";
import { runSelfTest } from "../../../kernels/self-test.js";
import { verifyMatmulBackend } from "../../../kernels/node/load-blas-engine.js";
import { getCoreTypeOverride } from "../../../kernels/node/openblas.js";
import { EngineUnavailableError, selectEngine } from "../../../kernels/node/select-engine.js";
import { withGrad } from "../../../kernels/tensor.js";
import { CPU_ENGINES, reproducibleEngine } from "../cpu-engines.js";

const blas = CPU_ENGINES.find(({ name }) => name === "blas")!.engine;

afterEach(() => void vi.unstubAllEnvs());

test("reproducible means plain SIMD, and no other engine", async () => {
  const { engine } = await selectEngine("auto", { reproducible: true });
  expect(engine.numericClass).toBe("wasm plain");
  await expect(selectEngine("blas", { reproducible: true })).rejects.toThrow(
    /only the wasm engine/,
  );
});

test("a missing SETNET_BLAS library is an error, with no fallback", async () => {
  vi.stubEnv("SETNET_BLAS", "no-such-library.so");
  const error = await selectEngine("blas").catch((error) => error);
  expect(error).toBeInstanceOf(EngineUnavailableError);
  expect(error.message).toMatch(/SETNET_BLAS names no-such-library\.so|koffi did not load/);
});

test("with no optional package, auto gives wasm and says why", () => {
  const directory = mkdtempSync(join(tmpdir(), "setnet bare "));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  for (const path of ["package.json", "dist/common", "dist/kernels"])
    cpSync(path, join(directory, path), { recursive: true });
  const script = `import { selectEngine } from "./dist/kernels/node/select-engine.js";
    const { engine, reason } = await selectEngine("auto");
    console.log(engine.name, reason);`;
  const output = execFileSync(process.execPath, ["--input-type=module", "-e", script], {
    cwd: directory,
    encoding: "utf8",
  });
  expect(output).toMatch(/^wasm .*blas is unavailable: .*npm install koffi/);
});

test.skipIf(!blas)("loading a BLAS leaves its thread count out of the environment", async () => {
  vi.stubEnv("OPENBLAS_NUM_THREADS", "7");
  await selectEngine("blas");
  expect(process.env.OPENBLAS_NUM_THREADS).toBe("7");
});

test.each(["gather", "dropout", "linear", "lstm", "attention"])(
  "an engine that skips the backward pass of %s fails the self-test",
  async (operation) => {
    const { engine } = await selectEngine("wasm");
    const forward = engine[operation].bind(engine);
    engine[operation] = (...args) => (forward(...args), () => {});
    await expect(runSelfTest(engine)).rejects.toThrow(/self-test/);
  },
);

test("an engine whose loss has no gradient fails the self-test", async () => {
  const { engine } = await selectEngine("wasm");
  const forward = engine.crossEntropy.bind(engine);
  engine.crossEntropy = (args, out) => forward({ ...args, logits: withGrad(args.logits) }, out);
  await expect(runSelfTest(engine)).rejects.toThrow(/self-test/);
});

test.each(["lstmStep", "beamStep", "optimizerStep", "axpby"])(
  "an engine that skips %s fails the self-test",
  async (operation) => {
    const { engine } = await selectEngine("wasm");
    engine[operation] = (...args) => operation === "beamStep" && engine.zero(args[1]);
    await expect(runSelfTest(engine)).rejects.toThrow(/self-test/);
  },
);

test.each(["matmul", "prepack"])("a library whose %s drops a row is rejected", (method) => {
  const { context: cpu } = reproducibleEngine as unknown as { context: CpuContext };
  const zeroRow = (c) => cpu.memory.zero({ ...c, rows: 1 });
  const faults = {
    matmul: (form, a, b, c, mode) => (cpu.matmulBackend.matmul(form, a, b, c, mode), zeroRow(c)),
    prepack: () => (_, c) => zeroRow(c),
  };
  expect(verifyMatmulBackend(cpu.matmulBackend, cpu)).toBe(cpu.matmulBackend);
  const faulty = Object.assign(Object.create(cpu.matmulBackend), { [method]: faults[method] });
  expect(() => verifyMatmulBackend(faulty, cpu)).toThrow(/matmul ab is incorrect/);
});

test.each([
  ["Prescott", "sse3 avx avx2 fma", "Haswell"],
  ["Prescott", "avx2 fma avx512f avx512dq avx512bw avx512vl", "SkylakeX"],
  ["Prescott", "avx2 fma avx512f", "Haswell"],
  ["Prescott", "sse3", undefined],
  ["Zen", "avx2 fma", undefined],
])("OpenBLAS on %s kernels, with the flags %s, is overridden to %s", (core, flags, expected) => {
  expect(
    getCoreTypeOverride(core, () => `model\t: 186\nflags\t\t: fpu ${flags}\nbugs\t: none\n`),
  ).toBe(expected);
});
