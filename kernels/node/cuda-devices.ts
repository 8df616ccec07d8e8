/** Lists the NVIDIA GPUs that the user or a job scheduler has granted to this process. */
import { execFile } from "node:child_process";
import { promisify } from "node:util";

interface CudaDevice {
  name: string;
  /** The index or UUID that selects it in `CUDA_VISIBLE_DEVICES`. */
  id: string;
  /** As in sysfs: `0000:3b:00.0`. */
  pciAddress: string;
}

/** The entries of `CUDA_VISIBLE_DEVICES`, or undefined if every GPU may be used. */
export function getGrantedGpuIds(): string[] | undefined {
  const { CUDA_VISIBLE_DEVICES, SLURM_JOB_ID } = process.env;
  // Slurm leaves the variable unset in a job that requested no GPU.
  if (CUDA_VISIBLE_DEVICES === undefined) return SLURM_JOB_ID ? [] : undefined;
  return CUDA_VISIBLE_DEVICES.split(",")
    .map((id) => id.trim())
    .filter(Boolean);
}

/** The granted GPUs, in the order of `CUDA_VISIBLE_DEVICES`. */
export async function listCudaDevices(): Promise<CudaDevice[]> {
  const query = ["--query-gpu=index,uuid,pci.bus_id,name", "--format=csv,noheader"];
  // nvidia-smi is absent without the driver, and fails without a GPU.
  const { stdout } = await promisify(execFile)("nvidia-smi", query, { timeout: 30_000 }).catch(
    () => ({ stdout: "" }),
  );
  const rows = stdout.matchAll(/^(\d+), (\S+), \w*(\w{4}:\S+), (.*)/gm);
  const devices = Array.from(rows, ([, index, id, pciAddress, name]) => ({
    index,
    id,
    pciAddress: pciAddress.toLowerCase(),
    name,
  }));
  return (getGrantedGpuIds() ?? devices.map(({ id }) => id)).flatMap(
    (id) =>
      devices.find(
        (device) => device.index === id || (id.startsWith("GPU-") && device.id.startsWith(id)),
      ) ?? [],
  );
}
