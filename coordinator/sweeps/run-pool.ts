/**
 * Loads queued runs as admission control allows, and executes each until it is stored, fails or is
 * stopped with a checkpoint.
 */
import { totalmem } from "node:os";
import pLimit from "p-limit";
import { sortBy } from "../../common/collections.js";
import { getErrorMessage } from "../../common/errors.js";
import type { Logger } from "../../common/logger.js";
import { sum } from "../../common/math.js";
import { runPreprocessing } from "../../experiments/preprocessing/preprocess-client.js";
import type { Engine } from "../../kernels/engine.js";
import { selectEngine } from "../../kernels/node/select-engine.js";
import { getCostFromProgress } from "../../storage/run-costs.js";
import { createRunPlan } from "../../training/create-run-plan.js";
import { restoreRecipe } from "../../training/recipe-snapshot.js";
import { type Cluster, TaintedRunError } from "../cluster.js";
import { RunExecution } from "../runs/run-execution.js";
import { canAdmitRuns, validateStateSize } from "../scheduler/admission-control.js";
import { CHECKPOINT_POLL_MS, Checkpointer } from "./checkpointer.js";
import { calibrateRun } from "./run-calibration.js";
import type { RunHandle } from "./run-handle.js";

/** Respects a container's memory limit. */
const AVAILABLE_MEMORY_BYTES = Math.min(totalmem(), process.constrainedMemory() || Infinity);
/** WASM memory is limited to 4 GB and never shrinks, so a larger state gets its own engine. */
const MAX_SHARED_ENGINE_FLOATS = 16_000_000;

/** A load spans several event-loop turns, which are slow with many workers. */
const MAX_CONCURRENT_LOADS = 4;

type StopState = "cancelled" | "queued";

interface RunPoolServices {
  cluster: Cluster;
  /** Applies aggregated steps. */
  engine: Engine;
  buildHash: string;
  log: Logger;
}

export class RunPool {
  private queue: RunHandle[] = [];
  private readonly activeRuns = new Set<RunHandle>();
  private readonly loadLimiter = pLimit(MAX_CONCURRENT_LOADS);
  private readonly checkpointer: Checkpointer;
  private checkpointTimer?: NodeJS.Timeout;

  constructor(private readonly services: RunPoolServices) {
    this.checkpointer = new Checkpointer(services.cluster, services.log);
  }

  /**
   * Longest first, since those determine the sweep's duration. A run waits in memory for its
   * trials, so it is queued after them (`handles` lists them first) and cannot block their
   * admission.
   */
  enqueueRuns(handles: RunHandle[]): void {
    const getMinFlops = (handle: RunHandle): number =>
      Math.min(...[handle, ...handle.trials].map(({ spec }) => spec.totalFlops));
    for (const handle of sortBy(handles, (other) => -getMinFlops(other))) {
      const message = validateStateSize(handle.spec.stateSize, AVAILABLE_MEMORY_BYTES);
      if (message) this.failRun(handle, message);
      else this.queue.push(handle);
    }
    this.admitRuns();
  }

  /** Resolves once the runs' committed state is on disk. */
  async stopRuns(handles: RunHandle[], state: StopState): Promise<void> {
    const stopping = new Set(handles);
    for (const handle of handles) if (!this.activeRuns.has(handle)) handle.endExecution(state);
    this.queue = this.queue.filter((handle) => !stopping.has(handle));
    const attempts = handles.flatMap((handle) => handle.currentAttempt ?? []);
    for (const { abortController } of attempts) abortController.abort(state);
    await Promise.all(attempts.map(({ completion }) => completion));
  }

  /** Throws if committed work could not be saved. */
  async close(): Promise<void> {
    const handles = [...this.queue, ...this.activeRuns];
    await this.stopRuns(handles, "queued");
    await this.checkpointer.close(handles);
  }

  private admitRuns(): void {
    const { cluster } = this.services;
    let floatCount = sum([...this.activeRuns].map(({ spec }) => spec.stateSize));
    while (this.queue.length > 0) {
      floatCount += this.queue[0].spec.stateSize;
      const runCount = this.activeRuns.size + 1;
      if (!canAdmitRuns(runCount, floatCount, cluster.workerCount, AVAILABLE_MEMORY_BYTES)) break;
      const handle = this.queue.shift()!;
      const abortController = new AbortController();
      const completion = this.executeRun(handle, abortController.signal).finally(() => {
        this.activeRuns.delete(handle);
        handle.currentAttempt = undefined;
        this.admitRuns();
      });
      handle.currentAttempt = { abortController, completion };
      this.activeRuns.add(handle);
    }
    cluster.queuedFlops = sum(this.queue.map(({ spec }) => spec.totalFlops));
    if (this.activeRuns.size > 0)
      this.checkpointTimer ??= setTimeout(() => this.saveDueCheckpoints(), CHECKPOINT_POLL_MS);
    else {
      clearTimeout(this.checkpointTimer);
      this.checkpointTimer = undefined;
      cluster.floatPool.clear();
    }
  }

  private async executeRun(handle: RunHandle, signal: AbortSignal): Promise<void> {
    const { cluster } = this.services;
    const { spec, store } = handle;
    let execution: RunExecution | undefined;
    try {
      execution = await this.loadLimiter(() =>
        signal.aborted ? undefined : this.loadRun(handle, signal),
      );
      if (execution) {
        if (!store.costsAtStart.has(spec.id))
          store.costsAtStart.set(spec.id, getCostFromProgress(execution.progress));
        handle.attachExecution(execution);
        await cluster.scheduleRun(execution, signal);
      }
      if (!execution?.isEvaluated || !(await this.finalizeRun(handle, execution, signal))) {
        await this.checkpointer.saveCheckpoint(handle);
        return handle.endExecution(signal.reason as StopState);
      }
      handle.endExecution("done");
    } catch (error) {
      if (error instanceof TaintedRunError)
        return await this.restartRun(handle, execution!, signal);
      this.failRun(handle, getErrorMessage(error));
    } finally {
      await cluster.runExclusive(() => execution?.dispose());
    }
  }

  private failRun(handle: RunHandle, reason: string): void {
    this.services.log.error(
      `The run ${handle.spec.title} failed: ${reason}.`,
      getLogFields(handle),
    );
    handle.endExecution("failed", reason);
  }

  private async restartRun(
    handle: RunHandle,
    execution: RunExecution,
    signal: AbortSignal,
  ): Promise<void> {
    const { cluster, log } = this.services;
    log.warn(
      `${handle.spec.title} includes a faulty worker's results, and starts again from step 0.`,
    );
    // Detached first, so that no checkpoint reads the disposed state.
    handle.execution = undefined;
    await cluster.runExclusive(() => execution.dispose());
    try {
      await this.checkpointer.discardCheckpoints(handle);
    } catch (error) {
      return this.failRun(
        handle,
        `its tainted checkpoints cannot be deleted: ${getErrorMessage(error)}`,
      );
    }
    return this.executeRun(handle, signal);
  }

  /** Returns false if the run was stopped before it could be stored. */
  private async finalizeRun(
    handle: RunHandle,
    execution: RunExecution,
    signal: AbortSignal,
  ): Promise<boolean> {
    const { cluster, log } = this.services;
    const { spec, store, trials } = handle;
    const artifacts = await cluster.runExclusive(() => execution.createArtifacts());
    await Promise.all(trials.map(({ completion }) => completion));
    if (signal.aborted && trials.some(({ state }) => state !== "done")) return false;
    const calibrated = await calibrateRun(artifacts, spec, store);
    if (!(await this.checkpointer.saveArtifacts(handle, calibrated, signal))) return false;
    // A worker may have been found faulty during the write.
    if (store.taintedResults.has(spec.id)) throw new TaintedRunError();
    const accuracy = calibrated.result.accuracy.tree;
    log.info(`Finished ${spec.title}: ${accuracy.toFixed(1)}% by tree.`, {
      ...getLogFields(handle),
      accuracy,
    });
    return true;
  }

  private async loadRun(
    { spec, store }: RunHandle,
    signal: AbortSignal,
  ): Promise<RunExecution | undefined> {
    const { cluster, buildHash, log } = this.services;
    const definition = await runPreprocessing(
      "prepareDefinition",
      [spec.dataset, spec.request],
      signal,
    ).catch((error: unknown) => {
      if (!signal.aborted) throw error;
    });
    if (!definition) return undefined;
    const { input, snapshot } = definition;
    const checkpoint = await store.checkpoints.readLatestCheckpoint(spec, (message) =>
      log.warn(message),
    );
    const recordedStep = store.runCounts.get(spec.id)?.step ?? 0;
    if (checkpoint) log.info(`Resuming ${spec.title} from step ${checkpoint.progress.step}.`);
    else if (recordedStep > 0) {
      log.warn(
        `${spec.title} had reached step ${recordedStep}, but has no checkpoint in ${store.directory}. It restarts at step 0.`,
      );
    }
    const { engine } =
      spec.stateSize > MAX_SHARED_ENGINE_FLOATS
        ? await selectEngine("wasm", { reproducible: true })
        : this.services;
    const plan = createRunPlan(input, restoreRecipe(input, snapshot));
    return new RunExecution(spec, plan, engine, cluster.floatPool, buildHash, checkpoint);
  }

  private async saveDueCheckpoints(): Promise<void> {
    const { checkpointTimer } = this;
    await this.checkpointer.saveDueCheckpoints([...this.activeRuns]);
    if (this.checkpointTimer === checkpointTimer) checkpointTimer?.refresh();
    // New workers may allow more runs.
    this.admitRuns();
  }
}

function getLogFields({ spec }: RunHandle): { sweep: string; run: string } {
  return { sweep: spec.provenance.sweep, run: spec.id };
}
