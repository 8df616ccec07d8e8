import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { setFlagsFromString } from "node:v8";
import { supportsRelaxedSimd } from "../cpu/wasm-exports.js";

const REVECTORIZE_FLAG = "--experimental-wasm-revectorize";
/** The Node version in which the flag is known to exist and to give bit-identical results. */
const REVECTORIZE_NODE_VERSION = "26.";

let isRevectorizeEnabled = process.execArgv.includes(REVECTORIZE_FLAG);

/**
 * Lets V8 fuse pairs of 128-bit vectors into AVX2 instructions, which doubles matmul throughput.
 * The flag is process-wide, so only setnet's executables call this, never the library.
 */
export function enableWideVectors(): void {
  if (process.arch !== "x64" || !process.versions.node.startsWith(REVECTORIZE_NODE_VERSION)) return;
  setFlagsFromString(REVECTORIZE_FLAG);
  isRevectorizeEnabled = true;
}

export function hasWideVectors(): boolean {
  return isRevectorizeEnabled;
}

/** Compiles the fastest supported build, or if `reproducible` the machine-independent plain one. */
export async function compileKernels(reproducible: boolean): Promise<WebAssembly.Module> {
  const build = !reproducible && supportsRelaxedSimd() ? "relaxed" : "plain";
  const path = createRequire(import.meta.url).resolve(`#dist/kernels/${build}.wasm`);
  return new WebAssembly.Module(await readFile(path));
}
