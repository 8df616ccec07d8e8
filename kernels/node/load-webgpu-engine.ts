/** The `webgpu` engine in Node, through Dawn. */
import { isSoftwareAdapterName, requestAdapter } from "../webgpu/adapter.js";
import type { WebGpuEngine } from "../webgpu/webgpu-engine.js";
import { type DawnAdapter, listPinnableGpus, mayHaveGpu, probeAdapters } from "./dawn-adapters.js";
import type { EngineLoaderOptions, SelectedEngine } from "./engine-loader.js";

const DRIVER_HINT =
  process.platform === "linux"
    ? "install the GPU's Vulkan driver (on Debian, `apt install libvulkan1` with `mesa-vulkan-drivers` or `nvidia-vulkan-icd`)"
    : "install or update the GPU's driver";

/** Strong references: Dawn frees a garbage-collected instance even if its devices are in use. */
const dawnInstances = new Map<string, GPU>();

export async function loadWebGpuEngine(options: EngineLoaderOptions): Promise<SelectedEngine> {
  const chosen = await selectAdapter(options);
  Object.assign(process.env, chosen.env);
  const engine = await createDawnEngine(chosen.name);
  if (!engine.adapter.software) return { engine, reason: `${chosen.name}, through Dawn` };
  const reason = `${chosen.name} is a software adapter, not a GPU: it runs on the CPU, far slower than --engine wasm`;
  if (options.isExplicit) return { engine, reason };
  engine.dispose();
  throw new Error(reason);
}

async function selectAdapter({ gpu, isExplicit }: EngineLoaderOptions): Promise<DawnAdapter> {
  if (!isExplicit && !mayHaveGpu()) throw new Error("this machine shows no GPU");
  const names = await probeAdapters();
  const gpus = await listPinnableGpus(names);
  if (gpus.length === 0 && !names.every(isSoftwareAdapterName)) {
    throw new Error(
      `CUDA_VISIBLE_DEVICES (${process.env.CUDA_VISIBLE_DEVICES ?? "unset, in a Slurm job"}) grants no GPU that Dawn can select among ${names.join(", ")}: request a GPU, and to select among GPUs of one name install Mesa's device-selection layer (\`apt install mesa-vulkan-drivers\`)`,
    );
  }
  if (gpu !== undefined && !gpus[gpu]) {
    const found = gpus.map(({ name }, index) => `${index}: ${name}`).join(", ");
    throw new Error(`there is no GPU number ${gpu}: ${found ? `Dawn has ${found}` : DRIVER_HINT}`);
  }
  if (gpus.length > 0) return gpus[gpu ?? 0];
  if (isExplicit && names.length > 0) return { name: names[0] };
  const only = names.length > 0 ? `, only the software adapter ${names[0]}` : "";
  throw new Error(`Dawn found no GPU${only}: ${DRIVER_HINT}`);
}

async function createDawnEngine(name: string): Promise<WebGpuEngine> {
  const [dawn, { createWebGpuEngine }] = await Promise.all([
    import("webgpu"),
    import("../webgpu/webgpu-engine.js"),
  ]);
  const gpu = dawnInstances.get(name) ?? dawn.create([`adapter=${name}`]);
  dawnInstances.set(name, gpu);
  // TensorFlow.js expects the browser's WebGPU globals.
  Object.assign(globalThis, dawn.globals);
  Object.assign(navigator, { gpu });
  const adapter = await requestAdapter(gpu);
  if (!adapter) throw new Error(`${name} is no longer available: ${DRIVER_HINT}`);
  return createWebGpuEngine(adapter);
}
