/**
 * Measures parsing speed through the CLI, the library and HTTP.
 *
 * Usage: npm run bench:parse -- [--data-dir DIR] [--dataset geo-raw,snips] [--lines 10000]
 * For one core, run it under `taskset -c 0`. The HTTP client then shares that core.
 */
import { execFile } from "node:child_process";
import { once } from "node:events";
import { Agent, request } from "node:http";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { parseArgs, promisify } from "node:util";
import { loadParser, serve } from "#dist/library/index.js";
import { Random } from "#dist/common/random.js";
import { MODEL_OPTIONS, readRows, trainCustomModel } from "./train-custom-model.js";
import { median } from "d3-array";

const FILES = {
  "geo-raw": "geo-raw/prolog-train.tsv",
  "jobs-raw": "jobs-raw/train.tsv",
  scholar: "scholar/train.tsv",
  snips: "snips/train.tsv",
};
const LABELED = 200;
const START_COUNT = 5;
const CALL_COUNT = 300;
const CLIENT_COUNT = 32;
const MAIN = fileURLToPath(import.meta.resolve("#dist/cli/main.js"));
const REPORT_CPU = `data:text/javascript,process.on("exit",()=>console.error(JSON.stringify(process.cpuUsage())))`;

const { values: flags } = parseArgs({
  options: {
    ...MODEL_OPTIONS,
    dataset: { type: "string", default: "geo-raw,snips" },
    lines: { type: "string", default: "10000" },
  },
});

const toCpuSeconds = ({ user, system }) => (user + system) / 1e6;

/** Returns wall and CPU seconds. If `action` spawns a process, it returns that CPU usage. */
async function measureTime(action) {
  const [start, usage] = [performance.now(), process.cpuUsage()];
  const cpu = toCpuSeconds((await action()) ?? process.cpuUsage(usage));
  return { wall: (performance.now() - start) / 1e3, cpu };
}

async function runParseCommand(args, input = "") {
  const command = ["--import", REPORT_CPU, MAIN, "parse", ...args];
  const execution = promisify(execFile)(process.execPath, command, { maxBuffer: Infinity });
  execution.child.stdin.end(input);
  return JSON.parse((await execution).stderr.trim().split("\n").at(-1));
}

/** The parser deduplicates lines, so each repeat of a sentence is capitalized differently. */
function createDistinctLines(sentences, count) {
  return Array.from({ length: count }, (_, line) => {
    const repeat = Math.floor(line / sentences.length);
    const capitalize = (letter, index) =>
      index < 30 && (repeat >> index) & 1 ? letter.toUpperCase() : letter;
    return [...sentences[line % sentences.length]].map(capitalize).join("");
  });
}

/** Times CALL_COUNT calls from `clientCount` concurrent loops, after a warm-up pass. */
async function measureCalls(lines, clientCount, call) {
  const runPass = async (part) => {
    const remaining = part.values();
    const runClient = async () => {
      for (const line of remaining) await call(line);
    };
    await Promise.all(Array.from({ length: clientCount }, runClient));
  };
  await runPass(lines.slice(-CALL_COUNT));
  return measureTime(() => runPass(lines.slice(0, CALL_COUNT)));
}

async function measureModel(model, lines) {
  const rows = [];
  const addRow = (title, { wall, cpu }, format) => rows.push([title, format(wall), format(cpu)]);
  const formatLatency = (seconds) => `${((1000 * seconds) / CALL_COUNT).toFixed(2)} ms`;
  const createRateFormatter = (count) => (seconds) => `${Math.round(count / seconds)} a second`;

  const starts = [];
  while (starts.length < START_COUNT)
    starts.push(await measureTime(() => runParseCommand([model, lines[0]])));
  const [wall, cpu] = ["wall", "cpu"].map((clock) => median(starts.map((start) => start[clock])));
  addRow("command: start to answer", { wall, cpu }, (seconds) => `${seconds.toFixed(2)} s`);
  const stream = await measureTime(() => runParseCommand([model, "--beam", "1"], lines.join("\n")));
  addRow("command: greedy stream, start included", stream, createRateFormatter(lines.length));

  const parser = await loadParser(model);
  const parse = (line) => parser.parse(line, { beam: 5 });
  addRow("library: one sentence, beam 5", await measureCalls(lines, 1, parse), formatLatency);

  const service = await serve(model, { port: 0, beam: 5 });
  const agent = new Agent({ keepAlive: true });
  const options = { agent, method: "POST", headers: { "content-type": "application/json" } };
  const post = async (utterance) => {
    const outgoing = request(`${service.url}/parse`, options).end(JSON.stringify({ utterance }));
    const [response] = await once(outgoing, "response");
    const body = await text(response);
    if (response.statusCode !== 200) throw new Error(body);
  };
  addRow("HTTP: one client, beam 5", await measureCalls(lines, 1, post), formatLatency);
  addRow(
    `HTTP: ${CLIENT_COUNT} clients, beam 5`,
    await measureCalls(lines, CLIENT_COUNT, post),
    createRateFormatter(CALL_COUNT),
  );
  await service.close();
  return rows;
}

console.log("| data | work | wall time | CPU time |\n| --- | --- | --- | --- |");
for (const name of flags.dataset.split(",")) {
  const rows = new Random(1, "bench").toShuffled(await readRows(flags, FILES[name]));
  const model = await trainCustomModel(flags, { rows: rows.slice(0, LABELED) });
  const unseen = [...new Set(rows.slice(LABELED).map(([utterance]) => utterance))];
  for (const row of await measureModel(model, createDistinctLines(unseen, Number(flags.lines)))) {
    console.log(`| ${[name, ...row].join(" | ")} |`);
  }
}
