/** Builds the two entry points that are bundled with their imports. */
import { readFile } from "node:fs/promises";
import { join, posix, relative, sep } from "node:path";
import { build } from "esbuild";
import { ROOT } from "./root.js";

const PARSE_COMMAND = "cli/commands/parse.ts";
const BROWSER_LIBRARY = "library/browser.ts";
/** External to the parse bundle: main.ts needs the same error classes, and has loaded select-engine. */
const SHARED = /\/(errors|select-engine)\.js$/;

/** Rewrites an import of a SHARED module to its separately compiled file. */
const shareModules = {
  name: "share-modules",
  setup(bundle) {
    bundle.onResolve({ filter: SHARED }, ({ path, resolveDir }) => {
      if (relative(ROOT, resolveDir).includes("node_modules")) return undefined;
      const target = relative(ROOT, join(resolveDir, path)).replaceAll(sep, "/");
      return { path: posix.relative(posix.dirname(PARSE_COMMAND), target), external: true };
    });
  },
};

/** esbuild keeps all of a namespace that is imported by name: for zod's `z`, 400 KB of translations. */
const trimZod = {
  name: "trim-zod",
  setup(bundle) {
    bundle.onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
      contents: (await readFile(path, "utf8")).replace("import { z } from", "import * as z from"),
      loader: "ts",
    }));
  },
};

/** Returns the text of `files` (relative to node_modules/) as legal comments. */
export async function readLicenses(files) {
  const licenses = files.map(async (name) => {
    const text = await readFile(join(ROOT, "node_modules", name), "utf8");
    return `/*! ${posix.dirname(name)}\n${text}*/`;
  });
  return (await Promise.all(licenses)).join("\n");
}

async function bundleEntry(entry, licenses, options) {
  const { outputFiles } = await build({
    absWorkingDir: ROOT,
    entryPoints: [entry],
    outbase: ".",
    outdir: "dist",
    bundle: true,
    format: "esm",
    target: "es2025",
    footer: { js: await readLicenses(licenses) },
    write: false,
    ...options,
  });
  return outputFiles[0];
}

/** Sources that are not compiled separately, because only a bundle uses them. */
export const BUNDLED = [PARSE_COMMAND, BROWSER_LIBRARY, "cli/hints/utterance-hints.ts"];

/** Resolves to each bundle's `{ path, text }`. */
export function buildBundles() {
  const licenses = ["zod/LICENSE", "porter2/LICENSE", "p-limit/license", "yocto-queue/license"];
  return Promise.all([
    // Resolving and linking its modules separately would take a third of the command's startup time.
    bundleEntry(PARSE_COMMAND, licenses, { platform: "node", plugins: [shareModules, trimZod] }),
    // One file with the kernels inside, so that a bundler needs no rule for WebAssembly.
    bundleEntry(BROWSER_LIBRARY, [...licenses, "@noble/hashes/LICENSE"], {
      minify: true,
      plugins: [trimZod],
      loader: { ".wasm": "binary" },
    }),
  ]);
}
