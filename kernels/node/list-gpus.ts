import { listCudaDevices } from "./cuda-devices.js";
import { mayHaveGpu, listPinnableGpus, probeAdapters } from "./dawn-adapters.js";

/**
 * The names of the hardware GPUs that `engine` can use, or none if it cannot start.
 * `selectEngine(engine, { gpu: i })` pins a process to entry `i`.
 */
export async function listGpus(engine: "webgpu" | "tensorflow" = "webgpu"): Promise<string[]> {
  if (engine === "webgpu" && !mayHaveGpu()) return [];
  const gpus =
    engine === "webgpu"
      ? await probeAdapters().then(listPinnableGpus, () => [])
      : await listCudaDevices();
  return gpus.map(({ name }) => name);
}
