import { chmodSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { gzipSync } from "node:zlib";
import { afterEach, describe, expect, test, vi } from "vitest";
import { listGpus } from "../../../kernels/node/list-gpus.js";
import { selectEngine } from "../../../kernels/node/select-engine.js";
import { listPinnableGpus, probeAdapters } from "../../../kernels/node/dawn-adapters.js";
import { describeAdapter } from "../../../kernels/webgpu/adapter.js";
import { planSlurmTask } from "../../../worker-node/device-assignment.js";
import { createTemporaryDirectory } from "../../helpers/temporary-files.js";
import { bundleEntry, startEngineProcess } from "../remote/start-engine.js";
import { getSwiftShaderEnv, getTensorflowEnv } from "../gpu-environment.js";

const swiftShader = await getSwiftShaderEnv();
const tensorflow = getTensorflowEnv();
const SILENT_EXIT = { code: 0, stdout: "", stderr: "" };

afterEach(() => void vi.unstubAllEnvs());

/** GPU `i` has the UUID `GPU-iiii` and the PCI address `0000:iB:00.0`. */
function stubNvidiaSmi(names: string[]) {
  const directory = createTemporaryDirectory();
  const rows = names.map(
    (name, i) => `${i}, GPU-${`${i}`.repeat(4)}, 00000000:${i}B:00.0, ${name}`,
  );
  writeFileSync(join(directory, "nvidia-smi"), `#!/bin/sh\necho '${rows.join("\n")}'`);
  chmodSync(join(directory, "nvidia-smi"), 0o755);
  vi.stubEnv("PATH", directory + delimiter + process.env.PATH);
}

/** Selects an engine in a child process, and waits for the process to exit. */
async function select(choice: string, env: NodeJS.ProcessEnv) {
  const host = await startEngineProcess(choice, env);
  const selected = await host.calls.describe().catch((error) => ({ error: error.message }));
  return { ...selected, exit: await host.stop() };
}

describe.skipIf(!swiftShader)("with only a software adapter", () => {
  test("auto selects a CPU engine, silently", async () => {
    const { name, reason, exit } = await select("auto", swiftShader);
    expect(["blas", "wasm"]).toContain(name);
    expect(reason).toMatch(/webgpu is unavailable: .*no GPU/);
    expect(exit).toEqual(SILENT_EXIT);
  });

  test("webgpu works if named, says so, and lets the process exit", async () => {
    const { name, reason, exit } = await select("webgpu", swiftShader);
    expect([name, exit]).toEqual(["webgpu", SILENT_EXIT]);
    expect(reason).toMatch(/not a GPU: it runs on the CPU/);
  });

  test("no GPU is listed, and none can be pinned", async () => {
    for (const [name, value] of Object.entries(swiftShader)) vi.stubEnv(name, value);
    expect(await listGpus()).toEqual([]);
    await expect(selectEngine("webgpu", { gpu: 0 })).rejects.toThrow(/no GPU number 0: install/);
  });

  test("without any adapter, webgpu gives a hint and prints nothing", async () => {
    const { error, exit } = await select("webgpu", { VK_ICD_FILENAMES: "/dev/null" });
    expect(error).toMatch(/Dawn found no GPU: install the GPU's Vulkan driver/);
    expect(exit).toEqual(SILENT_EXIT);
  });
});

test("software adapters, and GPUs that Dawn cannot select, are not pinnable", async () => {
  const names = ["Card 9 Ti", "llvmpipe (LLVM 15)", "Card 9", "Twin", "Twin", "Small card"];
  const gpus = await listPinnableGpus(names);
  expect(gpus).toEqual([{ name: "Card 9 Ti" }, { name: "Twin" }, { name: "Small card" }]);
});

describe.skipIf(process.platform === "win32")("webgpu selects only granted GPUs", () => {
  const names = ["Twin", "Twin", "Single"];
  const probeWithLayer = async () => ["Twin"];
  const probeWithoutLayer = async () => names;
  const pinTwin = (i) => ({ name: "Twin", env: { DRI_PRIME: `pci-0000_${i}b_00_0!` } });

  test.each([
    ["2", probeWithoutLayer, [{ name: "Single" }]],
    ["1", probeWithLayer, [pinTwin(1)]],
    ["1,0", probeWithLayer, [pinTwin(1), pinTwin(0)]],
    ["0,1", probeWithoutLayer, [{ name: "Twin" }]],
    ["1", probeWithoutLayer, []],
    ["", probeWithLayer, []],
    ["NoDevFiles", probeWithLayer, []],
    [undefined, probeWithLayer, []],
  ])("in a Slurm job with CUDA_VISIBLE_DEVICES=%s (case %#)", async (visible, probe, expected) => {
    stubNvidiaSmi(names);
    vi.stubEnv("SLURM_JOB_ID", "7");
    vi.stubEnv("CUDA_VISIBLE_DEVICES", visible);
    expect(await listPinnableGpus(names, probe)).toEqual(expected);
  });

  test("the tasks of a Slurm node take different GPUs", async () => {
    stubNvidiaSmi(names);
    vi.stubEnv("CUDA_VISIBLE_DEVICES", "0,2");
    for (const taskIndex of [0, 1]) {
      vi.stubEnv("SLURM_LOCALID", `${taskIndex}`);
      expect((await planSlurmTask("tensorflow")).gpu).toBe(taskIndex);
    }
    vi.stubEnv("SLURM_GPUS_PER_TASK", "1");
    expect(await planSlurmTask("tensorflow")).toEqual({ engine: "tensorflow" });
  });
});

test("a system that cannot load Dawn is told the library's requirements", async () => {
  const preload = join(createTemporaryDirectory(), "fail-dlopen.cjs");
  const error = `Object.assign(new Error("version GLIBC_2.34 not found"), { code: "ERR_DLOPEN_FAILED" })`;
  writeFileSync(preload, `process.dlopen = () => { throw ${error}; };`);
  await expect(probeAdapters({ NODE_OPTIONS: `--require "${preload}"` })).rejects.toThrow(
    /GLIBC_2.34 not found\): its library needs glibc 2.34 and GLIBCXX 3.4.30 .* macOS 15/,
  );
});

test.each([
  [{ vendor: "google", architecture: "swiftshader" }, true],
  [{ vendor: "mesa", description: "llvmpipe (LLVM 15.0.6, 256 bits)" }, true],
  [{ vendor: "microsoft", architecture: "warp" }, true],
  [{ description: "Microsoft Basic Render Driver" }, true],
  [{ isFallbackAdapter: true }, true],
  [{ vendor: "nvidia", architecture: "ampere", isFallbackAdapter: false }, false],
  [{}, false],
])("the adapter %j is software: %s", (info, software) => {
  expect(describeAdapter(info).software).toBe(software);
});

test("the webgpu engine is under 200 KB compressed", async () => {
  expect(
    gzipSync(await bundleEntry("../../../kernels/webgpu/webgpu-engine.ts")).length,
  ).toBeLessThan(200_000);
});

describe("tensorflow", () => {
  test.skipIf(tensorflow && !process.env.NODE_PATH)("says how to install it", async () => {
    const { error } = await select("tensorflow", { NODE_PATH: "" });
    expect(error).toMatch(/not installed: run `npm install @tensorflow\/tfjs-node-gpu`/);
  });

  test.skipIf(!tensorflow)("loads quietly, and lets its process exit", async () => {
    const { name, exit } = await select("tensorflow", tensorflow);
    expect([name, exit.code, exit.stdout]).toEqual(["tensorflow", 0, ""]);
  });

  test.skipIf(process.platform === "win32")("lists only the GPUs that it may see", async () => {
    stubNvidiaSmi(["Card A", "Card B", "Card C"]);
    for (const [visible, names] of [
      [undefined, ["Card A", "Card B", "Card C"]],
      ["2, GPU-00", ["Card C", "Card A"]],
      ["", []],
      ["-1", []],
    ]) {
      vi.stubEnv("CUDA_VISIBLE_DEVICES", visible);
      expect(await listGpus("tensorflow")).toEqual(names);
    }
    await expect(selectEngine("tensorflow", { gpu: 0 })).rejects.toThrow(/no GPU number 0/);
  });
});
