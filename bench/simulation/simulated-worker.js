/** Simulates one worker connection, and asserts that its cache holds the state that each task needs. */
import assert from "node:assert/strict";
import {
  MAX_CACHED_RUNS,
  MAX_CACHED_STATES,
} from "#dist/coordinator/scheduler/worker-cache-mirror.js";
import { sumRangeLengths } from "#dist/common/range.js";
import {
  FLOPS_PER_MS,
  createRange,
  PARSE_BATCH_COUNT,
  CELLS_BY_SCOPE,
  applyStep,
} from "./fake-plans.js";

const SCOPE_BY_OPERATION = {
  train: "all",
  gradient: "student",
  verify: "student",
  label: "teacher",
};
const PROGRESS_INTERVAL_MS = 1000;

/** One direction of a FIFO link. A long transfer reports progress while in flight. */
class SimulatedLink {
  #freeAt = 0;

  constructor(worker) {
    this.worker = worker;
  }

  send(floats, onArrival) {
    const { clock, latencyMs, msPerFloat } = this.worker;
    const startAt = Math.max(clock.now + latencyMs(), this.#freeAt);
    this.#freeAt = startAt + floats * msPerFloat;
    for (let at = startAt + PROGRESS_INTERVAL_MS; at < this.#freeAt; at += PROGRESS_INTERVAL_MS) {
      clock.at(at, () => this.worker.reportProgress());
    }
    this.worker.floatsMoved += floats;
    clock.at(this.#freeAt, () => this.worker.connected && onArrival());
  }
}

export class SimulatedWorker {
  connected = true;
  frozenUntil = 0;
  /** Whether its next result is sent twice. */
  duplicatesResult = false;
  isLeaving = false;
  busyMs = 0;
  floatsMoved = 0;
  kinds = [];
  inbox = [];
  #cache = new Map();
  #uplink = new SimulatedLink(this);
  #downlink = new SimulatedLink(this);
  #task;
  #preemptedTaskId;

  /** An `alwaysFails` worker throws on every task. An `isFaulty` worker returns incorrect results. */
  constructor(simulation, id, options) {
    const defaults = { slowdownFactor: 1, msPerFloat: 0, latencyMs: () => 0.1 };
    Object.assign(this, defaults, options, { simulation, id, options, clock: simulation.clock });
  }

  deliver(command) {
    this.#downlink.send(sumRangeLengths(command.cacheDelta?.ranges ?? []), () => {
      if (command.type === "preempt") this.#preemptedTaskId = command.task;
      else this.inbox.push(command);
      this.#runWhenUnfrozen(() => this.#processInbox());
    });
  }

  reportProgress() {
    if (this.connected && this.clock.now >= this.frozenUntil) {
      this.simulation.scheduler.recordProgress(this.id);
    }
  }

  /** Graceful shutdown, as on SIGTERM. */
  leave() {
    this.isLeaving = true;
    this.#send({ type: "draining" });
    this.#runWhenUnfrozen(() => this.#processInbox());
  }

  #send(message, floats = 0) {
    this.#uplink.send(floats, () => this.simulation.receive(this, message, floats));
  }

  #runWhenUnfrozen(action) {
    if (!this.connected) return;
    if (this.clock.now >= this.frozenUntil) action();
    else this.clock.at(this.frozenUntil, () => this.#runWhenUnfrozen(action));
  }

  #compute(ms, callback) {
    this.busyMs += ms;
    this.clock.after(ms, () => this.#runWhenUnfrozen(() => (this.reportProgress(), callback())));
  }

  #processInbox() {
    if (this.isLeaving && !this.#task) return this.#send({ type: "disconnect" });
    while (this.connected && !this.#task && this.inbox.length > 0) {
      const command = this.inbox.shift();
      if (command.type === "task") this.#startTask(command);
      else if (command.scope === "run") this.#cache.delete(command.run);
      else if (this.#cache.has(command.run)) this.#cache.get(command.run).cells = undefined;
    }
  }

  #startTask(task) {
    const { plan, defect } = task.simulatedRun;
    const { operation, step } = task.spec;
    this.#send({ type: "started", task: task.id });
    const isKnown = task.cacheDelta.needsDefinition || this.#cache.has(task.run);
    if (this.alwaysFails || !isKnown) return this.#failTask(task, "injected failure");

    const cacheEntry = this.#updateCache(task, plan);
    for (const cell of CELLS_BY_SCOPE[SCOPE_BY_OPERATION[operation.kind] ?? operation.role]) {
      assert.equal(
        cacheEntry.cells[cell],
        task.committedCells[cell],
        "a task ran on a stale cache",
      );
    }
    this.#task = task;
    this.kinds.push(operation.kind);
    const buildMs = task.cacheDelta.needsDefinition ? plan.buildMs * this.slowdownFactor : 0;
    this.#compute(buildMs, () => {
      if (operation.kind === "train") this.#train(task, cacheEntry, step, 0);
      else if (operation.kind !== "gradient" || !this.#triggerDefect(defect, task, step))
        this.#executeTask(task, cacheEntry);
    });
  }

  #updateCache({ run, cacheDelta, committedCells, version }, plan) {
    if (cacheDelta.needsDefinition) this.#cache.set(run, {});
    const cacheEntry = this.#cache.get(run);
    cacheEntry.cells ??= [];
    if (cacheDelta.needsLabels) cacheEntry.version = version;
    for (const { start, end } of cacheDelta.ranges) {
      for (const cell of createRange(start / plan.cellFloats, end / plan.cellFloats)) {
        cacheEntry.cells[cell] = committedCells[cell];
      }
    }
    assert.ok(this.#cache.size <= MAX_CACHED_RUNS);
    assert.ok([...this.#cache.values()].filter(({ cells }) => cells).length <= MAX_CACHED_STATES);
    return cacheEntry;
  }

  /** A defective run either diverges or exhausts the worker's memory at `defect.step`. */
  #triggerDefect(defect, task, step) {
    if (defect?.step !== step) return false;
    if (defect.kind === "diverges") this.#failTask(task, "it diverged");
    else
      this.clock.after(
        200,
        () => this.connected && this.simulation.recordKill(task.simulatedRun, this),
      );
    return true;
  }

  #flopsToMs(flops) {
    return (this.slowdownFactor * flops) / FLOPS_PER_MS;
  }

  #executeTask({ simulatedRun: { plan }, spec: { operation, step, range } }, cacheEntry) {
    const size = range.end - range.start;
    if (operation.kind === "label" || operation.kind === "parse") {
      const labelMs = this.#flopsToMs(plan.pseudoLabelFlops) / plan.labelBatchSizes.length;
      const ms =
        operation.kind === "label"
          ? labelMs
          : (this.slowdownFactor * plan.parseMs) / PARSE_BATCH_COUNT;
      const decode = (remainingCount) =>
        remainingCount > 0
          ? this.#compute(ms, () => decode(remainingCount - 1))
          : this.#finishTask(ms * size, 0, {});
      return decode(size);
    }
    const epoch = plan.getEpoch(operation.batchStep ?? step);
    if (epoch.teacherVersion > 0) assert.equal(cacheEntry.version, epoch.teacherVersion);
    const ms = this.#flopsToMs((epoch.stepFlops * size) / epoch.shardsPerStep);
    if (operation.kind === "gradient") {
      return this.#compute(ms, () =>
        this.#finishTask(ms, sumRangeLengths(epoch.updatedRanges), {}),
      );
    }
    this.#compute(Math.min(3, Math.ceil(300 / ms)) * ms, () => this.#finishTask(ms, 0, {}));
  }

  #train(task, cacheEntry, step, spentMs) {
    const { plan, defect } = task.simulatedRun;
    const { operation, range } = task.spec;
    if (this.#triggerDefect(defect, task, step)) return;
    const epoch = plan.getEpoch(step);
    const isBarrier =
      step === epoch.steps.start && (epoch.refreshesPseudoLabels || epoch.evaluatesAtStart);
    assert.ok(step === range.start || !isBarrier, "a lease passed a barrier");
    applyStep(epoch, cacheEntry.cells, step, cacheEntry.version);
    const ms = spentMs + this.#flopsToMs(epoch.stepFlops);
    this.#compute(ms - spentMs, () => {
      const shouldStop =
        ms >= operation.budgetMs || this.#preemptedTaskId === task.id || this.isLeaving;
      if (step + 1 < range.end && !shouldStop) this.#train(task, cacheEntry, step + 1, ms);
      else this.#finishTask(ms, plan.stateSize, { cells: [...cacheEntry.cells] }, step + 1);
    });
  }

  #failTask(task, reason) {
    this.#cache.delete(task.run);
    this.#task = undefined;
    this.#send({ type: "failed", task: task.id, reason });
    this.clock.after(0, () => this.#runWhenUnfrozen(() => this.#processInbox()));
  }

  #finishTask(computeMs, floats, result, end) {
    const task = this.#task.id;
    this.#task = undefined;
    result.error = this.isFaulty ? this.id : 0;
    result.numericClass = this.options.numericClass;
    this.#send({ type: "computed", task });
    for (let count = this.duplicatesResult ? 2 : 1; count > 0; count--) {
      this.#send({ type: "result", task, completion: { result, computeMs, end } }, floats);
    }
    this.#processInbox();
  }
}
