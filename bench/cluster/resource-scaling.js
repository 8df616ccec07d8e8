/**
 * Measures how the CPU time and peak memory of `setnet train` scale with the number of runs and
 * with the size of the unlabeled corpus.
 *
 * Usage: npm run bench:growth -- [--runs 100,1000] [--utterances 100000,1000000]
 */
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { ROOT } from "../../scripts/root.js";
import { ProcessCluster } from "../faults/process-cluster.js";
import { listChildPids, readPeakMegabytes, readCpuSeconds } from "./process-stats.js";

const ORDERS = join(ROOT, "examples/orders");
const SETTINGS = ["hidden=16", "embedding=8", "maxSteps=10"].flatMap((pair) => ["--set", pair]);
const TRAIN = ["train", "--workers", "1", "--engine", "wasm", ...SETTINGS];

const { values: flags } = parseArgs({
  options: {
    runs: { type: "string", default: "100,1000" },
    utterances: { type: "string", default: "100000,1000000" },
  },
});
const parseSizes = (flag) => flag.split(",").filter(Boolean).map(Number);

async function measureResourceUsage(cluster, args) {
  const training = cluster.spawnSetnet(...TRAIN, ...args);
  const usageByProcess = {};
  const samplingTimer = setInterval(() => {
    const pids = { coordinator: training.pid, worker: listChildPids(training.pid)[0] };
    for (const [name, pid] of Object.entries(pids)) {
      const megabytes = readPeakMegabytes(pid);
      if (megabytes) usageByProcess[name] = `${name} ${readCpuSeconds(pid)} s and ${megabytes} MB`;
    }
  }, 100);
  if ((await training.exitStatus) !== 0) throw new Error(training.stderr);
  clearInterval(samplingTimer);
  return Object.values(usageByProcess).join(", ");
}

for (const runs of parseSizes(flags.runs)) {
  const seeds = Array.from({ length: runs }, (_, seed) => seed).join();
  const sweep = ["--dataset", "demo", "--labeled", "20", "--method", "supervised", "--seed", seeds];
  const cluster = new ProcessCluster(`runs-${runs}`);
  const usage = await measureResourceUsage(cluster, [...sweep, "--set", "beam=1"]);
  console.log(`${runs} runs: ${usage}`);
}

const questions = readFileSync(join(ORDERS, "questions.txt"), "utf8").trim().split("\n");
for (const lines of parseSizes(flags.utterances)) {
  const cluster = new ProcessCluster(`log-${lines}`);
  const corpusPath = join(cluster.directory, "log.txt");
  const createLine = (_, index) => `${questions[index % questions.length]} ${index}\n`;
  mkdirSync(cluster.directory);
  writeFileSync(corpusPath, Array.from({ length: lines }, createLine).join(""));
  const files = ["--train", join(ORDERS, "pairs.csv"), "--unlabeled", corpusPath];
  console.log(`${lines} utterances: ${await measureResourceUsage(cluster, files)}`);
}
