import { selectEngine } from "../../kernels/node/select-engine.js";

const load = async (...args: Parameters<typeof selectEngine>) =>
  (await selectEngine(...args)).engine;

/** A missing BLAS skips its tests. An incorrect one fails them. */
const blas = await load("blas").catch((error) => {
  if (/self-test/.test(error.message)) throw error;
});

export const reproducibleEngine = await load("wasm", { reproducible: true });

export const CPU_ENGINES = [
  { name: "wasm, plain SIMD", engine: reproducibleEngine },
  { name: "wasm, relaxed SIMD", engine: await load("wasm") },
  { name: "blas", engine: blas! },
];
