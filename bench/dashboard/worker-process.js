/** Hosts real workers, and replies to any IPC message with their total step count. */
import { setImmediate, setTimeout } from "node:timers/promises";
import { selectEngine } from "#dist/kernels/node/select-engine.js";
import { runWorker } from "#dist/worker-core/worker.js";
import { readBuildHash } from "#dist/worker-node/build-hash.js";
import { openSocket } from "#dist/worker-node/websocket.js";

const { link, count, engine, sleepMs } = JSON.parse(process.env.BENCH_WORKERS);
let stepCount = 0;
process.on("message", () => process.send(stepCount));
process.on("disconnect", () => process.exit());

for (let index = 1; index <= count; index++) {
  runWorker({
    joinLink: link,
    name: `worker-${index}`,
    buildHash: readBuildHash(),
    engine: (await selectEngine(engine, {})).engine,
    openSocket,
    yieldToEventLoop: () => (stepCount++, sleepMs ? setTimeout(sleepMs) : setImmediate()),
    signal: new AbortController().signal,
  });
}
