/**
 * Lists Dawn's adapters from a child process: Dawn and the drivers write warnings directly to
 * stderr, and a faulty driver can crash or hang the process that loads it.
 */
import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { isSoftwareAdapterName } from "../webgpu/adapter.js";
import { getGrantedGpuIds, listCudaDevices } from "./cuda-devices.js";

export interface DawnAdapter {
  name: string;
  /** Variables to set before Dawn starts, to select this adapter among several of the same name. */
  env?: Record<string, string>;
}

const PROBE_TIMEOUT_MS = 30_000;
const LINUX_GPU_DEVICES = ["/dev/dri", "/dev/nvidiactl", "/dev/dxg", "/dev/mali0"];
const PCI_DEVICES_DIRECTORY = "/sys/bus/pci/devices";
const DAWN_REQUIREMENTS =
  "its library needs glibc 2.34 and GLIBCXX 3.4.30 (Debian 12, Ubuntu 22.04) on Linux, or macOS 15";

// Dawn has no API that lists adapters, but its error for an unknown adapter names them all.
const PROBE_SCRIPT = `
  const gpu = (await import(process.argv[1])).create(["adapter=no such adapter"]);
  await gpu.requestAdapter({ powerPreference: "high-performance" })
    .catch((error) => console.log(error.message));`;

/** False if there is certainly no GPU, in which case `auto` skips the probe. */
export function mayHaveGpu(): boolean {
  return process.platform !== "linux" || LINUX_GPU_DEVICES.some(existsSync);
}

/** The names of all adapters, including software ones, fastest first. */
export async function probeAdapters(env: Record<string, string> = {}): Promise<string[]> {
  const args = ["--input-type=module", "--eval", PROBE_SCRIPT, resolveDawnUrl()];
  const options = { env: { ...process.env, ...env }, timeout: PROBE_TIMEOUT_MS };
  const { stdout } = await promisify(execFile)(process.execPath, args, options).catch((error) => {
    const cause = /^\w*Error: (.*)/m.exec(error.stderr)?.[1] ?? error.signal ?? error.code;
    throw new Error(
      /ERR_DLOPEN_FAILED/.test(error.stderr)
        ? `Dawn did not load (${cause}): ${DAWN_REQUIREMENTS}`
        : `Dawn did not start (${cause}): update the GPU's driver, or run \`npm install webgpu\` again`,
    );
  });
  return Array.from(stdout.matchAll(/^ \* backend: '.*', name: '(.*)'/gm), (match) => match[1]);
}

/**
 * Filters `names` to the hardware GPUs that this process is granted and can be pinned to. Vulkan
 * ignores `CUDA_VISIBLE_DEVICES`, so the variable is applied here.
 */
export async function listPinnableGpus(
  names: string[],
  probe = probeAdapters,
): Promise<DawnAdapter[]> {
  const grantedDevices = getGrantedGpuIds() && (await listCudaDevices());
  const gpus: DawnAdapter[] = [];
  for (const name of new Set(names.filter((name) => !isSoftwareAdapterName(name)))) {
    // Dawn takes the first adapter whose name contains the one that it is given.
    const isFirstMatch = names.find((other) => other.includes(name)) === name;
    const granted = grantedDevices?.filter((device) => device.name === name);
    if (granted?.length === 0) continue;
    const count = names.filter((other) => other === name).length;
    const addresses =
      granted?.map(({ pciAddress }) => pciAddress) ?? (await listDuplicatePciAddresses());
    // The name alone might select a GPU of another job.
    const isAmbiguous = granted && count > granted.length;
    const pinned = count > 1 || isAmbiguous ? await pinByAddress(name, addresses, probe) : [];
    if (isAmbiguous || pinned.length === count) gpus.push(...pinned);
    else if (isFirstMatch) gpus.push({ name });
  }
  return gpus;
}

/**
 * Dawn selects an adapter by name only. On Linux, Mesa's device-selection layer can hide all GPUs
 * but the one at a PCI address, for any driver. An address is used only if a probe confirms this.
 */
async function pinByAddress(
  name: string,
  addresses: string[],
  probe: typeof probeAdapters,
): Promise<DawnAdapter[]> {
  const adapters: DawnAdapter[] = [];
  for (const address of addresses) {
    const env = { DRI_PRIME: `pci-${address.replace(/[:.]/g, "_")}!` };
    const visibleNames = await probe(env);
    if (visibleNames.length === 1 && visibleNames[0] === name) adapters.push({ name, env });
  }
  return adapters;
}

/** The addresses of the PCI display controllers whose model occurs more than once. */
async function listDuplicatePciAddresses(): Promise<string[]> {
  const addresses = existsSync(PCI_DEVICES_DIRECTORY) ? await readdir(PCI_DEVICES_DIRECTORY) : [];
  const models = await Promise.all(
    addresses.sort().map(async (address) => {
      const uevent = await readFile(`${PCI_DEVICES_DIRECTORY}/${address}/uevent`, "utf8");
      return /^PCI_CLASS=3\w{4}$/m.test(uevent) && /^PCI_ID=(.*)/m.exec(uevent)?.[1];
    }),
  );
  return addresses.filter(
    (_, i) => models[i] && models.indexOf(models[i]) !== models.lastIndexOf(models[i]),
  );
}

function resolveDawnUrl(): string {
  try {
    return pathToFileURL(createRequire(import.meta.url).resolve("webgpu")).href;
  } catch {
    throw new Error("Dawn is not installed: run `npm install webgpu`");
  }
}
