/** Compiles kernels/assembly/ twice: for plain SIMD, and for relaxed SIMD with its fused multiply-add. */
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { ROOT } from "./root.js";

const SOURCE_DIRECTORY = join(ROOT, "kernels/assembly");
const OUTPUT_DIRECTORY = join(ROOT, "dist/kernels");
const STAMP = join(OUTPUT_DIRECTORY, "assembly.sha256");
const FEATURES_BY_OUTPUT = { "plain.wasm": "simd", "relaxed.wasm": "simd,relaxed-simd" };

export async function buildKernels() {
  const hash = createHash("sha256").update(readFileSync(import.meta.filename));
  for (const file of readdirSync(SOURCE_DIRECTORY).sort())
    hash.update(readFileSync(join(SOURCE_DIRECTORY, file)));
  const stamp = hash.digest("hex");
  const outputs = [
    STAMP,
    ...Object.keys(FEATURES_BY_OUTPUT).map((name) => join(OUTPUT_DIRECTORY, name)),
  ];
  if (outputs.every(existsSync) && readFileSync(STAMP, "utf8") === stamp) return;
  await mkdir(OUTPUT_DIRECTORY, { recursive: true });
  for (const [name, features] of Object.entries(FEATURES_BY_OUTPUT)) {
    // Atomic, because a running cluster may load the file at any time.
    await writeFile(join(OUTPUT_DIRECTORY, `${name}.new`), await compileKernels(features));
    await rename(join(OUTPUT_DIRECTORY, `${name}.new`), join(OUTPUT_DIRECTORY, name));
  }
  await writeFile(STAMP, stamp);
}

async function compileKernels(features) {
  const asc = await import("assemblyscript/asc");
  const options = `-O3 --noAssert --runtime stub --importMemory --enable ${features}`.split(" ");
  let binary;
  const { error, stderr } = await asc.main(["index.ts", "-o", "out.wasm", ...options], {
    // Prettier and ESLint cannot parse a decorator on a function, so the sources comment it out.
    readFile(name) {
      const path = resolve(SOURCE_DIRECTORY, name);
      return existsSync(path)
        ? readFileSync(path, "utf8").replaceAll("// @inline", "@inline")
        : null;
    },
    writeFile: (_name, contents) => void (binary = contents),
  });
  if (error) throw new Error(`the kernels did not compileKernels:\n${stderr}`, { cause: error });
  return binary;
}
