import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { waitUntil } from "../helpers/cli.js";
import { chromiumPath } from "../kernels/gpu-environment.js";
import {
  startBrowserTestCoordinator,
  openFreezableTab,
  openTab,
  startNodeWorker,
  addEngineToLink,
} from "../helpers/browser.js";

const LOSS_TOLERANCE = 1e-3;
/** No dropout: masks depend on the beam row, and engines drop finished rows at different steps. */
const SHORT = { epochs: 5, frequency: 2, rate: 0.02, emaDecay: 0, dropout: 0 };
/** Enough steps that faults fire mid-run, even on a loaded machine. */
const LONG = { epochs: 120, frequency: 4, hidden: 64, embedding: 32 };
const SHARED = { split: "always", reproducible: true };
/** Time for the messages that a tab sent before it froze to arrive. */
const LAST_MESSAGES_MS = 500;

const isTab = ({ name }) => name.includes(" tab on ");

let referenceResult;
/** Returns the cached result of the LONG run on one Node worker. */
async function getReferenceResult() {
  if (referenceResult) return referenceResult;
  const cluster = await startBrowserTestCoordinator();
  startNodeWorker(cluster.joinLink);
  await cluster.begin(LONG, { reproducible: true });
  return (referenceResult = await cluster.result());
}

describe.skipIf(!chromiumPath)("a tab on WebGPU", () => {
  async function trainAlone(engine) {
    const cluster = await startBrowserTestCoordinator();
    const tab = await openTab(addEngineToLink(cluster.joinLink, engine));
    const runs = [];
    for (const split of ["never", "always"]) {
      await cluster.begin(SHORT, { split, name: split });
      const result = await cluster.result(split);
      const file = join(cluster.directory, "sweeps", split, result.losses);
      runs.push({ ...result, epochs: JSON.parse(readFileSync(file, "utf8")).epochs });
    }
    return { tab, runs };
  }

  test("trains alone through all three task kinds, with the CPU engine's losses", async () => {
    const gpu = await trainAlone("webgpu");
    const cpu = await trainAlone("wasm");
    const kinds = (await gpu.tab.reports("task-started")).map(({ kind }) => kind);
    expect(new Set(kinds)).toEqual(new Set(["train", "gradient", "decode"]));
    expect(await gpu.tab.text("engine-reason")).toMatch(/link asks.*software adapter/);
    gpu.runs.forEach(({ epochs, numericClasses, shardedLabels }, run) => {
      const optimizer = run === 1 ? ["the coordinator's optimizer"] : [];
      expect(numericClasses).toEqual([...optimizer, expect.stringContaining("webgpu")]);
      expect(shardedLabels).toBeGreaterThan(0);
      expect(new Set(epochs.map(({ objective }) => objective)).size).toBe(3);
      expect(epochs).toHaveLength(cpu.runs[run].epochs.length);
      cpu.runs[run].epochs.forEach(({ loss }, epoch) => {
        expect(Math.abs(epochs[epoch].loss - loss)).toBeLessThanOrEqual(LOSS_TOLERANCE * loss);
      });
    });
  });

  test("makes a new engine when its device is lost mid-task, and the run finishes", async () => {
    const cluster = await startBrowserTestCoordinator();
    const tab = await openTab(addEngineToLink(cluster.joinLink, "webgpu"));
    await tab.shows("headline", "Waiting for work");
    await tab.inWorker(() => {
      const { createCommandEncoder } = GPUDevice.prototype;
      globalThis.destroyed = 0;
      GPUDevice.prototype.createCommandEncoder = function (...args) {
        GPUDevice.prototype.createCommandEncoder = createCommandEncoder;
        globalThis.destroyed++;
        this.destroy();
        return this.createCommandEncoder(...args);
      };
    });
    await cluster.begin({ epochs: 1 }, { method: "supervised" });
    const { retriedTasks, numericClasses } = await cluster.result();
    expect(await tab.inWorker(() => globalThis.destroyed)).toBe(1);
    expect(retriedTasks).toBeGreaterThan(0);
    expect(numericClasses).toEqual([expect.stringContaining("webgpu")]);
    expect(await tab.reports("engine")).toHaveLength(2);
    expect(await tab.text("engine-reason")).toContain("device was lost");
  });

  test("is refused, with the reason, if it fails the self-test", async () => {
    const cluster = await startBrowserTestCoordinator();
    const tab = await openTab(cluster.joinLink);
    await tab.shows("engine-reason", /WebGPU is not used: .* is a software adapter/);
    expect(await tab.text("engine")).toBe("wasm");
    // Simulates a driver that reports a hardware GPU but computes nothing.
    await tab.inWorker(() => {
      Object.defineProperty(GPUAdapter.prototype, "info", { value: { vendor: "broken" } });
      GPUComputePassEncoder.prototype.dispatchWorkgroups = () => {};
    });
    await tab.press("Stop");
    await tab.press("Start");
    await tab.shows("engine-reason", /WebGPU is not used: .*self-test/);
    await waitUntil(() => cluster.workers()[0]?.engine === "wasm");
  });
});

describe.skipIf(!chromiumPath)("a reproducible run has the weights of one Node worker", () => {
  test("in a tab without WebGPU, alone, over a reload and a coordinator restart", async () => {
    let cluster = await startBrowserTestCoordinator();
    const tab = await openTab(cluster.joinLink);
    await tab.shows("headline", "Waiting for work");
    await tab.inWorker(() => delete WorkerNavigator.prototype.gpu);
    await tab.press("Stop");
    await tab.press("Start");
    await tab.shows("engine-reason", "this browser does not have it");
    await tab.page.getByLabel("Effort").fill("10");
    await cluster.begin(LONG, { reproducible: true });
    await tab.shows("tasks", /[1-9]/);

    const [before] = cluster.workers();
    await tab.page.reload();
    expect(Number(await tab.text("tasks"))).toBeGreaterThan(0);
    expect(await tab.text("effort-value")).toBe("10%");
    await waitUntil(() =>
      cluster.workers().some(({ id, tasksDone }) => id !== before.id && tasksDone),
    );

    expect(cluster.run().state).toBe("running");
    await cluster.close();
    await tab.shows("state", "Offline");
    await tab.page.getByLabel("Effort").fill("100");
    cluster = await startBrowserTestCoordinator(cluster.directory);
    expect((await cluster.result()).weightsSha256).toBe((await getReferenceResult()).weightsSha256);
  });

  test("in a tab and a Node worker together, the tab frozen and then closed mid-task", async () => {
    const cluster = await startBrowserTestCoordinator();
    const tab = await openFreezableTab(cluster.joinLink);
    // Chromium may close an unfrozen tab's socket. The tab then joins as a new worker.
    const getTabStatus = () => cluster.workers().find(isTab);
    await waitUntil(getTabStatus);
    await tab.evaluate(`freezes = 0; document.addEventListener("freeze", () => freezes++)`);
    // A low duty cycle keeps the run from finishing before the faults fire.
    await tab.evaluate(`effort.value = 10; effort.dispatchEvent(new Event("input"))`);

    async function waitForSteps() {
      const { step } = cluster.run();
      await waitUntil(() => cluster.run().step > step + 2);
    }

    /** Requires that no other worker is available: otherwise a slow tab may get no task. */
    async function freezeMidTask() {
      await waitForSteps();
      await tab.become("frozen");
      await sleep(LAST_MESSAGES_MS);
      if (getTabStatus()?.task) return;
      // It froze between two tasks, or without its socket.
      await tab.become("active");
      await freezeMidTask();
    }

    await cluster.begin(LONG, SHARED);
    await freezeMidTask();
    const { child } = startNodeWorker(cluster.joinLink);
    await waitUntil(() => cluster.run().retriedTasks > 0);
    await waitForSteps();
    child.kill("SIGSTOP");

    await tab.become("active");
    await freezeMidTask();
    expect(await tab.evaluate("document.hidden")).toBe(true);
    expect(await tab.evaluate("freezes")).toBeGreaterThan(1);
    await tab.close();
    await waitUntil(() => !getTabStatus());
    expect(cluster.run().state).toBe("running");
    child.kill("SIGCONT");

    const result = await cluster.result();
    expect(result.aggregatedSteps).toBe(result.steps);
    expect(result.weightsSha256).toBe((await getReferenceResult()).weightsSha256);
  });
});
