/** Bundles the join page and the dashboard, with all that they load. */
import { readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { gzipSync } from "node:zlib";
import { build, transform } from "esbuild";
import { readLicenses } from "./build-bundles.js";
import { ROOT } from "./root.js";

const ICON = "worker-browser/page/icon.svg";
const PALETTE = "report/styles/palette.css";
const DASHBOARD_LICENSES = ["preact", "d3-array", "diff", "fflate", "uqr"].map(
  (name) => `${name}/LICENSE`,
);

/** Returns a map from file name to gzipped contents in base64. `extraFiles` holds [name, contents]. */
async function bundlePage(directory, options, extraFiles = []) {
  const { outputFiles } = await build({
    absWorkingDir: join(ROOT, directory),
    outdir: "packed",
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2025",
    write: false,
    ...options,
  });
  const files = outputFiles.map(({ path, contents }) => [basename(path), contents]);
  files.push(...extraFiles);
  for (const path of [`${directory}/page/index.html`, ICON]) {
    files.push([basename(path), await readFile(join(ROOT, path))]);
  }
  return Object.fromEntries(
    files.map(([name, contents]) => [name, gzipSync(contents).toString("base64")]),
  );
}

/**
 * Returns the contents of dist/pages.json. A single file is replaced atomically, so a coordinator
 * never serves a mix of two builds.
 */
export async function buildPages(buildHash) {
  const palette = await readFile(join(ROOT, PALETTE), "utf8");
  const joinPage = await bundlePage(
    "worker-browser",
    {
      entryPoints: { page: "page/main.ts", thread: "thread/main.ts", style: "page/style.css" },
      banner: { css: (await transform(palette, { loader: "css", minify: true })).code },
      // The WebGPU engine is most of the code, and only a tab with a GPU loads it.
      splitting: true,
      loader: { ".wasm": "binary" },
      define: { BUILD_HASH: JSON.stringify(buildHash) },
    },
    [["build.txt", buildHash]],
  );
  const dashboard = await bundlePage("dashboard", {
    entryPoints: { page: "page/main.tsx", style: "page/style.css" },
    footer: { js: await readLicenses(DASHBOARD_LICENSES) },
  });
  return JSON.stringify({ version: 1, join: joinPage, dashboard });
}
