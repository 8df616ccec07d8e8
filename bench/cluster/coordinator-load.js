/**
 * Measures one coordinator under many mock workers, each of which holds a task for --task-ms.
 *
 * Usage: npm run bench:workers -- [--workers 1000] [--task-ms 450] [--seconds 15]
 */
import { parseArgs } from "node:util";
import { quantile } from "d3-array";
import { measureCoordinatorLoad } from "./mock-workers.js";

const { values: flags } = parseArgs({
  options: {
    workers: { type: "string", default: "1000" },
    "task-ms": { type: "string", default: "450" },
    seconds: { type: "string", default: "15" },
  },
});
const seconds = Number(flags.seconds);
const load = await measureCoordinatorLoad({
  workers: Number(flags.workers),
  taskMs: Number(flags["task-ms"]),
  seconds,
  set: { hidden: 2, embedding: 2, unlabeled: 0, schema: false, epochs: 30 },
});
const formatQuantile = (probability) => quantile(load.dispatchLatenciesMs, probability).toFixed(1);
console.log(`${load.connectedCount} workers connected, ${Math.round(load.taskCount / seconds)} tasks a second.
Dispatch: median ${formatQuantile(0.5)} ms, 99th percentile ${formatQuantile(0.99)} ms, maximum ${formatQuantile(1)} ms.
Coordinator: ${load.peakMegabytes} MB at its peak, ${(load.cpuSeconds / seconds).toFixed(2)} cores.`);
process.exit();
