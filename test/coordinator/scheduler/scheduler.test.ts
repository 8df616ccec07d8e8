import { describe, expect, test } from "vitest";
import {
  createFakePlan,
  computeFinalCells,
  createSetnetPlan,
} from "../../../bench/simulation/fake-plans.js";
import { runScenarios } from "../../../bench/simulation/scenario.js";
import { Simulation } from "../../../bench/simulation/simulation.js";
import { STALL_TIMEOUT_MS } from "../../../coordinator/scheduler/scheduling-pass.js";
import { Scheduler } from "../../../coordinator/scheduler/scheduler.js";

const LOOPBACK = { msPerMessage: 0.05, msPerFloat: 4e-6 };
const SLOW_LINK = { msPerFloat: 32 / 20_000, latencyMs: () => 25 };

const createLongPlan = () => createSetnetPlan({ cycles: 4, labeledSteps: 50, large: true });
const createLabeledPlan = (steps, stepMs = 10) =>
  createFakePlan([{ objective: "parse", steps, stepMs }]);
/** 50M weights, and 12 s a step. */
const createLargePlan = () =>
  createFakePlan([{ objective: "parse", steps: 40, shards: 8, stepMs: 12_000 }], {
    cellFloats: 25e6,
  });
const createSweep = () =>
  [
    ...[6, 6, 8, 15, 23, 6, 6, 13, 20].map((labeledSteps) => ({ cycles: 22, labeledSteps })),
    ...[25, 50, 100, 150].map((labeledSteps) => ({ cycles: 8, labeledSteps, large: true })),
  ].map(createSetnetPlan);

function simulate(plans, split, workers, coordinator = LOOPBACK) {
  const simulation = new Simulation(coordinator);
  const runs = plans.map((plan) => simulation.addRun(plan, split));
  return { simulation, runs, workers: workers.map((worker) => simulation.addWorker(worker)) };
}

const measureDuration = (...args) => simulate(...args).simulation.play();

test("the invariants hold through 300 seeds of faults", () => {
  const faults = ["kill", "disconnect", "freeze", "stop", "restart", "duplicate result"];
  const responses = [
    "late result",
    "retry",
    "preempt",
    "compute-reference",
    "quarantine",
    "taint-run",
    "fail-run",
  ];
  expect([...runScenarios(1, 300).keys()]).toEqual(
    expect.arrayContaining([...faults, ...responses]),
  );
});

test.each([
  [
    "no failure is attributed to a worker for a step that another worker's lease did not reach",
    4849,
  ],
  ["no run fails between a draining worker's last result and its disconnect", 7572],
])("%s", (_, seed) => {
  expect(() => runScenarios(seed, 1)).not.toThrow();
});

describe("leases", () => {
  function startSingleLease() {
    const clock = { now: 0 };
    const scheduler = new Scheduler(() => clock.now, Object.is);
    const addRun = (id, steps) => {
      const schedulingSpec = {
        plan: createLabeledPlan(steps),
        split: "never",
        getParseBatchCount: () => 1,
      };
      scheduler.addRun(id, schedulingSpec, { step: 0, teacherVersion: 0 });
    };
    addRun(1, 10_000);
    const dispatch = scheduler.scheduleTasks.bind(scheduler);
    // Every verification passes immediately, and its commands are filtered out.
    scheduler.scheduleTasks = () =>
      dispatch().filter(({ type, worker, id, verification }) => {
        if (type === "task" && verification) {
          scheduler.handleReferenceResult(verification, { result: "sketch" });
          scheduler.handleTaskResult(worker, id, { result: "sketch", computeMs: 1 });
        }
        return !verification;
      });
    scheduler.addWorker(1, "first", "wasm plain");
    const [first] = scheduler.scheduleTasks();
    return { clock, scheduler, addRun, first };
  }

  test("a closed socket's task goes to another worker at once", () => {
    const { scheduler, first } = startSingleLease();
    scheduler.addWorker(2, "second", "wasm plain");
    expect(scheduler.scheduleTasks()).toEqual([]);
    scheduler.removeWorker(1, true);
    expect(scheduler.scheduleTasks()).toMatchObject([
      { worker: 2, spec: first.spec, isRetry: true },
    ]);
  });

  test.each([
    { progresses: true, next: 2 },
    { progresses: false, next: 1 },
  ])(
    "a lease exceeds the stall timeout only while it reports progress: $progresses",
    ({ progresses, next }) => {
      const { clock, scheduler, addRun } = startSingleLease();
      addRun(2, 5000);
      clock.now = 5 * STALL_TIMEOUT_MS;
      if (progresses) scheduler.recordProgress(1);
      scheduler.addWorker(2, "second", "wasm plain");
      expect(scheduler.scheduleTasks()).toMatchObject([{ worker: 2, run: next }]);
    },
  );

  test("an idle worker speculatively executes a straggler's task, and the first result wins", () => {
    const { clock, scheduler, first } = startSingleLease();
    scheduler.addWorker(2, "second", "wasm plain");
    clock.now = STALL_TIMEOUT_MS - 1;
    const [copy] = scheduler.scheduleTasks();
    const commit = scheduler.handleTaskResult(2, copy.id, {
      result: "copy",
      computeMs: 50,
      end: 5,
    });
    expect(commit.partitions).toEqual([{ range: { start: 0, end: 5 }, result: "copy" }]);
    expect(scheduler.scheduleTasks()).toContainEqual({
      type: "preempt",
      worker: 1,
      task: first.id,
    });
    expect(
      scheduler.handleTaskResult(1, first.id, { result: "late", computeMs: 9, end: 9 }),
    ).toBeUndefined();
  });

  test("a worker gets its next task while its result is on the wire", () => {
    const { scheduler, addRun, first } = startSingleLease();
    for (const id of [2, 3]) addRun(id, 10_000);
    scheduler.handleTaskComputed(1, first.id);
    expect(scheduler.scheduleTasks()).toMatchObject([{ type: "task", worker: 1, run: 2 }]);
    expect(scheduler.findAssignedTask(1, first.id).isNeeded).toBe(true);
  });

  test("a lone worker does not wait for a long run that never labels, while a short one starves", () => {
    const { clock, scheduler, addRun, first } = startSingleLease();
    addRun(2, 10);
    clock.now = 50;
    scheduler.handleTaskComputed(1, first.id);
    expect(scheduler.scheduleTasks()).toMatchObject([{ type: "task", worker: 1, run: 2 }]);
  });

  test("a worker that keeps its run is sent no state", () => {
    const { scheduler, first } = startSingleLease();
    scheduler.handleTaskResult(1, first.id, { computeMs: 50, end: 5 });
    expect(scheduler.scheduleTasks()[0].cacheDelta).toEqual({
      needsDefinition: false,
      needsLabels: false,
      ranges: [],
    });
  });
});

describe("faulty workers and defective runs", () => {
  test("broken workers fail no run, and are quarantined", () => {
    const broken = { alwaysFails: true };
    const { simulation, runs } = simulate([createLongPlan()], "auto", [broken, broken, broken, {}]);
    simulation.play();
    expect(runs[0].failure).toBeUndefined();
    expect(simulation.eventCounts.get("quarantine")).toBe(3);
  });

  test.each([1, 3])("a run that fails on %i of as many workers fails with the reason", (count) => {
    const { simulation, runs } = simulate(
      [createLongPlan()],
      "auto",
      Array(count).fill({ alwaysFails: true }),
    );
    simulation.play();
    expect(runs[0].failure).toBe("injected failure");
  });

  test("nothing that a faulty new worker computes is committed", () => {
    const { simulation, runs } = simulate(createSweep().slice(0, 4), "auto", [{}, {}]);
    simulation.clock.at(3000, () => simulation.addWorker({ isFaulty: true }));
    simulation.play();
    expect(simulation.workers[2].kinds).toEqual(["verify"]);
    expect(simulation.eventCounts.get("quarantine")).toBe(1);
    expect(runs.flatMap((run) => run.faultyWorkerIds)).toEqual([]);
  });

  test.each([0, 1])(
    "when worker %i of two becomes faulty, the tainted runs restart",
    (workerIndex) => {
      const plans = [createLabeledPlan(20_000), createLabeledPlan(20_000)];
      const { simulation, runs, workers } = simulate(plans, "auto", [{}, {}]);
      simulation.clock.at(70_000, () => (workers[workerIndex].isFaulty = true));
      simulation.play();
      expect(workers[workerIndex].options.quarantineReason).toContain("differs");
      expect(simulation.eventCounts.get("taint-run")).toBeGreaterThan(0);
      for (const run of runs)
        expect(run).toMatchObject({ faultyWorkerIds: [], cells: computeFinalCells(run.plan) });
    },
  );

  test.each([
    { step: 0, maxKills: 6 },
    { step: 777, maxKills: 9 },
  ])(
    "a run that kills workers at step $step fails alone, after $maxKills at most",
    ({ step, maxKills }) => {
      const { simulation, runs } = simulate([createLongPlan()], "auto", Array(20).fill({}));
      const defectiveRun = simulation.addRun(createLabeledPlan(2000), "auto", {
        kind: "kills",
        step,
      });
      simulation.play();
      expect(defectiveRun.failure).toContain("memory");
      expect(defectiveRun.killCount).toBeLessThanOrEqual(maxKills);
      expect(runs[0].failure).toBeUndefined();
    },
  );

  test("a lone worker that is faulty from the start finishes nothing", () => {
    const { simulation, runs, workers } = simulate([createLabeledPlan(5)], "auto", [
      { isFaulty: true },
    ]);
    simulation.clock.at(60_000, () => simulation.addWorker());
    expect(simulation.play()).toBeGreaterThan(60_000);
    expect(workers[0].options.quarantineReason).toContain("differs");
    expect(runs[0]).toMatchObject({ faultyWorkerIds: [], cells: computeFinalCells(runs[0].plan) });
  });

  test("two workers that become faulty just before a run ends are both detected", () => {
    const { simulation, runs, workers } = simulate(
      [createLabeledPlan(200), createLabeledPlan(200)],
      "never",
      [{}, {}],
    );
    simulation.clock.at(1500, () => workers.forEach((worker) => (worker.isFaulty = true)));
    simulation.clock.at(60_000, () => simulation.addWorker());
    simulation.play();
    expect(simulation.eventCounts.get("taint-run")).toBe(2);
    expect(runs.flatMap((run) => run.faultyWorkerIds)).toEqual([]);
  });

  test.each([
    { stepMs: 10, intervalMs: 500 },
    { stepMs: 3000, intervalMs: 1500 },
    { stepMs: 12_000, intervalMs: 10_000 },
  ])(
    "a lone worker that is killed every $intervalMs ms fails no run with steps of $stepMs ms",
    ({ stepMs, intervalMs }) => {
      const plan = createLabeledPlan(120_000 / stepMs, stepMs);
      const { simulation, runs } = simulate([plan], "auto", [{}]);
      for (let kill = 1; kill <= 60; kill++)
        simulation.clock.at(kill * intervalMs, () => simulation.kill(simulation.connected[0], 300));
      simulation.play();
      expect(simulation.workers).toHaveLength(61);
      expect(runs[0].failure).toBeUndefined();
      expect(runs[0].cells).toEqual(computeFinalCells(plan));
    },
  );

  test("a run that kills each lone worker fails", () => {
    const simulation = new Simulation();
    const run = simulation.addRun(createLabeledPlan(100), "auto", { kind: "kills", step: 0 });
    simulation.addWorker();
    simulation.play();
    expect(run.failure).toContain("memory");
  });

  test("a link that keeps breaking within one long step fails no run", () => {
    const { simulation, runs } = simulate([createLabeledPlan(2, 12_000)], "auto", [{}]);
    for (let at = 1000; at < 20_000; at += 1000) {
      simulation.clock.at(at, () => simulation.disconnect(simulation.connected[0], 100));
    }
    simulation.play();
    expect(runs[0].failure).toBeUndefined();
  });

  test("a machine of many workers that dies at once fails no run", () => {
    const { simulation, runs, workers } = simulate([createLargePlan()], "auto", Array(12).fill({}));
    for (const [at, worker] of workers.entries()) {
      simulation.clock.at(30_000 + at / 100, () => simulation.kill(worker, 60_000));
    }
    simulation.play();
    expect(runs[0].failure).toBeUndefined();
  });
});

describe("numeric classes", () => {
  const BLAS = { numericClass: "blas fused" };
  const WASM = { numericClass: "wasm fused", slowdownFactor: 1.3 };
  const GPU = { numericClass: "webgpu" };

  test.each([
    ["a lone run", () => [createLongPlan()]],
    ["a sweep", () => [createLongPlan(), createLongPlan(), createLongPlan(), createLongPlan()]],
  ])(
    "%s on two classes of similar speed mixes no run, through a crash and a restart",
    (_, createPlans) => {
      const { simulation, runs, workers } = simulate(createPlans(), "auto", [WASM, BLAS]);
      simulation.clock.at(5000, () => simulation.kill(workers[0], 1000));
      simulation.clock.at(15_000, () => simulation.restart());
      expect(simulation.play()).toBeGreaterThan(15_000);
      for (const run of runs) expect(run.numericClasses).toHaveLength(1);
      expect(new Set(runs.flatMap((run) => run.numericClasses)).size).toBe(
        Math.min(2, runs.length),
      );
    },
  );

  test("a run moves to a class that is clearly faster", () => {
    const { simulation, runs } = simulate([createLongPlan()], "auto", [
      { ...WASM, slowdownFactor: 10 },
    ]);
    simulation.clock.at(10_000, () => simulation.addWorker(BLAS));
    expect(simulation.play()).toBeLessThan(
      measureDuration([createLongPlan()], "auto", [BLAS]) + 20_000,
    );
    expect(runs[0].numericClasses).toEqual([WASM.numericClass, BLAS.numericClass]);
  });

  test("a run moves once its class has left", () => {
    const { simulation, runs, workers } = simulate([createLongPlan()], "auto", [WASM, BLAS]);
    simulation.clock.at(5000, () => simulation.kill(workers[0], 3_000_000));
    expect(simulation.play()).toBeLessThan(100_000);
    expect(runs[0].numericClasses).toEqual([WASM.numericClass, BLAS.numericClass]);
  });

  test("a class that joins late takes a share of a sweep", () => {
    const { simulation } = simulate(createSweep(), "auto", [BLAS]);
    simulation.clock.at(40_000, () => simulation.addWorker(WASM));
    expect(simulation.play()).toBeLessThan(0.8 * measureDuration(createSweep(), "auto", [BLAS]));
  });

  test("auto splits no step among workers whose optimizer differs from the coordinator's", () => {
    const { simulation, runs } = simulate([createLargePlan()], "auto", [GPU, GPU]);
    simulation.play();
    expect(runs[0]).toMatchObject({ aggregatedSteps: 0, step: 40 });
  });
});

describe("auto, in simulated time", () => {
  test("a sweep of 13 unequal runs keeps two workers busy, side by side, and splits some steps", () => {
    const { simulation, runs, workers } = simulate(createSweep(), "auto", [{}, {}]);
    let startedEarly;
    simulation.clock.at(50_000, () => (startedEarly = runs.filter((run) => run.step > 0).length));
    const total = simulation.play();
    expect(startedEarly).toBe(13);
    for (const worker of workers) expect(worker.busyMs / total).toBeGreaterThan(0.95);
    expect(runs.some((run) => run.aggregatedSteps > 0)).toBe(true);
  });

  test("one run is faster on two workers than on one", () => {
    const baselineMs = measureDuration([createLongPlan()], "auto", [{}]);
    expect(baselineMs / measureDuration([createLongPlan()], "auto", [{}, {}])).toBeGreaterThan(
      1.25,
    );
  });

  test("a large model's labeled steps are split, and none is mistaken for a stall", () => {
    const { simulation, runs } = simulate([createLargePlan()], "auto", [{}, {}]);
    expect(measureDuration([createLargePlan()], "auto", [{}]) / simulation.play()).toBeGreaterThan(
      1.7,
    );
    expect(runs[0].aggregatedSteps).toBe(40);
    expect(simulation.eventCounts.get("retry")).toBeUndefined();
  });

  test("a worker is not considered stalled during a step of two minutes", () => {
    const { simulation } = simulate([createLabeledPlan(4, 120_000)], "never", [{}, {}]);
    simulation.play();
    expect(simulation.eventCounts.get("retry")).toBeUndefined();
  });

  test("splitting stops where moving gradients costs more than it saves", () => {
    const { simulation, runs } = simulate([createLongPlan()], "auto", [{}, {}], {
      msPerFloat: 5e-5,
    });
    simulation.play();
    expect(runs[0].aggregatedSteps).toBeLessThan((4 * 70) / 3);
  });

  test("pseudo-labeling is distributed even with split never", () => {
    const { simulation, workers } = simulate([createLongPlan()], "never", [{}, {}]);
    simulation.play();
    for (const worker of workers) expect(worker.kinds).toContain("label");
  });
});

test("more workers than the coordinator can serve do not slow a sweep", () => {
  const measureWithWorkers = (workerCount) =>
    measureDuration(
      [...createSweep(), ...createSweep(), ...createSweep()],
      "auto",
      Array(workerCount).fill({ msPerFloat: 32e-6 }),
      { msPerMessage: 0.3, msPerFloat: 2e-5 },
    );
  const [few, enough, excessive] = [10, 40, 160].map(measureWithWorkers);
  expect(enough).toBeLessThan(few);
  expect(excessive).toBeLessThan(1.03 * enough);
});

describe.each([
  ["ten times slower", { slowdownFactor: 10 }],
  ["three times slower", { slowdownFactor: 3 }],
  ["on a link of 20 Mbit/s and 50 ms", SLOW_LINK],
  ["100 ms away", { latencyMs: () => 50 }],
])("one more worker, %s,", (_, slow) => {
  test.each([
    ["a lone run on one worker", () => [createLongPlan()], [{}]],
    ["a lone run on two", () => [createLongPlan()], [{}, {}]],
    ["two runs on one", () => [createLongPlan(), createLongPlan()], [{}]],
    ["a large model on two", () => [createLargePlan()], [{}, {}]],
  ])(
    "slows %s by its first task and its verifications at most, whether it joins first or last",
    (_, plans, baseWorkers) => {
      const baselineMs = measureDuration(plans(), "auto", baseWorkers);
      for (const workers of [
        [slow, ...baseWorkers],
        [...baseWorkers, slow],
      ]) {
        expect(measureDuration(plans(), "auto", workers)).toBeLessThan(1.03 * baselineMs + 3500);
      }
    },
  );

  test("speeds a sweep up", () => {
    const baselineMs = measureDuration(createSweep(), "auto", [{}, {}]);
    expect(measureDuration(createSweep(), "auto", [slow, {}, {}])).toBeLessThan(0.99 * baselineMs);
  });
});
