/** Runs each measurement in a new process, with single-threaded BLAS. */
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { Agent, request } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { measureCalls } from "./measure-calls.js";

const env = { ...process.env, OMP_NUM_THREADS: "1", MKL_NUM_THREADS: "1" };

export async function captureOutput([command, ...args], input = "") {
  const execution = promisify(execFile)(command, args, { env, maxBuffer: Infinity });
  // Ignore EPIPE: a process that exits early rejects with its own error.
  execution.child.stdin.on("error", () => {}).end(input);
  return (await execution).stdout;
}

/** Returns the JSON on the last line of the process's stdout. */
export async function readProcessResult(command) {
  return JSON.parse((await captureOutput(command)).trim().split("\n").at(-1));
}

/** Sends `jobs` to one process, a line at a time, and returns `[job, result]` pairs. */
export async function readProcessResults([command, ...args], jobs, formatJob) {
  const child = spawn(command, args, { env, stdio: ["pipe", "pipe", "inherit"] });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const results = [];
  for (const job of jobs) {
    child.stdin.write(`${formatJob(job)}\n`);
    const { value, done } = await lines.next();
    if (done) throw new Error(`${command} exited before it printed a result`);
    results.push([job, JSON.parse(value)]);
  }
  child.stdin.end();
  return results;
}

export async function measureWallTime(action) {
  const start = performance.now();
  const result = await action();
  return { ...result, seconds: (performance.now() - start) / 1e3 };
}

export function measureCommand(command, lines) {
  return measureWallTime(async () => ({
    forms: (await captureOutput(command, lines.join("\n"))).split("\n").slice(0, -1),
  }));
}

export async function measureServer([command, ...args], lines, batchSize) {
  const server = spawn(command, args, { env, stdio: ["ignore", "pipe", "ignore"] });
  const agent = new Agent({ keepAlive: true });
  try {
    const url = `${String((await once(server.stdout, "data"))[0]).trim()}/parse`;
    const options = { agent, method: "POST", headers: { "content-type": "application/json" } };
    return await measureCalls(lines, batchSize, async (utterances) => {
      const outgoing = request(url, options).end(JSON.stringify({ utterances }));
      return JSON.parse(await text((await once(outgoing, "response"))[0])).results;
    });
  } finally {
    agent.destroy();
    server.kill();
    await once(server, "exit");
  }
}
