/** Selects a tab's engine, with a reason to show on the page. */
import type { Engine } from "../../kernels/engine.js";
import { describeAdapter, requestAdapter } from "../../kernels/webgpu/adapter.js";
import { getErrorMessage } from "../../common/errors.js";
import { validateEngine, createWasmEngine } from "./wasm-engine.js";

interface BrowserEngineSelection {
  engine: Engine;
  reason: string;
}

/** `engineName` is the link's `engine` parameter. If `gpuError` is set, WebGPU is not tried. */
export async function selectBrowserEngine(
  engineName: string,
  gpuError?: string,
): Promise<BrowserEngineSelection> {
  if (engineName === "wasm") return selectWasmEngine("The link asks for this engine.");
  if (engineName !== "auto" && engineName !== "webgpu") {
    throw new Error(`A tab has no engine "${engineName}". The link may ask for wasm or webgpu.`);
  }
  try {
    if (gpuError) throw new Error(gpuError);
    return await selectWebGpuEngine(engineName === "webgpu");
  } catch (error) {
    const reason = `WebGPU is not used: ${getErrorMessage(error)}.`;
    if (engineName === "auto") return selectWasmEngine(reason);
    throw new Error(`${reason} Remove engine=webgpu from the link to work on the CPU.`, {
      cause: error,
    });
  }
}

async function selectWasmEngine(reason: string): Promise<BrowserEngineSelection> {
  return { engine: await createWasmEngine(), reason: `One CPU core. ${reason}` };
}

async function selectWebGpuEngine(isRequested: boolean): Promise<BrowserEngineSelection> {
  if (!navigator.gpu) throw new Error("this browser does not have it");
  const adapter = await requestAdapter(navigator.gpu);
  if (!adapter) throw new Error("this browser offers no adapter");
  const { name, software } = describeAdapter(adapter.info);
  const warning = `${name} is a software adapter, far slower than wasm`;
  if (software && !isRequested) throw new Error(warning);
  const { createWebGpuEngine } = await import("../../kernels/webgpu/webgpu-engine.js");
  return {
    engine: await validateEngine(await createWebGpuEngine(adapter)),
    reason: software ? `The link asks for this engine, though ${warning}.` : `The GPU: ${name}.`,
  };
}
