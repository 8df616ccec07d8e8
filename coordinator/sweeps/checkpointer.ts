/**
 * Writes periodic checkpoints and final artifacts, without blocking tasks. On a full disk, the
 * state stays in memory until space is freed.
 */
import { setTimeout as sleep } from "node:timers/promises";
import pLimit, { type LimitFunction } from "p-limit";
import { getErrorMessage, OperationalError } from "../../common/errors.js";
import type { Logger } from "../../common/logger.js";
import { DiskFullError } from "../../storage/atomic-files.js";
import type { RunArtifacts } from "../../storage/run-artifacts.js";
import type { Cluster } from "../cluster.js";
import type { RunHandle } from "./run-handle.js";

/**
 * Minimum interval between a run's checkpoints. With a 2 s lease and the write itself, a crash
 * loses under 10 s of work.
 */
const CHECKPOINT_INTERVAL_MS = 4000;
/** The interval at which to call `saveDueCheckpoints`. */
export const CHECKPOINT_POLL_MS = 500;
const DISK_FULL_RETRY_MS = 2000;
/** Different runs are written concurrently, so that their fsyncs overlap. One run's writes are serialized. */
const WRITE_QUEUE_COUNT = 4;

export class Checkpointer {
  private readonly writeQueues = Array.from({ length: WRITE_QUEUE_COUNT }, () => pLimit(1));
  private readonly lastCheckpointAt = new WeakMap<RunHandle, number>();
  /** The unfinished runs whose last write failed. */
  private readonly runsWithWriteErrors = new Set<RunHandle>();

  constructor(
    private readonly cluster: Cluster,
    private readonly log: Logger,
  ) {}

  async saveDueCheckpoints(handles: RunHandle[]): Promise<void> {
    const now = performance.now();
    const due = handles.filter((handle) => {
      if (!this.lastCheckpointAt.has(handle)) this.lastCheckpointAt.set(handle, now);
      return (
        handle.execution?.isDirty &&
        now - this.lastCheckpointAt.get(handle)! >= CHECKPOINT_INTERVAL_MS
      );
    });
    await Promise.all(due.map((handle) => this.saveCheckpoint(handle)));
    for (const sweepStore of new Set(due.map((handle) => handle.store))) {
      // This only updates the wall time and counters, and the checkpoints already report write errors.
      await sweepStore.saveJournal().catch(() => {});
    }
  }

  /** A write error is logged and stored in `handle.saveError`. The run continues. */
  saveCheckpoint(handle: RunHandle): Promise<void> {
    const { spec, store } = handle;
    return this.getWriteQueue(handle)(async () => {
      const { execution } = handle;
      if (!execution?.isDirty || store.getResult(spec.id)) return;
      try {
        const checkpoint = await this.cluster.runExclusive(() => {
          // The run may have ended, and released its state, while this was queued.
          if (!handle.execution) return undefined;
          this.lastCheckpointAt.set(handle, performance.now());
          execution.isDirty = false;
          return execution.createCheckpoint();
        });
        if (!checkpoint) return;
        checkpoint.progress.planHash = spec.planHash;
        await store.checkpoints.writeCheckpoint(spec.name, checkpoint).finally(checkpoint.release);
        this.recordWriteSuccess(handle);
      } catch (error) {
        execution.isDirty = true;
        this.recordWriteFailure(handle, error);
      }
    });
  }

  /** Waits for the run's pending writes first. */
  discardCheckpoints(handle: RunHandle): Promise<void> {
    return this.getWriteQueue(handle)(() =>
      handle.store.checkpoints.removeCheckpoints(handle.spec.name),
    );
  }

  /** Retries while the disk is full. Returns false if `signal` aborts before the run is stored. */
  async saveArtifacts(
    handle: RunHandle,
    artifacts: RunArtifacts,
    signal: AbortSignal,
  ): Promise<boolean> {
    const { spec, store } = handle;
    for (;;) {
      try {
        await this.getWriteQueue(handle)(() => store.saveRun(spec.name, artifacts));
        this.recordWriteSuccess(handle);
        return true;
      } catch (error) {
        if (!(error instanceof DiskFullError)) {
          await this.saveCheckpoint(handle);
          throw error;
        }
        // If the run's own files are stored, the next start adds it to results.json.
        if (signal.aborted) {
          if (!handle.execution?.isDirty) handle.saveError = undefined;
          return store.getResult(spec.id) !== undefined;
        }
        this.recordWriteFailure(handle, error);
      }
      await sleep(DISK_FULL_RETRY_MS, undefined, { signal }).catch(() => {});
    }
  }

  /** Throws if any of the stopped `handles` has unsaved commits. */
  async close(handles: RunHandle[]): Promise<void> {
    await Promise.all(this.writeQueues.map((queue) => queue(() => {})));
    const unsaved = handles.find(({ isUnfinished, saveError }) => isUnfinished && saveError);
    if (!unsaved) return;
    throw new OperationalError(
      `${unsaved.saveError} The latest steps are not saved. After fixing that, run the same command: it repeats them, with the same resulting weights.`,
    );
  }

  private getWriteQueue({ spec }: RunHandle): LimitFunction {
    return this.writeQueues[parseInt(spec.id.slice(0, 4), 16) % WRITE_QUEUE_COUNT];
  }

  private recordWriteFailure(handle: RunHandle, error: unknown): void {
    handle.saveError =
      error instanceof DiskFullError
        ? error.message
        : `A checkpoint of ${handle.spec.title} cannot be written: ${getErrorMessage(error)}.`;
    if (!this.hasWriteErrors())
      this.log.warn(
        `${handle.saveError} Meanwhile new work is held in memory, and a stop would lose it.`,
      );
    this.runsWithWriteErrors.add(handle);
  }

  private recordWriteSuccess(handle: RunHandle): void {
    handle.saveError = undefined;
    if (this.runsWithWriteErrors.delete(handle) && !this.hasWriteErrors())
      this.log.warn("The disk can be written again.");
  }

  private hasWriteErrors(): boolean {
    for (const handle of this.runsWithWriteErrors)
      if (!handle.isUnfinished) this.runsWithWriteErrors.delete(handle);
    return this.runsWithWriteErrors.size > 0;
  }
}
