/**
 * Fake run plans. A state is a few cells, each a hash of every step that updated it, so a skipped
 * or repeated step, or a task computed on a stale cache, changes the final state.
 */
import { randomBits } from "#dist/common/random.js";

export const FLOPS_PER_MS = 30e6;
export const PARSE_BATCH_COUNT = 3;
const CELLS = { encoder: 0, decoder: 1, lexicon: 2, teacher: 3, optimizer: 4 };
export const CELLS_BY_SCOPE = {
  student: [0, 1, 2],
  teacher: [0, 3],
  final: [0, 1],
  all: [0, 1, 2, 3, 4],
};
const OBJECTIVES = {
  parse: [CELLS.encoder, CELLS.decoder],
  lexicon: [CELLS.encoder, CELLS.lexicon],
  generate: [CELLS.decoder],
};

export const createRange = (from, to) => Array.from({ length: to - from }, (_, i) => from + i);

/**
 * Each spec is `{ objective, steps, shards, stepMs, evaluatesAtStart }`. A `generate` epoch
 * refreshes the pseudo-labels. `buildMs` is the time to build the plan on a worker or the
 * coordinator.
 */
export function createFakePlan(specs, options = {}) {
  const {
    cellFloats = 1,
    labelBatches = 5,
    labelMs = 50,
    parseMs = labelMs,
    buildMs = 0,
  } = options;
  const getCellRanges = (cells) =>
    cells.map((cell) => ({ start: cell * cellFloats, end: (cell + 1) * cellFloats }));
  let step = 0;
  let version = 0;
  const epochs = specs.map(
    ({ objective, steps, shards = 1, stepMs = 10, evaluatesAtStart = false }) => ({
      objective,
      steps: { start: step, end: (step += steps) },
      shardsPerStep: shards,
      unlabeled: objective !== "parse",
      teacherVersion: objective === "generate" ? ++version : 0,
      refreshesPseudoLabels: objective === "generate",
      evaluatesAtStart,
      updatedRanges: getCellRanges(OBJECTIVES[objective]),
      stepFlops: stepMs * FLOPS_PER_MS,
    }),
  );
  return {
    epochs,
    cellFloats,
    parseMs,
    buildMs,
    totalSteps: step,
    stateSize: CELLS_BY_SCOPE.all.length * cellFloats,
    labelBatchSizes: Array(labelBatches).fill(1),
    pseudoLabelFlops: labelMs * FLOPS_PER_MS,
    getEpoch: (index) => epochs.find(({ steps }) => index < steps.end),
    getStateRanges: (role) => getCellRanges(CELLS_BY_SCOPE[role]),
  };
}

/** A SETNet-like schedule: single-shard labeled epochs alternating with unlabeled epochs. */
export function createSetnetPlan({ cycles, labeledSteps, large }) {
  const parse = { objective: "parse", steps: labeledSteps, stepMs: large ? 14 : 5 };
  const unlabeled = large ? { steps: 35, shards: 2 } : { steps: 10, shards: 1 };
  const lexicon = { objective: "lexicon", ...unlabeled, stepMs: large ? 30 : 5 };
  const generate = { objective: "generate", ...unlabeled, stepMs: large ? 90 : 16 };
  const cycle = [parse, parse, lexicon, parse, parse, generate];
  return createFakePlan([...Array(cycles).fill(cycle).flat(), parse], {
    cellFloats: large ? 300_000 : 200_000,
    labelBatches: large ? 26 : 4,
    labelMs: large ? 1400 : 60,
    parseMs: large ? 300 : 60,
    buildMs: 30,
  });
}

export const createInitialCells = () => CELLS_BY_SCOPE.all.map(() => 0);

/** `version` is the teacher version of the pseudo-labels used in this step. */
export function applyStep({ objective, teacherVersion }, cells, step, version) {
  const stepHash = randomBits(step, teacherVersion > 0 ? version : 0);
  for (const cell of [...OBJECTIVES[objective], CELLS.teacher, CELLS.optimizer]) {
    cells[cell] = randomBits(cells[cell], stepHash);
  }
}

/** The expected final state, from a sequential training loop. */
export function computeFinalCells(plan) {
  const cells = createInitialCells();
  for (const epoch of plan.epochs) {
    for (const step of createRange(epoch.steps.start, epoch.steps.end)) {
      applyStep(epoch, cells, step, epoch.teacherVersion);
    }
  }
  return cells;
}
