/** Compiles each source file to the same path under dist/. Does nothing when dist/ is fresh. */
import "./require-node.js";
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { chmod, mkdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join, sep } from "node:path";
import { withLock } from "./lock.js";
import { ROOT } from "./root.js";

const SOURCE_DIRECTORIES = [
  ...["common", "kernels", "parser", "training", "datasets", "protocol", "storage", "experiments"],
  ...["http", "inference", "worker-core", "worker-node", "worker-browser", "coordinator"],
  ...["report", "dashboard", "library", "cli"],
];
const DIST = join(ROOT, "dist");
const PAGES = join(DIST, "pages.json");
const STAMP = join(DIST, "build.json");

export async function build() {
  const sources = listSources();
  const hash = hashSources(sources);
  const stamp = JSON.stringify({ version: 1, hash });
  const isFresh = () => existsSync(STAMP) && readFileSync(STAMP, "utf8") === stamp;
  if (isFresh()) return;
  await withLock("build", async () => {
    if (isFresh()) return;
    const { buildKernels } = await import("./build-kernels.js");
    await buildKernels();
    const { BUNDLED, buildBundles } = await import("./build-bundles.js");
    const modules = sources.filter((file) => isModule(file) && !BUNDLED.includes(file));
    const outputs = [...(await compileModules(modules)), ...(await buildBundles())];
    await Promise.all(outputs.map(({ path, text }) => replaceFile(path, text)));
    const { buildPages } = await import("./build-pages.js");
    await replaceFile(PAGES, await buildPages(hash));
    await removeStaleOutputs([...outputs.map(({ path }) => path), PAGES, STAMP]);
    await replaceFile(STAMP, stamp);
  });
}

/** Sorted, and with forward slashes, so that every system gets the same hash. */
function listSources() {
  return [...SOURCE_DIRECTORIES, "scripts"]
    .flatMap((directory) =>
      readdirSync(join(ROOT, directory), { recursive: true }).map(
        (file) => `${directory}/${file.replaceAll(sep, "/")}`,
      ),
    )
    .filter((file) => /\/[^./][^/]*\.(tsx?|js|wgsl|html|css|svg)$/.test(file))
    .sort();
}

function hashSources(sources) {
  const hash = createHash("sha256");
  for (const file of sources) {
    hash.update(`${file}\0${readFileSync(join(ROOT, file), "utf8").replaceAll("\r\n", "\n")}\0`);
  }
  return hash.digest("hex");
}

/** Whether `file` is compiled separately. The pages are bundled, and the kernels are AssemblyScript. */
function isModule(file) {
  if (/^(kernels\/assembly|worker-browser|dashboard)\//.test(file)) return false;
  return /(?<!\.d)\.(tsx?|css)$/.test(file);
}

async function compileModules(modules) {
  const esbuild = await import("esbuild");
  const { outputFiles } = await esbuild.build({
    absWorkingDir: ROOT,
    entryPoints: modules,
    outbase: ".",
    outdir: "dist",
    format: "esm",
    target: "node26",
    write: false,
  });
  // A source that holds only types compiles to nothing.
  return outputFiles.filter(({ text }) => text !== "");
}

/** Deletes the outputs of removed sources, which would otherwise be packaged. */
async function removeStaleOutputs(outputPaths) {
  const current = new Set(outputPaths);
  for (const file of readdirSync(DIST, { recursive: true })) {
    const isStale = file.endsWith(".d.ts")
      ? !existsSync(join(ROOT, file.replace(/\.d\.ts$/, ".ts")))
      : /\.(js|css|json)$/.test(file) && !current.has(join(DIST, file));
    if (isStale) await rm(join(DIST, file));
  }
}

/** Atomic, because a running cluster may import a file at any time. */
async function replaceFile(path, text) {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(`${path}.new`, text);
  if (text.startsWith("#!")) await chmod(`${path}.new`, 0o755);
  await rename(`${path}.new`, path);
}

if (import.meta.main) await build();
