/** `npm run bench:tab`: times one run in a Chromium tab and in a Node worker, both on `wasm`. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { chromium as playwright } from "playwright-core";
import { loadSweepFromSource } from "#dist/experiments/sweep-file/load-sweep.js";
import { bootstrapCoordinator } from "#dist/coordinator/bootstrap.js";
import { chromiumPath } from "./chromium.js";
import { median } from "d3-array";

const ROUNDS = 3;
/** The model size used in the paper. */
const SETTINGS = ["hidden=200", "embedding=100", "maxSteps=400"];

if (!chromiumPath) {
  console.error("error: this needs Chromium, on PATH or named in SETNET_CHROMIUM.");
  process.exit(2);
}

/** Each function starts a worker on a join link and returns a function that stops it. */
const WORKER_STARTERS = {
  async Node(link) {
    const args = [fileURLToPath(import.meta.resolve("#dist/cli/main.js")), "worker"];
    const env = { ...process.env, SETNET_JOIN: link };
    const child = spawn(process.execPath, [...args, "--engine", "wasm"], { env, stdio: "ignore" });
    return () => child.kill() && once(child, "exit");
  },
  async tab(link) {
    const args = ["--disable-quic"];
    const browser = await playwright.launch({ executablePath: chromiumPath, args });
    await (await browser.newPage()).goto(link.replace("#", "?engine=wasm#"));
    return () => browser.close();
  },
};

/** Returns the seconds from the run's first task to its last, including transfers. */
async function measureRun(startWorker) {
  const out = await mkdtemp(join(tmpdir(), "setnet-bench-"));
  const coordinator = await bootstrapCoordinator({ out }, { resumeSubmitted: false });
  const stop = await startWorker(coordinator.joinLink);
  while (coordinator.getStatus().workers.length === 0) {
    await new Promise((resolve) => coordinator.onChange(resolve));
  }
  const flags = { dataset: "demo", labeled: "200", set: SETTINGS };
  const sweep = await loadSweepFromSource(undefined, flags);
  await coordinator.submitSweep(sweep);
  await coordinator.waitForSweep(sweep.name);
  const [{ seconds }] = coordinator.getResults(sweep.name).runs;
  await stop();
  await coordinator.close();
  await rm(out, { recursive: true });
  return seconds;
}

const times = { Node: [], tab: [] };
for (let round = 0; round < ROUNDS; round++) {
  for (const [name, start] of Object.entries(WORKER_STARTERS))
    times[name].push(await measureRun(start));
}
console.log(`${cpus()[0].model}, Node ${process.version}`);
for (const [name, seconds] of Object.entries(times)) {
  const rounds = seconds.map((time) => time.toFixed(2)).join(", ");
  console.log(`${name}: ${median(seconds).toFixed(2)} s (the median of ${rounds})`);
}
console.log(`A tab takes ${(median(times.tab) / median(times.Node)).toFixed(2)} times as long.`);
