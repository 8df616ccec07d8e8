/** Generates runs, workers and faults from one seed, simulates them, and asserts the final state. */
import assert from "node:assert/strict";
import { Random } from "#dist/common/random.js";
import { createRange, createFakePlan, computeFinalCells } from "./fake-plans.js";
import { Simulation } from "./simulation.js";

const FAULT_WINDOW_MS = 30_000;
/** Maximum workers that one defective run may kill per coordinator start. */
const MAX_KILLS = 30;

const FAULTS = {
  kill: (simulation, worker, ms) => simulation.kill(worker, ms),
  disconnect: (simulation, worker, ms) => simulation.disconnect(worker, ms),
  freeze: (simulation, worker, ms) => (worker.frozenUntil = simulation.clock.now + 15 * ms),
  repeat: (_, worker) => (worker.duplicatesResult = true),
  stop: (_, worker) => worker.leave(),
  join: (simulation) => simulation.addWorker(),
  restart: (simulation) => simulation.restart(),
};

/** Throws if an invariant is violated. Returns the count of each event. */
function runScenario(seed) {
  const random = new Random(seed, "scenario");
  const randomInt = (max) => 1 + Math.floor(random.nextFloat() * max);
  const pickRandom = (...items) => items[randomInt(items.length) - 1];
  const createRandomList = (max, create) => createRange(0, randomInt(max)).map(create);
  const simulation = new Simulation();

  const runs = createRandomList(pickRandom(1, 4, 20), () => {
    const epochs = createRandomList(6, () => ({
      objective: pickRandom("parse", "lexicon", "generate"),
      steps: randomInt(6),
      shards: randomInt(7),
      stepMs: pickRandom(5, 5, 100, 100, 900, 900, 12_000),
      evaluatesAtStart: pickRandom(true, false, false),
    }));
    const plan = createFakePlan(epochs, {
      cellFloats: pickRandom(1, 100_000),
      buildMs: pickRandom(0, 50),
    });
    const defect = { kind: pickRandom("diverges", "kills"), step: randomInt(plan.totalSteps) - 1 };
    const split = pickRandom("auto", "auto", "always", "never");
    return simulation.addRun(plan, split, randomInt(20) === 1 ? defect : undefined);
  });

  const latencyMs = () => 2 ** randomInt(8) / 8;
  simulation.addWorker({ latencyMs });
  for (const options of createRandomList(5, () =>
    pickRandom(
      {},
      {},
      { slowdownFactor: 2, numericClass: "blas fused" },
      { slowdownFactor: 30, numericClass: "webgpu" },
      { msPerFloat: 1.6e-3 },
      { alwaysFails: true },
      { isFaulty: true },
    ),
  ).slice(1)) {
    simulation.addWorker({ ...options, latencyMs });
  }

  const eventCounts = new Map();
  let restartCount = 0;
  createRandomList(12, () => {
    const fault = pickRandom(...Object.keys(FAULTS));
    simulation.clock.at(randomInt(FAULT_WINDOW_MS), () => {
      const worker = pickRandom(...simulation.connected);
      if (!worker) return;
      eventCounts.set(fault, (eventCounts.get(fault) ?? 0) + 1);
      if (fault === "restart") restartCount++;
      FAULTS[fault](simulation, worker, randomInt(2000));
    });
  });
  simulation.play(10 * 3_600_000);

  for (const run of runs) assertFinalState(run, restartCount);
  return new Map([...eventCounts, ...simulation.eventCounts]);
}

function assertFinalState({ plan, split, defect, failure, killCount, ...run }, restartCount) {
  if (defect) {
    assert.match(failure, defect.kind === "kills" ? /died/ : /diverged/);
    return assert.ok(
      killCount <= MAX_KILLS * (1 + restartCount),
      `a run killed ${killCount} workers`,
    );
  }
  assert.equal(failure, undefined);
  // Verification needs an epoch without pseudo-labels, which every real plan has.
  if (plan.epochs.some(({ teacherVersion }) => teacherVersion === 0))
    assert.deepEqual(run.faultyWorkerIds, [], "a finished run holds a faulty worker's results");
  assert.deepEqual(
    run.cells,
    computeFinalCells(plan),
    "each step is applied once, with its epoch's labels",
  );
  if (split !== "auto") assert.equal(run.aggregatedSteps, split === "always" ? plan.totalSteps : 0);
  // A restart between the student's and the teacher's evaluation repeats the student's.
  assert.deepEqual(
    run.decoded.filter((entry) => !entry.startsWith("student")),
    [
      ...plan.epochs.flatMap(
        ({ evaluatesAtStart, refreshesPseudoLabels, teacherVersion, steps }) => [
          ...(evaluatesAtStart ? [`teacher at ${steps.start}`] : []),
          ...(refreshesPseudoLabels ? [`${teacherVersion} at ${steps.start}`] : []),
        ],
      ),
      `final at ${plan.totalSteps}`,
    ],
  );
}

/** Returns the total count of each event. An error names the failing seed. */
export function runScenarios(firstSeed, seedCount) {
  const totals = new Map();
  for (const seed of createRange(firstSeed, firstSeed + seedCount)) {
    try {
      for (const [eventName, count] of runScenario(seed))
        totals.set(eventName, (totals.get(eventName) ?? 0) + count);
    } catch (cause) {
      const replay = `npm run simulate -- --first ${seed} --seeds 1`;
      throw new Error(`Seed ${seed} fails (${replay}): ${cause.message}`, { cause });
    }
  }
  return totals;
}
