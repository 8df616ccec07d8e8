/** Starts an engine in a child process or in Chromium, with one remote call at a time. */
import { build } from "esbuild";
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { chromium as playwright } from "playwright-core";
import type { EngineApi } from "./engine-api.js";
import { chromiumPath } from "../gpu-environment.js";

const SELECT_ENGINE = new URL("../../../dist/kernels/node/select-engine.js", import.meta.url).href;

export async function bundleEntry(file: string) {
  const entryPoints = [fileURLToPath(new URL(file, import.meta.url))];
  const options = { bundle: true, minify: true, write: false, format: "esm" } as const;
  return (await build({ entryPoints, ...options })).outputFiles[0].text;
}

function createRpcProxy(call: (name: string, args: unknown[]) => Promise<unknown>) {
  const get = (_, name) => (name === "then" ? undefined : (...args) => call(name, args));
  return new Proxy({}, { get }) as EngineApi;
}

export async function startEngineProcess(choice: string, env: NodeJS.ProcessEnv = {}) {
  const directory = mkdtempSync(join(tmpdir(), "setnet-"));
  writeFileSync(join(directory, "host.mjs"), await bundleEntry("process-entry.ts"));
  const child = fork(join(directory, "host.mjs"), [SELECT_ENGINE, choice], {
    env: { ...process.env, ...env },
    execArgv: [],
    serialization: "advanced",
    silent: true,
  });
  const exited = Promise.all([once(child, "exit"), text(child.stdout), text(child.stderr)]).then(
    ([[code], stdout, stderr]) => ({ code, stdout, stderr }),
  );
  const crashed = exited.then(({ stderr }) => [{ error: `the process exited: ${stderr}` }]);
  return {
    calls: createRpcProxy(async (name, args) => {
      child.send([name, args]);
      const [response] = await Promise.race([once(child, "message"), crashed]);
      if ("error" in response) throw new Error(response.error);
      return response.result;
    }),
    /** Waits for the process to exit by itself, without disposing its engine. */
    async stop() {
      if (child.connected) child.disconnect();
      const exit = await exited;
      rmSync(directory, { recursive: true });
      return exit;
    },
  };
}

export async function startEngineTab() {
  const browser = await playwright.launch({
    executablePath: chromiumPath,
    args: ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader", "--disable-quic"],
  });
  const page = await browser.newPage();
  // WebGPU needs a secure context, which localhost is. No request leaves the browser.
  await page.route("**/*", (route) => route.fulfill({ contentType: "text/html", body: "" }));
  await page.goto("http://localhost/");
  const started = page.evaluate(
    (code) => {
      const url = URL.createObjectURL(new Blob([code], { type: "text/javascript" }));
      globalThis.worker = new Worker(url, { type: "module" });
      return new Promise((resolve) => (globalThis.worker.onmessage = () => resolve(true)));
    },
    await bundleEntry("tab-entry.ts"),
  );
  const [worker] = await Promise.all([page.waitForEvent("worker"), started]);
  return {
    calls: createRpcProxy((name, args) =>
      worker.evaluate(
        async ([name, args]) => (await globalThis.loading)[name](...args),
        [name, args],
      ),
    ),
    stop: () => browser.close(),
  };
}
