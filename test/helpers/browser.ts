/** Chromium tabs, and an in-process coordinator with a dataset small enough for SwiftShader. */
import { chromium as playwright } from "playwright-core";
import { afterAll, expect, onTestFinished } from "vitest";
import { startCoordinator } from "../../coordinator/coordinator.js";
import { loadSweepFromSource } from "../../experiments/sweep-file/load-sweep.js";
import { createDemoDataset } from "../../datasets/benchmarks/demo/dataset.js";
import { readBuildHash } from "../../worker-node/build-hash.js";
import { spawnSetnet, waitUntil } from "./cli.js";
import { createTemporaryDirectory } from "./temporary-files.js";
import { chromiumPath } from "../kernels/gpu-environment.js";

const SWIFTSHADER = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"];
const TINY = { hidden: 12, embedding: 6, batch: 8, unlabeledBatch: 8, shardSize: 4, beam: 1 };

const demo = createDemoDataset();
const dataset = {
  ...demo,
  train: demo.train.slice(0, 24),
  test: demo.test.slice(0, 4),
  dev: undefined,
};

export const launchBrowser = (executablePath = chromiumPath) =>
  playwright.launch({ executablePath, args: [...SWIFTSHADER, "--disable-quic"] });

let shared;
afterAll(async () => (await shared)?.close());

export async function createTab(options = {}, browser = (shared ??= launchBrowser())) {
  const context = await (await browser).newContext(options);
  onTestFinished(() => context.close());
  const page = await context.newPage();
  page.setDefaultTimeout(100_000);
  // Records every message that the Web Worker posts to the page.
  await page.addInitScript(() => {
    globalThis.reports = [];
    globalThis.Worker = class extends Worker {
      constructor(...args) {
        super(...args);
        this.addEventListener("message", ({ data }) => globalThis.reports.push(data));
      }
    };
  });
  const reports = (type) =>
    page.evaluate((type) => globalThis.reports.filter((r) => r.type === type), type);
  return {
    page,
    reports,
    text: (id) => page.locator(`#${id}`).textContent(),
    shows: (id, text) => page.locator(`#${id}`, { hasText: text }).waitFor(),
    press: (name) => page.getByRole("button", { name }).click(),
    /** Runs `action` inside the Web Worker. */
    inWorker: async (action) => (await waitUntil(() => page.workers()[0])).evaluate(action),
  };
}

export async function openTab(link, options = {}) {
  const tab = await createTab(options);
  await tab.page.goto(link);
  return tab;
}

/**
 * Opens a tab through CDP: Chromium freezes only hidden pages, and Playwright keeps its own visible.
 */
export async function openFreezableTab(url) {
  const devtools = await (await (shared ??= launchBrowser())).newBrowserCDPSession();
  const { targetId } = await devtools.send("Target.createTarget", { url });
  const { sessionId } = await devtools.send("Target.attachToTarget", { targetId });
  async function call(method, params) {
    const reply = new Promise((resolve) =>
      devtools.once("Target.receivedMessageFromTarget", resolve),
    );
    const message = JSON.stringify({ id: 1, method, params });
    await devtools.send("Target.sendMessageToTarget", { sessionId, message });
    return JSON.parse((await reply).message).result;
  }
  return {
    evaluate: async (expression) => (await call("Runtime.evaluate", { expression })).result.value,
    become: (state) => call("Page.setWebLifecycleState", { state }),
    close: () => devtools.send("Target.closeTarget", { targetId }),
  };
}

export const addEngineToLink = (link, engine) => link.replace("#", `?engine=${engine}#`);

export async function startBrowserTestCoordinator(
  directory = createTemporaryDirectory(),
  options = {},
) {
  const coordinator = await startCoordinator({
    directory,
    buildHash: readBuildHash(),
    loadDataset: async () => dataset,
    ...options,
  });
  onTestFinished(() => coordinator.close());
  return Object.assign(coordinator, {
    directory,
    async begin(set, flags = {}) {
      const pairs = Object.entries({ ...TINY, ...set }).map((pair) => pair.join("="));
      const sweep = await loadSweepFromSource(undefined, {
        dataset: "demo",
        labeled: "16",
        set: pairs,
        ...flags,
      });
      await coordinator.submitSweep(sweep);
    },
    async result(name = "demo") {
      expect((await coordinator.waitForSweep(name)).state).toBe("done");
      return coordinator.getResults(name).runs[0];
    },
    workers: () => coordinator.getStatus().workers,
    run: () => coordinator.getStatus().runs[0],
  });
}

export function startNodeWorker(link) {
  const worker = spawnSetnet(["worker", link]);
  onTestFinished(() => void worker.child.kill("SIGKILL"));
  return worker;
}
