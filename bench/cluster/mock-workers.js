/**
 * Mock workers that use the real protocol and sockets. They answer `train` tasks with zeros, and
 * compute only verification tasks.
 */
import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { computeShardSketch } from "#dist/experiments/preprocessing/reference-sketch.js";
import { createRunPlan } from "#dist/training/create-run-plan.js";
import { sumRangeLengths } from "#dist/common/range.js";
import { Channel } from "#dist/protocol/wire/channel.js";
import { parseJoinLink } from "#dist/protocol/wire/join-link.js";
import { readBuildHash } from "#dist/worker-node/build-hash.js";
import { openSocket } from "#dist/worker-node/websocket.js";
import { ProcessCluster } from "../faults/process-cluster.js";
import { readPeakMegabytes, readCpuSeconds } from "./process-stats.js";

const LIMITS = { maxHeaderBytes: 2 ** 31, maxFloatCount: 2 ** 30 };
const JOIN_BATCH_SIZE = 50;

class MockWorkerPool {
  /** Time from sending a result to receiving the next task. */
  dispatchLatenciesMs = [];
  taskCount = 0;
  floatCount = 0;
  #zeros = new Float32Array(0);
  #stateSizes = new Map();
  #inputs = new Map();
  #sketches = new Map();

  constructor(link, taskMs) {
    this.address = parseJoinLink(link);
    this.taskMs = taskMs;
  }

  /** Connects one worker, and resolves on its `welcome` message. */
  join(name) {
    const numericClass = "none";
    const taskQueue = pLimit(1);
    let idleSince;
    const handleTask = async ({ id: task, run, spec, ranges, definition }) => {
      const { operation, range } = spec;
      if (definition) this.#inputs.set(run, definition.input);
      const isVerification = operation.kind === "verify";
      if (idleSince && !isVerification)
        this.dispatchLatenciesMs.push(performance.now() - idleSince);
      idleSince = undefined;
      channel.send({ type: "started", task });
      if (!isVerification && ranges.length > 0) this.#stateSizes.set(run, sumRangeLengths(ranges));
      const floats = isVerification ? await this.#getSketch(run, spec) : this.#getZeroState(run);
      const output = isVerification
        ? { kind: "verify" }
        : { kind: "train", end: range.start + 1, losses: [] };
      const computeMs = isVerification ? 1 : this.taskMs;
      this.floatCount += sumRangeLengths(ranges) + floats.length;
      void sleep(computeMs * (0.9 + 0.2 * Math.random())).then(() => {
        channel.send({ type: "computed", task, busyMs: computeMs });
        channel.send({ type: "result", task, output, computeMs, numericClass }, [floats]);
        if (isVerification) return;
        this.taskCount++;
        idleSince = performance.now();
      });
    };

    const welcomed = Promise.withResolvers();
    const channel = new Channel({
      sendFrame: (frame) => socket.send(frame),
      getLimits: () => LIMITS,
      onMessage(message) {
        if (message.type === "welcome") welcomed.resolve();
        else if (message.type === "ping") channel.send({ type: "pong" });
        else if (message.type === "task") taskQueue(() => handleTask(message));
      },
    });
    const { token } = this.address;
    const hello = { type: "hello", token, buildHash: readBuildHash(), name, engine: "none" };
    const socket = openSocket(this.address, {
      onOpen: () => channel.send({ ...hello, numericClass }),
      onMessage: (frame) => channel.receiveFrame(frame),
      onClose() {},
    });
    return welcomed.promise;
  }

  /** A run's state is either the initial state or, after any mock task, all zeros. */
  #getSketch(runId, { operation, step, range }) {
    return this.#sketches.getOrInsertComputed(`${runId} ${step === 0}`, () => {
      const run = createRunPlan(this.#inputs.get(runId));
      const state = step === 0 ? run.createInitialState() : new Float32Array(run.stateSize);
      const weights = run
        .getStateRanges("student")
        .map(({ start, end }) => state.subarray(start, end));
      return computeShardSketch(run, weights, operation.batchStep, range);
    });
  }

  #getZeroState(run) {
    const size = this.#stateSizes.get(run);
    if (this.#zeros.length < size) this.#zeros = new Float32Array(size);
    return this.#zeros.subarray(0, size);
  }
}

/** Measures a coordinator process with two `supervised` runs per worker, once all are loaded. */
export async function measureCoordinatorLoad({ workers, taskMs, seconds, set }) {
  const cluster = new ProcessCluster(`mock-workers-${workers}`);
  await cluster.startCoordinator();
  const pool = new MockWorkerPool((await cluster.client.getStatus()).joinLink, taskMs);
  for (let joined = 0; joined < workers; joined += JOIN_BATCH_SIZE) {
    const length = Math.min(JOIN_BATCH_SIZE, workers - joined);
    await Promise.all(Array.from({ length }, (_, i) => pool.join(`mock ${joined + i}`)));
  }
  const run = { dataset: "demo", labeled: 20, method: "supervised", set };
  const runs = Array.from({ length: 2 * workers }, (_, seed) => ({ ...run, seed }));
  await cluster.client.submitSweep({ name: "load", split: "never", reproducible: false, runs });
  const isLoaded = (status) => status.runs.every(({ state }) => state === "running");
  await cluster.waitForStatus("all runs are in memory", isLoaded, 3000);
  await sleep(2000);

  const { pid } = cluster.coordinator;
  const startSeconds = readCpuSeconds(pid);
  Object.assign(pool, { dispatchLatenciesMs: [], taskCount: 0, floatCount: 0 });
  await sleep(1000 * seconds);
  const measurements = {
    taskCount: pool.taskCount,
    floatCount: pool.floatCount,
    dispatchLatenciesMs: [...pool.dispatchLatenciesMs],
    cpuSeconds: readCpuSeconds(pid) - startSeconds,
    peakMegabytes: readPeakMegabytes(pid),
    connectedCount: (await cluster.client.getStatus()).workers.length,
  };
  await cluster.coordinator.signal("SIGKILL");
  return measurements;
}
