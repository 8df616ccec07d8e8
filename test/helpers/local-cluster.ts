/** A coordinator and workers in the test process, connected by real sockets. */
import { setImmediate } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { startCoordinator } from "../../coordinator/coordinator.js";
import { loadDataset } from "../../datasets/benchmarks/load-dataset.js";
import { selectEngine } from "../../kernels/node/select-engine.js";
import { Channel } from "../../protocol/wire/channel.js";
import { runWorker } from "../../worker-core/worker.js";
import { openSocket } from "../../worker-node/websocket.js";
import { createTemporaryDirectory } from "./temporary-files.js";

const demo = await loadDataset("demo", {});
export const testDataset = {
  ...demo,
  train: demo.train.slice(0, 200),
  dev: demo.dev.slice(0, 20),
  test: [...demo.test.slice(0, 30), ...demo.train.slice(0, 10)],
};

export const TINY_SETTINGS = {
  hidden: 16,
  embedding: 8,
  maxSteps: 80,
  shardSize: 8,
  frequency: 1,
  beam: 1,
};

export const createSweepEntry = ({ set = {}, ...rest } = {}) => ({
  dataset: "demo",
  labeled: 30,
  method: "setnet",
  seed: 1,
  set: { ...TINY_SETTINGS, ...set },
  ...rest,
});

export const createSweep = (options = {}) => ({
  name: "test",
  split: "auto",
  reproducible: false,
  runs: [createSweepEntry()],
  ...options,
});

export const createReproducibleEngine = async () =>
  (await selectEngine("wasm", { reproducible: true })).engine;

/** The coordinator, with its `directory`, `logLines` and `waitForStatus`. */
export async function startTestCoordinator({
  directory = createTemporaryDirectory(),
  ...options
} = {}) {
  const logLines = [];
  const write = (line) => logLines.push(line);
  const coordinator = await startCoordinator({
    directory,
    buildHash: "build",
    loadDataset: async () => testDataset,
    log: { info: write, warn: write, error: write },
    ...options,
  });
  onTestFinished(() => coordinator.close());
  const waitForStatus = (condition) =>
    new Promise((resolve) => {
      const check = () => {
        const status = coordinator.getStatus();
        if (!condition(status)) return;
        stop();
        resolve(status);
      };
      const stop = coordinator.onChange(check);
      check();
    });
  return Object.assign(coordinator, { directory, logLines, waitForStatus });
}

/**
 * Returns an `openSocket` whose messages pass through `onReceive` and `onSend`, which may mutate
 * them.
 */
function createInterceptingSocket(onReceive, onSend) {
  return (address, handlers) => {
    const limits = () => ({ maxHeaderBytes: 2 ** 30, maxFloatCount: 2 ** 28 });
    const relay = (intercept, getDestination) => (message, floats) =>
      getDestination().send(message, [intercept(message, floats) ?? floats]);
    const outer = new Channel({
      getLimits: limits,
      sendFrame: (frame) => socket.send(frame),
      onMessage: relay(onReceive, () => inner),
    });
    const inner = new Channel({
      getLimits: limits,
      sendFrame: (frame) => handlers.onMessage(frame),
      onMessage: relay(onSend, () => outer),
    });
    const socket = openSocket(address, {
      ...handlers,
      onMessage: (frame) => outer.receiveFrame(frame),
    });
    // A synchronous acknowledgement would make `inner` send its next frame before the current one is read.
    const send = (frame) =>
      frame.length === 0
        ? queueMicrotask(() => inner.receiveFrame(frame))
        : inner.receiveFrame(frame);
    return { send, close: () => socket.close() };
  };
}

/** `received` lists incoming messages. `onSend` may mutate an outgoing message or return other floats. */
export async function startTestWorker(coordinator, { onSend = () => {}, ...options } = {}) {
  const stopping = new AbortController();
  const received = [];
  const events = [];
  const ended = runWorker({
    joinLink: coordinator.joinLink,
    name: "tester",
    buildHash: "build",
    engine: await createReproducibleEngine(),
    createReproducibleEngine,
    openSocket: createInterceptingSocket((message) => void received.push(message), onSend),
    yieldToEventLoop: () => setImmediate(),
    signal: stopping.signal,
    onEvent: (event) => events.push(event),
    ...options,
  });
  const stop = () => (stopping.abort(), ended.catch(() => {}));
  onTestFinished(stop);
  return { ended, stop, received, events };
}

/**
 * Stops a worker after `steps` training steps, which leaves the run unfinished regardless of timing.
 */
export async function trainSteps(coordinator, steps) {
  const stopping = new AbortController();
  let isTraining = false;
  const onEvent = ({ kind }) => (isTraining = kind === "train");
  const yieldToEventLoop = () => (isTraining && --steps === 0 && stopping.abort(), setImmediate());
  const options = { yieldToEventLoop, onEvent, signal: stopping.signal };
  const worker = await startTestWorker(coordinator, options);
  await worker.ended;
  return coordinator.waitForStatus(({ workers, runs }) => workers.length === 0 && runs[0].step > 0);
}

export async function runSweepToCompletion(coordinator, sweep = createSweep()) {
  await coordinator.submitSweep(sweep, { isMainSweep: true });
  await coordinator.waitForSweep(sweep.name);
  return coordinator.getResults(sweep.name).runs;
}

export async function trainWithSingleWorker(sweep = createSweep(), options = {}) {
  const coordinator = await startTestCoordinator(options);
  const worker = await startTestWorker(coordinator);
  const runs = await runSweepToCompletion(coordinator, sweep);
  await worker.stop();
  await coordinator.close();
  return { ...coordinator, worker, runs };
}
