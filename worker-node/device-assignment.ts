/** Assigns a machine's cores and GPUs to worker processes. */
import { availableParallelism } from "node:os";
import { listGpus } from "../kernels/node/list-gpus.js";
import type { EngineChoice, EngineRequest } from "../kernels/node/engine-request.js";

export async function planWorkers(engine: EngineChoice, count?: number): Promise<EngineRequest[]> {
  const mayUseGpus = count !== 0 && (engine === "auto" || isGpuEngine(engine));
  const gpus = mayUseGpus ? await listGpus(engine === "tensorflow" ? engine : "webgpu") : [];
  return assignDevices(engine, { gpus: gpus.length, cores: availableParallelism() }, count);
}

/** Assigns a Slurm node's GPUs to its tasks by SLURM_LOCALID, unless Slurm binds GPUs per task. */
export async function planSlurmTask(engine: EngineChoice): Promise<EngineRequest> {
  const { SLURM_LOCALID, SLURM_GPUS_PER_TASK } = process.env;
  if (!SLURM_LOCALID || SLURM_GPUS_PER_TASK) return { engine };
  const taskIndex = Number(SLURM_LOCALID);
  return (await planWorkers(engine, taskIndex + 1))[taskIndex];
}

export function isGpuEngine(engine: EngineChoice): boolean {
  return engine === "webgpu" || engine === "tensorflow";
}

/** A GPU worker also occupies a core, so under `auto` it replaces one CPU worker. */
export function assignDevices(
  engine: EngineChoice,
  { gpus, cores }: { gpus: number; cores: number },
  count = Math.max(gpus, isGpuEngine(engine) ? 1 : cores),
): EngineRequest[] {
  return Array.from({ length: count }, (_, index) => {
    if (gpus === 0) return { engine };
    if (isGpuEngine(engine)) return { engine, gpu: index % gpus };
    return { engine, gpu: index < gpus ? index : "none" };
  });
}

// `node device-assignment.js ENGINE [COUNT]` prints the plan for the pm2 config, which cannot await.
if (import.meta.main) {
  const [engine, count] = process.argv.slice(2) as [EngineChoice, string?];
  // No top-level await, which would make `require("setnet")` fail.
  void planWorkers(engine, count ? Number(count) : undefined)
    .then(JSON.stringify)
    .then(console.log);
}
