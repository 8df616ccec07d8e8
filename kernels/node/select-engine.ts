/** Selects an engine in Node. Each is imported lazily, to keep startup fast. */
import { createCpuEngine } from "../cpu/cpu-engine.js";
import type { Engine } from "../engine.js";
import { runSelfTest } from "../self-test.js";
import type { EngineLoader, EngineLoaderOptions, SelectedEngine } from "./engine-loader.js";
import { compileKernels, hasWideVectors } from "./wasm-module.js";

export const ENGINE_CHOICES = ["auto", "wasm", "blas", "webgpu", "tensorflow"] as const;
export type EngineChoice = (typeof ENGINE_CHOICES)[number];

/** Its message gives the cause and a hint. */
export class EngineUnavailableError extends Error {}

/** A loader's error gives the cause and a hint. */
const ENGINE_LOADERS: Record<Engine["name"], EngineLoader> = {
  webgpu: async (options) => (await import("./load-webgpu-engine.js")).loadWebGpuEngine(options),
  tensorflow: async (options) =>
    (await import("./load-tensorflow-engine.js")).loadTensorflowEngine(options),
  blas: async () => (await import("./load-blas-engine.js")).loadBlasEngine(),
  wasm: loadWasmEngine,
};

const AUTO_ORDER: Engine["name"][] = ["webgpu", "blas", "wasm"];

export async function selectEngine(
  choice: EngineChoice,
  { reproducible = false, gpu }: { reproducible?: boolean; gpu?: number | "none" } = {},
): Promise<SelectedEngine> {
  if (reproducible && choice !== "auto" && choice !== "wasm") {
    throw new EngineUnavailableError(
      `only the wasm engine gives the same bytes on every machine: drop --engine ${choice} or --reproducible`,
    );
  }
  const autoOrder = AUTO_ORDER.filter((name) => name !== "webgpu" || gpu !== "none");
  const names = reproducible ? (["wasm"] as const) : choice === "auto" ? autoOrder : [choice];
  const failures: string[] = [];
  for (const name of names) {
    let engine: Engine | undefined;
    try {
      const loaded = await ENGINE_LOADERS[name]({
        gpu: gpu === "none" ? undefined : gpu,
        reproducible,
        isExplicit: choice !== "auto",
      });
      engine = loaded.engine;
      await runSelfTest(engine);
      return { engine, reason: [loaded.reason, ...failures].join("; ") };
    } catch (error) {
      engine?.dispose();
      failures.push(`${name} is unavailable: ${(error as Error).message}`);
    }
  }
  throw new EngineUnavailableError(failures.join("; "));
}

async function loadWasmEngine(options: EngineLoaderOptions): Promise<SelectedEngine> {
  const { reproducible = false } = options;
  const wideVectors = hasWideVectors();
  const engine = await createCpuEngine(await compileKernels(reproducible), { wideVectors });
  const simd = wideVectors ? "WebAssembly SIMD, 256 bits wide" : "WebAssembly SIMD";
  return { engine, reason: reproducible ? "plain SIMD, the same on every machine" : simd };
}
