import plain from "#dist/kernels/plain.wasm";
import relaxed from "#dist/kernels/relaxed.wasm";
import { createCpuEngine } from "../../kernels/cpu/cpu-engine.js";
import { supportsRelaxedSimd } from "../../kernels/cpu/wasm-exports.js";
import type { Engine } from "../../kernels/engine.js";
import { runSelfTest } from "../../kernels/self-test.js";

export async function createWasmEngine({ reproducible = false } = {}): Promise<Engine> {
  const build = !reproducible && supportsRelaxedSimd() ? relaxed : plain;
  return validateEngine(await createCpuEngine(await WebAssembly.compile(build)));
}

export async function validateEngine(engine: Engine): Promise<Engine> {
  try {
    await runSelfTest(engine);
    return engine;
  } catch (error) {
    engine.dispose();
    throw error;
  }
}
