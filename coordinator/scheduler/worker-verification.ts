/**
 * Detects faulty workers. In a verification, one or more workers and the coordinator compute one
 * shard's gradient on the same committed state. A worker whose result differs from the
 * coordinator's is faulty.
 *
 * A worker is verified before its first task, periodically, and before a run that accepted its
 * results finishes. A passed verification covers all tasks assigned to the worker before it.
 */
import type { TaskSpec } from "../../protocol/wire/messages.js";
import type {
  ReferenceOutcome,
  RunSchedulingState,
  Verification,
  VerificationResult,
  WorkerState,
} from "./scheduler-state.js";
import type { SchedulingPass } from "./scheduling-pass.js";
import { estimateTaskCost } from "./task-cost.js";
import type { TaskDispatcher } from "./task-dispatcher.js";

/** The verification interval doubles from `initial` to `max`. */
const VERIFICATION_INTERVAL_MS = { initial: 4000, max: 60_000 };
/** The interval is at least this multiple of the verification's compute time, which bounds the overhead. */
const INTERVAL_TO_COMPUTE_RATIO = 200;
/** Minimum interval for a busy worker, so that one verification covers many short runs. */
const MIN_INTERVAL_MS = 1000;
/** Delay before a completed run retries an inconclusive verification. */
const RETRY_DELAY_MS = 2000;

/** Further due workers are deferred to a later scheduling pass. */
const MAX_WORKERS_PER_VERIFICATION = 8;

interface VerificationCallbacks<Result> {
  resultsMatch(result: Result, other: Result): boolean;
  /** Reports both workers' compute times for the same task. */
  onTiming(
    worker: WorkerState<Result>,
    ms: number,
    referenceWorker: WorkerState<Result>,
    referenceMs: number,
  ): void;
  requestReference(verification: Verification<Result>): void;
  /** The worker's results of tasks before `taskId` are correct. */
  markVerified(worker: WorkerState<Result>, taskId: number): void;
  onFaultyWorker(worker: WorkerState<Result>): void;
}

export class WorkerVerifier<Result> {
  private readonly awaitingReference = new Set<Verification<Result>>();

  constructor(
    private readonly now: () => number,
    private readonly dispatcher: TaskDispatcher<Result>,
    private readonly callbacks: VerificationCallbacks<Result>,
  ) {}

  isDue(worker: WorkerState): boolean {
    return !worker.pendingVerification && worker.nextVerificationAt <= this.now();
  }

  /** The workers that should join another worker's verification, which also measures their speed. */
  getDueWorkers(schedulingPass: SchedulingPass<Result>): WorkerState<Result>[] {
    const now = this.now();
    // An idle worker has no results to verify. A slow one is included, since it may have become faster.
    const isExempt = (worker: WorkerState): boolean =>
      worker.unverifiedRunIds.size + worker.tasks.size === 0 &&
      !schedulingPass.isSlowWorker(worker);
    return [...schedulingPass.responsiveWorkers].filter((worker) =>
      worker.verificationState === "unverified"
        ? !worker.pendingVerification && worker.comparisonDueAt <= now
        : this.isDue(worker) && !isExempt(worker),
    );
  }

  /** The `due` workers that join the verification of `referenceWorker` on this run's committed state. */
  selectParticipants(
    referenceWorker: WorkerState<Result>,
    run: RunSchedulingState,
    due: WorkerState<Result>[],
  ): WorkerState<Result>[] {
    return due
      .filter((worker) => worker !== referenceWorker && canVerify(worker, run))
      .slice(0, MAX_WORKERS_PER_VERIFICATION);
  }

  /** Returns undefined if every step of the run needs pseudo-labels. */
  startVerification(
    run: RunSchedulingState<Result>,
    referenceWorker?: WorkerState<Result>,
  ): Verification<Result> | undefined {
    const batchStep = run.plan.epochs.find((epoch) => epoch.teacherVersion === 0)?.steps.start;
    if (batchStep === undefined) return undefined;
    const range = { start: 0, end: 1 };
    const spec: TaskSpec = { operation: { kind: "verify", batchStep }, step: run.step, range };
    return { run, spec, referenceWorker, results: new Map() };
  }

  sendVerificationTask(verification: Verification<Result>, worker: WorkerState<Result>): void {
    const { run, spec, referenceWorker } = verification;
    worker.pendingVerification = verification;
    if (referenceWorker && referenceWorker !== worker)
      worker.comparisonDueAt = this.now() + VERIFICATION_INTERVAL_MS.initial;
    this.dispatcher.dispatchTask(worker, {
      run,
      spec,
      taskCost: estimateTaskCost(run.plan, spec),
      verification,
    });
  }

  /**
   * Verifies the workers that have unverified results in a completed run. Returns true once no
   * responsive one remains. A disconnected or stalled worker was at least verified before its first
   * task.
   */
  verifyCompletedRun(
    run: RunSchedulingState<Result>,
    responsiveWorkers: Set<WorkerState<Result>>,
  ): boolean {
    const completion = run.pendingFinalCommit!;
    const unverified = [...responsiveWorkers].filter(({ instance }) =>
      run.unverifiedWorkers.has(instance),
    );
    // A reference result may be pending for a worker that has disconnected.
    if (unverified.length === 0)
      return ![...this.awaitingReference].some((verification) => coversRun(verification, run));
    if (this.now() < completion.retryAt) return false;
    const verification = (completion.verification ??= this.startVerification(run));
    if (!verification) return true;
    for (const worker of unverified) {
      const isAvailable = worker.tasks.size === 0 || worker.earliestVerificationAt <= this.now();
      if (isAvailable && canVerify(worker, run)) this.sendVerificationTask(verification, worker);
    }
    return false;
  }

  handleResult(
    verification: Verification<Result>,
    worker: WorkerState<Result>,
    workerResult: VerificationResult<Result>,
  ): void {
    verification.results.set(worker, workerResult);
    this.compareSpeeds(verification, worker);
    if (verification.reference) return this.compareResults(verification, worker);
    // Requested only after a worker succeeded: a gradient that exhausts memory must not crash the
    // coordinator.
    if (!this.awaitingReference.has(verification)) this.callbacks.requestReference(verification);
    this.awaitingReference.add(verification);
  }

  /** The verification is inconclusive, and is repeated later. */
  handleFailure(
    verification: Verification<Result>,
    worker: WorkerState<Result>,
    reason: string,
  ): void {
    this.scheduleNextVerification(worker, 0);
    const { pendingFinalCommit } = verification.run;
    if (pendingFinalCommit?.verification !== verification) return;
    pendingFinalCommit.verification = undefined;
    pendingFinalCommit.errors.push(reason);
    pendingFinalCommit.retryAt = this.now() + RETRY_DELAY_MS;
  }

  handleReferenceResult(
    verification: Verification<Result>,
    reference: ReferenceOutcome<Result>,
  ): void {
    verification.reference = reference;
    this.awaitingReference.delete(verification);
    for (const worker of verification.results.keys()) this.compareResults(verification, worker);
  }

  private compareSpeeds(
    { referenceWorker, results }: Verification<Result>,
    latest: WorkerState<Result>,
  ): void {
    if (!referenceWorker || !results.has(referenceWorker)) return;
    for (const worker of latest === referenceWorker ? results.keys() : [latest]) {
      if (worker === referenceWorker) continue;
      const [workerResult, referenceResult] = [results.get(worker)!, results.get(referenceWorker)!];
      if (!this.callbacks.resultsMatch(workerResult.result, referenceResult.result)) continue;
      this.callbacks.onTiming(
        worker,
        workerResult.computeMs,
        referenceWorker,
        referenceResult.computeMs,
      );
      worker.isCompared = referenceWorker.isCompared = true;
      promoteWorker(worker);
      promoteWorker(referenceWorker);
    }
  }

  private compareResults(verification: Verification<Result>, worker: WorkerState<Result>): void {
    const reference = verification.reference!;
    const { result, computeMs, taskId } = verification.results.get(worker)!;
    if ("error" in reference) return this.handleFailure(verification, worker, reference.error);
    if (!this.callbacks.resultsMatch(result, reference.result))
      return this.callbacks.onFaultyWorker(worker);
    this.callbacks.markVerified(worker, taskId);
    this.scheduleNextVerification(worker, computeMs);
    worker.passedVerificationCount++;
    promoteWorker(worker);
  }

  private scheduleNextVerification(worker: WorkerState, computeMs: number): void {
    const intervalMs = Math.min(
      VERIFICATION_INTERVAL_MS.initial * 2 ** worker.passedVerificationCount,
      VERIFICATION_INTERVAL_MS.max,
    );
    const minIntervalMs = Math.max(MIN_INTERVAL_MS, INTERVAL_TO_COMPUTE_RATIO * computeMs);
    worker.pendingVerification = undefined;
    worker.earliestVerificationAt = this.now() + minIntervalMs;
    worker.nextVerificationAt = this.now() + Math.max(intervalMs, minIntervalMs);
  }
}

/** False while a verification is pending, or while a `train` task advances the worker's copy of the state. */
export function canVerify(
  { pendingVerification, tasks }: WorkerState,
  run: RunSchedulingState,
): boolean {
  return (
    !pendingVerification &&
    ![...tasks.values()].some((task) => task.run === run && task.spec.operation.kind === "train")
  );
}

function coversRun({ results }: Verification, run: RunSchedulingState): boolean {
  return [...results.keys()].some(({ instance }) => run.unverifiedWorkers.has(instance));
}

function promoteWorker(worker: WorkerState): void {
  if (
    worker.verificationState === "unverified" &&
    worker.isCompared &&
    worker.passedVerificationCount > 0
  )
    worker.verificationState = "verified";
}
