/** Executes one task. Its output is a pure function of the task, except for the step at which `train` stops. */
import { type Range, sumRangeLengths } from "../common/range.js";
import type { ParseResult } from "../parser/confidence.js";
import type { FloatPool } from "../protocol/wire/float-pool.js";
import { computeGradientSketch } from "../protocol/wire/gradient-sketch.js";
import type { EpochLoss, TaskMessage, TaskOutput } from "../protocol/wire/messages.js";
import type { PseudoLabel, PseudoLabelSet } from "../training/run-plan.js";
import type { RunContext } from "./run-cache.js";

/** Verification also benchmarks the worker. It takes the fastest attempt, since the first includes JIT warm-up. */
const VERIFICATION_TIMING = { maxAttempts: 3, budgetMs: 300 };

export interface TaskContext {
  /** Called between steps and between batches. */
  yieldToEventLoop(): Promise<void>;
  /** Whether to return early: `budgetMs` is spent, the task was preempted, or the worker is stopping. */
  shouldStop(budgetMs: number): boolean;
}

interface ExecutionResult {
  output: TaskOutput;
  floats?: Float32Array;
  /** Defaults to the task's whole execution time. */
  computeMs?: number;
}

export async function executeTask(
  task: TaskMessage,
  run: RunContext,
  context: TaskContext,
  pool: FloatPool,
): Promise<ExecutionResult> {
  const { operation, step, range } = task.spec;
  const { trainer } = run;
  switch (operation.kind) {
    case "train":
      return executeTrainSteps(run, range, operation.budgetMs, context, pool);
    case "gradient": {
      const floats = await computeGradient(run, step, range, pool);
      const losses = [{ step, ...(await trainer.readAndResetLoss()) }];
      return { output: { kind: "gradient", losses }, floats };
    }
    case "verify":
      return executeVerification(run, operation.batchStep, range, context, pool);
    case "label": {
      const batches: PseudoLabel[][] = [];
      for (let batch = range.start; batch < range.end; batch++) {
        batches.push(await trainer.generatePseudoLabels(operation.version, batch));
        await context.yieldToEventLoop();
      }
      return { output: { kind: "label", version: operation.version, labels: batches.flat() } };
    }
    case "parse": {
      const batches: ParseResult[][] = [];
      for (const utterances of task.utterances ?? []) {
        batches.push(await trainer.parse(utterances, operation.role));
        await context.yieldToEventLoop();
      }
      return { output: { kind: "parse", parses: batches.flat() } };
    }
  }
}

function computeGradient(
  run: RunContext,
  step: number,
  shards: Range,
  pool: FloatPool,
): Promise<Float32Array> {
  const output = pool.acquire(sumRangeLengths(run.plan.getEpoch(step).updatedRanges));
  return run.trainer.computeGradient(step, shards, getPseudoLabels(run, step), output);
}

async function executeVerification(
  run: RunContext,
  step: number,
  shards: Range,
  context: TaskContext,
  pool: FloatPool,
): Promise<ExecutionResult> {
  let computeMs = Infinity;
  for (let attemptCount = 1; ; attemptCount++) {
    const startedAt = performance.now();
    const values = await computeGradient(run, step, shards, pool);
    // Discard this loss, which is not part of any training step.
    await run.trainer.readAndResetLoss();
    await context.yieldToEventLoop();
    computeMs = Math.min(computeMs, performance.now() - startedAt);
    const isLast =
      attemptCount === VERIFICATION_TIMING.maxAttempts ||
      context.shouldStop(VERIFICATION_TIMING.budgetMs);
    const floats = isLast ? computeGradientSketch(values) : undefined;
    pool.release(values);
    if (floats) return { output: { kind: "verify" }, floats, computeMs };
  }
}

async function executeTrainSteps(
  run: RunContext,
  { start, end }: Range,
  budgetMs: number,
  context: TaskContext,
  pool: FloatPool,
): Promise<ExecutionResult> {
  const { plan, engine, trainer } = run;
  const losses: EpochLoss[] = [];
  for (let step = start; ; step++) {
    trainer.trainStep(step, getPseudoLabels(run, step));
    await engine.waitForQueueCapacity?.();
    await context.yieldToEventLoop();
    const isLast = step + 1 === end || context.shouldStop(budgetMs);
    if (isLast || step + 1 === plan.getEpoch(step).steps.end) {
      losses.push({ step, ...(await trainer.readAndResetLoss()) });
    }
    if (isLast) {
      const floats = await trainer.readState(undefined, pool.acquire(plan.stateSize));
      return { output: { kind: "train", end: step + 1, losses }, floats };
    }
  }
}

function getPseudoLabels({ plan, labels }: RunContext, step: number): PseudoLabelSet | undefined {
  const { teacherVersion } = plan.getEpoch(step);
  if (teacherVersion === 0) return undefined;
  if (labels?.version !== teacherVersion) {
    throw new Error(`step ${step} needs teacher version ${teacherVersion}, got ${labels?.version}`);
  }
  return labels;
}
