/**
 * Tracks one run in a sweep. It points to the run's RunSpec, its RunExecution while in memory, and
 * its stored RunResult.
 */
import type { RunSpec } from "../../experiments/run-spec.js";
import type { RunResult } from "../../protocol/api/results.js";
import type { RunDetail } from "../../protocol/api/run-history.js";
import { formatRunTitle } from "../../protocol/api/run-title.js";
import type { RunState, RunStatus } from "../../protocol/api/status.js";
import type { RunCounters } from "../../storage/journal.js";
import { getCostFromProgress, type RunCost } from "../../storage/run-costs.js";
import type { RunExecution } from "../runs/run-execution.js";
import { EtaEstimator } from "./eta-estimator.js";
import type { SweepStore } from "./sweep-store.js";

type TrainingHistory = Omit<RunDetail, "settings" | "result">;

/** A paused run's handle is `queued`. Only its status reports `paused`. */
type RunHandleState = Exclude<RunState, "paused">;

interface RunAttempt {
  abortController: AbortController;
  completion: Promise<void>;
  etaEstimator?: EtaEstimator;
  initialRemainingFlops?: number;
}

export const ZERO_COUNTERS: RunCounters = {
  step: 0,
  progress: 0,
  aggregatedSteps: 0,
  shardedLabels: 0,
  retriedTasks: 0,
};

export class RunHandle {
  state: RunHandleState;
  error?: string;
  /** The error of the last write, if it failed. */
  saveError?: string;
  /** Resolves when the run finishes, fails or is stopped. */
  completion!: Promise<void>;
  private resolveCompletion!: () => void;
  /** Set while the run is in memory. */
  execution?: RunExecution;
  /** Set by `RunPool`, from admission until the execution is disposed of. */
  currentAttempt?: RunAttempt;
  private previousAttemptsFlops = 0;
  /** What remains of the last execution once it has left memory. */
  private snapshot: { counters: RunCounters; cost?: RunCost; history?: TrainingHistory };

  constructor(
    readonly spec: RunSpec,
    readonly store: SweepStore,
    /** The handles of `spec.trials`. */
    public trials: RunHandle[],
    private readonly onEnd: () => void,
  ) {
    this.state = store.getResult(spec.id) ? "done" : "queued";
    this.snapshot = { counters: store.runCounts.get(spec.id) ?? ZERO_COUNTERS };
    this.resetCompletion();
    if (!this.isUnfinished) this.resolveCompletion();
  }

  get isUnfinished(): boolean {
    return this.state === "queued" || this.state === "running";
  }

  /** Total over all coordinator starts. Undefined until the run has been loaded or has finished. */
  get cost(): RunCost | undefined {
    const { execution, store, spec } = this;
    return (
      store.getResult(spec.id) ??
      (execution ? getCostFromProgress(execution.progress) : this.snapshot.cost)
    );
  }

  /** FLOPs computed since this handle was created, excluding progress restored from a checkpoint. */
  get completedFlops(): number {
    const { execution, previousAttemptsFlops } = this;
    if (!execution) return previousAttemptsFlops;
    return (
      previousAttemptsFlops + this.currentAttempt!.initialRemainingFlops! - execution.remainingFlops
    );
  }

  get remainingFlops(): number {
    return this.isUnfinished ? this.spec.totalFlops * (1 - this.getCounters().progress) : 0;
  }

  /** Undefined before the run is loaded, and once it is done: its history is then on disk. */
  get history(): TrainingHistory | undefined {
    const { execution } = this;
    return execution
      ? { ...execution.history, curve: execution.progress.curve }
      : this.snapshot.history;
  }

  /** Call before requeueing a run that was stopped as `queued`. */
  resetCompletion(): void {
    this.completion = new Promise((resolve) => (this.resolveCompletion = resolve));
  }

  attachExecution(execution: RunExecution): void {
    this.execution = execution;
    this.state = "running";
    this.currentAttempt!.initialRemainingFlops = execution.remainingFlops;
    this.currentAttempt!.etaEstimator = new EtaEstimator(this.previousAttemptsFlops);
  }

  /** Detaches the execution. `state` is `queued` after a pause or a coordinator shutdown. */
  endExecution(state: Exclude<RunHandleState, "running">, error?: string): void {
    this.previousAttemptsFlops = this.completedFlops;
    const history = state === "done" ? undefined : this.history;
    this.snapshot = { counters: this.getCounters(), cost: this.cost, history };
    this.execution = undefined;
    this.state = state;
    this.error = error;
    this.resolveCompletion();
    this.onEnd();
  }

  /** A run speeds up as others finish, so its estimate is capped at `sweepSecondsLeft`. */
  getStatus(sweep: string, sweepSecondsLeft = Infinity): RunStatus {
    const { id, title, dataset, request, provenance, totalSteps } = this.spec;
    const etaEstimator = this.execution && this.currentAttempt?.etaEstimator;
    const secondsLeft = etaEstimator?.estimateRemainingSeconds(
      this.remainingFlops,
      this.completedFlops,
    );
    return {
      id,
      title,
      sweep,
      dataset: dataset.name,
      ...request,
      choice: provenance.choice,
      scoredOn: provenance.scoredOn,
      trial: provenance.trial,
      dataHash: provenance.dataHash,
      state: this.state === "queued" && this.store.isPaused ? "paused" : this.state,
      phase: this.execution?.phase,
      totalSteps,
      ...this.getCounters(),
      secondsLeft: secondsLeft && Math.min(secondsLeft, sweepSecondsLeft),
      accuracy: this.store.getResult(id)?.accuracy,
      error: this.error,
    };
  }

  getCounters(): RunCounters {
    const { execution, spec } = this;
    const result = this.store.getResult(spec.id);
    const source = result ?? execution?.progress;
    if (!source) return this.snapshot.counters;
    const { aggregatedSteps, shardedLabels, retriedTasks } = source;
    const position =
      result || !execution
        ? { step: spec.totalSteps, progress: 1 }
        : {
            step: execution.progress.step,
            progress: 1 - execution.remainingFlops / spec.totalFlops,
          };
    return { ...position, aggregatedSteps, shardedLabels, retriedTasks };
  }
}

/** The status of a finished run that has no handle. */
export function getResultStatus(result: RunResult): RunStatus {
  const { id, sweep, dataset, labeled, method, seed, set, choice, scoredOn, trial } = result;
  const { dataHash, accuracy, steps, aggregatedSteps, shardedLabels, retriedTasks } = result;
  return {
    ...{ id, sweep, dataset, labeled, method, seed, set, choice, scoredOn, trial },
    ...{ dataHash, accuracy, aggregatedSteps, shardedLabels, retriedTasks },
    title: formatRunTitle(result) + (choice ? ", as chosen" : ""),
    state: "done",
    step: steps,
    totalSteps: steps,
    progress: 1,
  };
}
