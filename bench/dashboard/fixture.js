/** A coordinator with a sweep of 300 runs, and a browser for its dashboard. */
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromium as playwright } from "playwright-core";
import { loadSweepFromSource } from "#dist/experiments/sweep-file/load-sweep.js";
import { bootstrapCoordinator } from "#dist/coordinator/bootstrap.js";
import { chromiumPath } from "../chromium.js";

export const VIEWPORT = { width: 1440, height: 900 };

/** `flags` must describe 30 runs. Each is repeated with ten seeds. */
export async function startDashboardFixture(flags) {
  const out = mkdtempSync(join(tmpdir(), "setnet-bench-"));
  const coordinator = await bootstrapCoordinator({ out }, { resumeSubmitted: false });
  const seed = "1,2,3,4,5,6,7,8,9,10";
  await coordinator.submitSweep(
    await loadSweepFromSource(undefined, { dataset: "demo", seed, ...flags }),
  );
  const browser = await playwright.launch({ executablePath: chromiumPath });
  const children = [];
  return {
    coordinator,
    browser,
    startWorkers(options) {
      const BENCH_WORKERS = JSON.stringify({ link: coordinator.localJoinLink, ...options });
      const env = { ...process.env, BENCH_WORKERS };
      children.push(fork(new URL("worker-process.js", import.meta.url), { env }));
    },
    async countSteps() {
      const counts = children.map((child) => (child.send("count"), once(child, "message")));
      return (await Promise.all(counts)).reduce((sum, [count]) => sum + count, 0);
    },
    async close() {
      for (const child of children) child.kill();
      await browser.close();
      await coordinator.close();
      rmSync(out, { recursive: true });
    },
  };
}

export const createSizeList = (count, first, stride) =>
  Array.from({ length: count }, (_, index) => first + index * stride).join();
