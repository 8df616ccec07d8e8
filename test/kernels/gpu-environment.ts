/** Detects the GPU test dependencies. `. .ci/gpu-setup` installs all but a hardware GPU. */
import { existsSync, realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { chromiumPath } from "../../bench/chromium.js";
import { probeAdapters } from "../../kernels/node/dawn-adapters.js";

export { chromiumPath };

/** The environment in which Dawn sees Chromium's SwiftShader and nothing else. */
export async function getSwiftShaderEnv() {
  const directories = ["/usr/lib/chromium"];
  if (chromiumPath) directories.unshift(dirname(realpathSync(chromiumPath)));
  const driver = directories
    .map((directory) => join(directory, "vk_swiftshader_icd.json"))
    .find(existsSync);
  if (!driver) return undefined;
  const env = { VK_ICD_FILENAMES: driver, NODEVICE_SELECT: "1" };
  return (await probeAdapters(env).catch(() => [])).length > 0 ? env : undefined;
}

/** The environment in which tfjs-node-gpu loads. */
export function getTensorflowEnv() {
  try {
    createRequire(import.meta.url).resolve("@tensorflow/tfjs-node-gpu");
  } catch {
    return undefined;
  }
  const libraries = process.env.SETNET_TENSORFLOW_LIBRARIES;
  return libraries ? { LD_LIBRARY_PATH: libraries } : {};
}
