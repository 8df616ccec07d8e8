/** Runs the real scheduler with a simulated clock, network, runs and workers. */
import assert from "node:assert/strict";
import { computeRemainingFlops } from "#dist/training/plan-queries.js";
import { canAdmitRuns } from "#dist/coordinator/scheduler/admission-control.js";
import { Scheduler } from "#dist/coordinator/scheduler/scheduler.js";
import { sum } from "#dist/common/math.js";
import { sumRangeLengths } from "#dist/common/range.js";
import { SimulatedClock } from "./simulated-clock.js";
import { createRange, createInitialCells, PARSE_BATCH_COUNT, applyStep } from "./fake-plans.js";
import { SimulatedWorker } from "./simulated-worker.js";

const TICK_MS = 250;
const CHECKPOINT_INTERVAL_MS = 4000;
const RESTART_MS = 300;
const REFERENCE_MS = 20;
/** Per worker: a result in flight, a verification task and a regular task, plus one of slack. */
const MAX_ASSIGNED_TASKS = 4;
const MAX_INBOX_LENGTH = 40;

const createInitialProgress = () => ({
  cells: createInitialCells(),
  step: 0,
  version: 0,
  lastEvalStep: undefined,
  aggregatedSteps: 0,
  decoded: [],
  /** The workers whose incorrect results were committed. */
  faultyWorkerIds: [],
  unverifiedWorkers: new Map(),
  numericClasses: [],
});

export class Simulation {
  clock = new SimulatedClock();
  runs = [];
  workers = [];
  /** Lets a test assert that its fault fired. */
  eventCounts = new Map();
  coordinatorBusyMs = 0;
  faultyInstances = new Set();
  #queue = [];
  #activeRuns = new Map();
  #taskIdsByWorker = new Map();
  #builds = [];
  #nextKey = 1;
  #busyUntil = 0;
  #isDispatchScheduled = false;

  /** `msPerMessage` and `msPerFloat` are the coordinator thread's costs per message and per transferred float. */
  constructor({ msPerMessage = 0, msPerFloat = 0, memoryBytes = 2 ** 35 } = {}) {
    Object.assign(this, { msPerMessage, msPerFloat, memoryBytes });
    this.#startScheduler();
  }

  get connected() {
    return this.workers.filter((worker) => worker.connected);
  }

  addRun(plan, split, defect) {
    const title = `run ${this.runs.length}`;
    const run = {
      title,
      plan,
      split,
      defect,
      ...createInitialProgress(),
      checkpoint: createInitialProgress(),
      killCount: 0,
    };
    this.runs.push(run);
    return run;
  }

  addWorker(options = {}) {
    const id = this.workers.length + 1;
    const worker = new SimulatedWorker(this, id, {
      instance: `process ${id}`,
      numericClass: "wasm plain",
      ...options,
    });
    this.workers.push(worker);
    this.#taskIdsByWorker.set(worker, new Set());
    this.scheduler.addWorker(id, worker.options.instance, worker.options.numericClass);
    this.scheduler.recordRoundTrip(id, worker.latencyMs() + worker.latencyMs());
    if (options.quarantineReason) this.scheduler.drainWorker(id);
    this.#scheduleDispatch();
    return worker;
  }

  /** Closes the connection. The same worker instance reconnects after `ms`. */
  disconnect(worker, ms, { hasCrashed = true } = {}) {
    this.#removeWorker(worker, hasCrashed);
    this.clock.after(ms, () => this.addWorker(worker.options));
  }

  /** Ends the process. A new worker instance replaces it after `ms`. */
  kill(worker, ms, { hasCrashed = true } = {}) {
    const { slowdownFactor, msPerFloat, latencyMs, alwaysFails, isFaulty, numericClass } = worker;
    const options = { slowdownFactor, msPerFloat, latencyMs, alwaysFails, isFaulty, numericClass };
    this.#removeWorker(worker, hasCrashed);
    this.clock.after(ms, () => this.addWorker(options));
  }

  recordKill(run, worker) {
    run.killCount++;
    this.kill(worker, RESTART_MS);
  }

  /** Restarts the coordinator from its checkpoints. */
  restart() {
    for (const worker of this.connected)
      this.disconnect(worker, RESTART_MS + (worker.id % 7) * 100);
    for (const run of this.#activeRuns.values())
      Object.assign(run, structuredClone(run.checkpoint));
    this.#startScheduler();
    this.#enqueueRuns();
  }

  /** Advances the clock until every run has ended, and returns the elapsed milliseconds. */
  play(limitMs = 3_600_000) {
    const every = (ms, action) => this.clock.after(ms, () => (every(ms, action), action()));
    every(TICK_MS, () => (this.#admitRuns(), this.#scheduleDispatch()));
    every(CHECKPOINT_INTERVAL_MS, () =>
      this.#activeRuns.forEach((run) => this.#saveCheckpoint(run)),
    );
    this.#enqueueRuns();
    while (this.#activeRuns.size + this.#queue.length > 0) {
      this.clock.advance();
      assert.ok(this.clock.now < limitMs, "the sweep does not end");
    }
    return this.clock.now;
  }

  receive(worker, message, floats) {
    this.#consumeCoordinatorTime(this.msPerMessage + floats * this.msPerFloat, () => {
      if (!worker.connected) return;
      this.scheduler.recordProgress(worker.id);
      this.#handleMessage(worker, message);
      this.#scheduleDispatch();
    });
  }

  #countEvent(eventName) {
    this.eventCounts.set(eventName, (this.eventCounts.get(eventName) ?? 0) + 1);
  }

  #startScheduler() {
    const busyMs = () => this.coordinatorBusyMs - Math.max(0, this.#busyUntil - this.clock.now);
    const resultsMatch = (one, other) => one.error === other.error;
    this.scheduler = new Scheduler(() => this.clock.now, resultsMatch, busyMs);
    this.#activeRuns.clear();
  }

  #removeWorker(worker, hasCrashed) {
    worker.connected = false;
    this.#taskIdsByWorker.delete(worker);
    this.scheduler.removeWorker(worker.id, hasCrashed);
    this.#scheduleDispatch();
  }

  #saveCheckpoint(run) {
    const fields = Object.keys(run.checkpoint);
    run.checkpoint = structuredClone(Object.fromEntries(fields.map((name) => [name, run[name]])));
  }

  #resetRun(run) {
    this.#saveCheckpoint(Object.assign(run, createInitialProgress()));
  }

  #enqueueRuns() {
    for (const run of this.runs) run.totalFlops ??= computeRemainingFlops(run.plan, 0);
    this.#queue = this.runs.filter((run) => !run.ended).sort((a, b) => b.totalFlops - a.totalFlops);
    this.#admitRuns();
  }

  #admitRuns() {
    let floats = sum([...this.#activeRuns.values()].map(({ plan }) => plan.stateSize));
    while (this.#queue.length > 0) {
      floats += this.#queue[0].plan.stateSize;
      if (
        !canAdmitRuns(
          this.#activeRuns.size + 1,
          floats,
          this.#taskIdsByWorker.size,
          this.memoryBytes,
        )
      )
        break;
      const run = this.#queue.shift();
      const instances = [...run.unverifiedWorkers.keys()];
      if (instances.some((instance) => this.faultyInstances.has(instance))) this.#resetRun(run);
      run.unverifiedWorkers.forEach((_, instance) => run.unverifiedWorkers.set(instance, 0));
      const { title, plan, split, step, version, lastEvalStep, unverifiedWorkers } = run;
      const key = this.#nextKey++;
      const { scheduler } = this;
      this.#activeRuns.set(key, run);
      // Plans are built one per event-loop turn, so early runs start while later ones wait.
      this.#buildPlan(plan.buildMs, () => {
        const numericClass = run.numericClasses.at(-1);
        const getParseBatchCount = () => PARSE_BATCH_COUNT;
        const schedulingSpec = {
          title,
          plan,
          split,
          getParseBatchCount,
          numericClass,
          unverifiedWorkers,
        };
        scheduler.addRun(key, schedulingSpec, { step, teacherVersion: version, lastEvalStep });
        this.#scheduleDispatch();
      });
    }
    this.scheduler.queuedFlops = sum(this.#queue.map((run) => run.totalFlops));
  }

  #buildPlan(ms, callback) {
    const next = () =>
      this.#consumeCoordinatorTime(this.#builds[0].ms, () => {
        this.#builds.shift().callback();
        if (this.#builds.length > 0) this.clock.after(0.01, next);
      });
    if (this.#builds.push({ ms, callback }) === 1) next();
  }

  #consumeCoordinatorTime(ms, callback) {
    this.coordinatorBusyMs += ms;
    this.#busyUntil = Math.max(this.#busyUntil, this.clock.now) + ms;
    this.clock.at(this.#busyUntil, callback);
  }

  #handleMessage(worker, { type, task, reason, completion }) {
    const { scheduler } = this;
    if (type === "draining") return scheduler.drainWorker(worker.id);
    if (type === "disconnect") return this.kill(worker, RESTART_MS, { hasCrashed: false });
    const assignedTask = scheduler.findAssignedTask(worker.id, task);
    if (!assignedTask) {
      this.#countEvent("duplicate result");
      return this.disconnect(worker, 100, { hasCrashed: false });
    }
    if (type === "started") return scheduler.handleTaskStarted(worker.id, task);
    if (type === "computed") return scheduler.handleTaskComputed(worker.id, task);
    this.#taskIdsByWorker.get(worker).delete(task);
    if (type === "failed") return scheduler.handleTaskFailure(worker.id, task, reason);
    if (!assignedTask.isNeeded && assignedTask.spec.operation.kind !== "verify")
      this.#countEvent("late result");
    const commit = scheduler.handleTaskResult(worker.id, task, completion);
    if (commit) this.#applyCommit(commit);
  }

  #scheduleDispatch() {
    if (this.#isDispatchScheduled) return;
    this.#isDispatchScheduled = true;
    this.clock.after(this.#taskIdsByWorker.size >= 100 ? 2 : 0, () => {
      this.#isDispatchScheduled = false;
      for (const command of this.scheduler.scheduleTasks()) this.#executeCommand(command);
    });
  }

  #executeCommand(command) {
    const run = this.#activeRuns.get(command.run);
    const worker = this.workers[command.worker - 1];
    this.#countEvent(command.isRetry ? "retry" : (command.spec?.operation.kind ?? command.type));
    if (command.type === "fail-run") return this.#endRun(command.run, { failure: command.reason });
    if (command.type === "taint-run") {
      this.#activeRuns.delete(command.run);
      this.#queue.unshift(run);
      return this.#resetRun(run);
    }
    if (command.type === "finish-run") return this.#applyCommit(command.commit);
    if (command.type === "record-faulty-worker") return this.faultyInstances.add(command.instance);
    if (command.type === "compute-reference") {
      const { scheduler } = this;
      return this.clock.after(REFERENCE_MS, () => {
        scheduler.handleReferenceResult(command.verification, { result: { error: 0 } });
        this.#scheduleDispatch();
      });
    }
    if (command.type === "quarantine") {
      assert.ok(worker.isFaulty || worker.alwaysFails, "a healthy worker was quarantined");
      const isClean = ({ faultyWorkerIds }) => !faultyWorkerIds.includes(worker.id);
      assert.ok([...this.#activeRuns.values()].every(isClean), "a run kept incorrect results");
      return (worker.options.quarantineReason = command.reason);
    }
    if (command.type === "task") {
      assert.ok(
        this.#taskIdsByWorker.get(worker).add(command.id).size <= MAX_ASSIGNED_TASKS,
        "too many assigned tasks",
      );
      assert.ok(worker.inbox.length <= MAX_INBOX_LENGTH, "too many queued commands");
      command = {
        ...command,
        simulatedRun: run,
        committedCells: [...run.cells],
        version: run.version,
      };
    }
    const floats = sumRangeLengths(command.cacheDelta?.ranges ?? []);
    this.#consumeCoordinatorTime(this.msPerMessage + floats * this.msPerFloat, () =>
      worker.deliver(command),
    );
  }

  #applyCommit({ run: key, operation, partitions }) {
    const run = this.#activeRuns.get(key);
    const { plan } = run;
    const covered = partitions.flatMap(({ range }) => createRange(range.start, range.end));
    run.faultyWorkerIds.push(...partitions.flatMap(({ result }) => result.error || []));
    run.numericClasses = [
      ...new Set([...run.numericClasses, ...partitions.map(({ result }) => result.numericClass)]),
    ];
    if (operation.kind === "train") {
      assert.equal(covered[0], run.step);
      run.cells = partitions[0].result.cells;
      run.step += covered.length;
    } else if (operation.kind === "gradient") {
      const epoch = plan.getEpoch(run.step);
      assert.deepEqual(covered, createRange(0, epoch.shardsPerStep));
      applyStep(epoch, run.cells, run.step++, run.version);
      run.aggregatedSteps++;
      this.#consumeCoordinatorTime(
        sumRangeLengths(epoch.updatedRanges) * this.msPerFloat,
        () => {},
      );
    } else {
      const batches = operation.kind === "label" ? plan.labelBatchSizes.length : PARSE_BATCH_COUNT;
      assert.deepEqual(covered, createRange(0, batches));
      run.decoded.push(`${operation.role ?? operation.version} at ${run.step}`);
      if (operation.kind === "label") run.version = operation.version;
      if (operation.role === "teacher") run.lastEvalStep = run.step;
      if (operation.role === "final") this.#endRun(key, {});
    }
  }

  #endRun(key, outcome) {
    Object.assign(this.#activeRuns.get(key), { ended: true, endedAt: this.clock.now, ...outcome });
    this.#activeRuns.delete(key);
    this.#admitRuns();
  }
}
