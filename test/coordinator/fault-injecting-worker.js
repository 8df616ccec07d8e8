// A worker process that injects a fault two steps into the first `train` task after pseudo-labeling: it
// either kills itself, or blocks until it receives a line on stdin or SIGTERM.
import { once } from "node:events";
import { setImmediate } from "node:timers/promises";
import { selectEngine } from "../../dist/kernels/node/select-engine.js";
import { runWorker } from "../../dist/worker-core/worker.js";
import { readBuildHash } from "../../dist/worker-node/build-hash.js";
import { createShutdownSignal } from "../../dist/worker-node/shutdown-signal.js";
import { openSocket } from "../../dist/worker-node/websocket.js";

const [fault] = process.argv.slice(2);
let hasDecoded = false;
let isTraining = false;
let steps = 0;
const signal = createShutdownSignal();

await runWorker({
  joinLink: process.env.SETNET_JOIN,
  name: "scripted",
  buildHash: readBuildHash(),
  engine: (await selectEngine("wasm")).engine,
  openSocket,
  signal,
  onEvent({ kind }) {
    isTraining = kind === "train";
    hasDecoded ||= kind === "decode";
  },
  async yieldToEventLoop() {
    if (hasDecoded && isTraining && ++steps === 2) {
      if (fault === "die") process.kill(process.pid, "SIGKILL");
      console.log("holding");
      await Promise.race([once(process.stdin, "data"), once(signal, "abort")]);
    }
    await setImmediate();
  },
});
process.exit();
