/** The persistent state of one sweep directory: results, journal and checkpoints. */
import { rm } from "node:fs/promises";
import { join } from "node:path";
import pLimit from "p-limit";
import {
  hasMixedNumericClasses,
  RESULTS_FORMAT_VERSION,
  type SweepResults,
  type RunResult,
  type SweepSummary,
} from "../../protocol/api/results.js";
import type { Sweep } from "../../protocol/api/sweep.js";
import { CheckpointStore } from "../../storage/checkpoint-store.js";
import {
  createJournalEntry,
  readJournal,
  removeSubmittedData,
  writeJournal,
  type Journal,
  type JournalEntry,
  type RunCounters,
} from "../../storage/journal.js";
import { readResults, readUnindexedResults, writeResults } from "../../storage/results-file.js";
import { writeRunArtifacts, type RunArtifacts } from "../../storage/run-artifacts.js";
import { removeOrphanedFiles } from "../../storage/cleanup.js";
import { summarizeCosts, summarizeSweepCosts, type RunCost } from "../../storage/run-costs.js";
import { WallTimeTracker } from "./wall-time-tracker.js";

/** `results.json` is rewritten whole, so above this run count its writes are batched. */
export const IMMEDIATE_FLUSH_MAX_RUNS = 100;
const FLUSH_DELAY_MS_PER_RUN = 2;

export class SweepStore {
  readonly checkpoints: CheckpointStore;
  /** The most recently submitted runs on custom data, finished or not. */
  readonly latestRunIds = new Set<string>();
  /** By run id, the cost accumulated before this process loaded the run. */
  readonly costsAtStart = new Map<string, RunCost>();
  /** While true, the sweep's runs are not queued. */
  isPaused: boolean;
  endState: Journal["ended"];
  /** Set by `SweepExecution`, like the next two. The count of unfinished runs by sweep name. */
  countUnfinishedRuns = (): Journal["unfinished"] => ({});
  listFailedRuns = (): Journal["failed"] => ({});
  listRunCounts = (): [id: string, counts: RunCounters][] => [];
  /** By run id, the counters of unfinished runs as of the last journal write. */
  readonly runCounts: Map<string, RunCounters>;
  /** By run id, results that include a faulty worker's. They are unlisted until retrained. */
  readonly taintedResults = new Map<string, RunResult>();
  /** Submissions on named datasets. They outlive the sweep's end, to retrain tainted runs. */
  retainedSubmissions: JournalEntry[];
  submissions: JournalEntry[];
  readonly wallClock: WallTimeTracker;
  private isDeleted = false;
  /** Finished runs to retrain because of corrupt files. Their results stay listed until then. */
  private readonly invalidatedRunIds = new Set<string>();
  private readonly writeMutex = pLimit(1);
  /** Set while `results.json` lacks a finished run. */
  private flushTimer?: NodeJS.Timeout;

  private constructor(
    readonly directory: string,
    private readonly resultsById: Map<string, RunResult>,
    /** As of `open`, except that `unfinished` and `failed` are updated in place. */
    readonly journal: Journal,
    private readonly isFaultyWorker: (instance: string) => boolean,
  ) {
    this.checkpoints = new CheckpointStore(directory);
    this.wallClock = new WallTimeTracker(journal.wallSeconds);
    this.submissions = journal.submitted;
    this.retainedSubmissions = journal.retained ?? [];
    this.isPaused = journal.paused ?? false;
    this.endState = journal.ended;
    this.runCounts = new Map(Object.entries(journal.runCounts ?? {}));
  }

  static async open(
    directory: string,
    isFaultyWorker: (instance: string) => boolean = () => false,
  ): Promise<SweepStore> {
    const { runs = [], trials = [] } = (await readResults(directory)) ?? {};
    const indexed = [...runs, ...trials];
    const unindexed = await readUnindexedResults(directory, indexed);
    const results = new Map([...indexed, ...unindexed].map((result) => [result.id, result]));
    const store = new SweepStore(directory, results, await readJournal(directory), isFaultyWorker);
    await removeOrphanedFiles(directory, unindexed);
    if (store.removeTaintedResults() || unindexed.length > 0) await store.saveResults();
    return store;
  }

  get results(): SweepResults {
    const all = [...this.resultsById.values()];
    // The directory's default model is that of the last run: among the latest, the most accurate with the
    // most labeled pairs.
    const latest = all
      .filter(({ id }) => this.latestRunIds.has(id))
      .sort(
        (a, b) =>
          a.labeled - b.labeled || a.accuracy.tree - b.accuracy.tree || a.id.localeCompare(b.id),
      );
    const runs = [...all.filter(({ id }) => !this.latestRunIds.has(id)), ...latest];
    return {
      format: RESULTS_FORMAT_VERSION,
      summary: {
        ...summarizeCosts(runs, this.wallClock.totalSeconds),
        mixedRuns: runs.filter(hasMixedNumericClasses).map(({ id }) => id),
      },
      runs: runs.filter((run) => !run.trial),
      trials: runs.filter((run) => run.trial),
    };
  }

  getResult(id: string): RunResult | undefined {
    return this.invalidatedRunIds.has(id) ? undefined : this.resultsById.get(id);
  }

  getSummary(sweep: string): SweepSummary {
    return summarizeSweepCosts(
      sweep,
      [...this.resultsById.values()],
      this.wallClock.secondsBySweep,
    );
  }

  invalidateRun(id: string): void {
    this.invalidatedRunIds.add(id);
  }

  /** Moves results with unverified tasks of a faulty worker to `taintedResults`. True if there were any. */
  removeTaintedResults(): boolean {
    const { size } = this.resultsById;
    for (const [id, result] of this.resultsById) {
      if (!result.unverifiedWorkers?.some(this.isFaultyWorker)) continue;
      this.taintedResults.set(id, result);
      this.resultsById.delete(id);
    }
    return this.resultsById.size < size;
  }

  async saveRun(name: string, run: RunArtifacts): Promise<void> {
    const result = await writeRunArtifacts(this.directory, name, run);
    this.resultsById.set(result.id, result);
    this.invalidatedRunIds.delete(result.id);
    this.taintedResults.delete(result.id);
    this.runCounts.delete(result.id);
    // Removed first, to free space on a full disk.
    await this.checkpoints.removeCheckpoints(name);
    if (result.trial)
      await rm(join(this.directory, result.model), { recursive: true, force: true });
    const hasRunsLeft = Object.values(this.countUnfinishedRuns()).some((count) => count > 0);
    const { size } = this.resultsById;
    if (size <= IMMEDIATE_FLUSH_MAX_RUNS || !hasRunsLeft) await this.saveResults();
    else this.flushTimer ??= setTimeout(() => this.flushResults(), size * FLUSH_DELAY_MS_PER_RUN);
    await this.saveJournal();
  }

  /** Flushes batched results. After a write error, the next start recovers them from the runs' own files. */
  async flushResults(): Promise<void> {
    if (this.flushTimer) await this.saveResults().catch(() => {});
    await this.writeMutex(() => {});
  }

  retainSubmission(sweep: Sweep): void {
    if (!sweep.data) this.retainedSubmissions = appendUnique(this.retainedSubmissions, sweep);
  }

  /** Journals `sweep`, so that it resumes after a restart. */
  async persistSubmission(sweep: Sweep): Promise<void> {
    this.submissions = appendUnique(
      this.submissions,
      await createJournalEntry(this.directory, sweep),
    );
    return this.saveJournal();
  }

  /** Ends automatic resumption. A cancelled sweep keeps its submissions for `setnet resume`. */
  async persistEndState(ended: Omit<NonNullable<Journal["ended"]>, "submitted">): Promise<void> {
    this.endState = { ...ended, submitted: ended.state === "cancelled" ? this.submissions : [] };
    this.submissions = [];
    await this.saveJournal();
    await this.removeUnusedData();
  }

  removeUnusedData(): Promise<void> {
    return removeSubmittedData(this.directory, [
      ...this.submissions,
      ...(this.endState?.submitted ?? []),
    ]);
  }

  /** Waits for pending writes and drops later ones, which would recreate the directory. */
  async disableWrites(): Promise<void> {
    this.isDeleted = true;
    clearTimeout(this.flushTimer);
    await this.writeMutex(() => {});
  }

  saveResults(): Promise<void> {
    clearTimeout(this.flushTimer);
    this.flushTimer = undefined;
    return this.queueWrite(() => writeResults(this.directory, this.results));
  }

  saveJournal(): Promise<void> {
    for (const [id, counts] of this.listRunCounts()) this.runCounts.set(id, counts);
    const mayNeedRetraining =
      this.taintedResults.size > 0 ||
      this.resultsById.values().some(({ unverifiedWorkers }) => unverifiedWorkers);
    return this.queueWrite(() =>
      writeJournal(this.directory, {
        wallSeconds: this.wallClock.secondsBySweep,
        submitted: this.submissions,
        unfinished: Object.assign(this.journal.unfinished, this.countUnfinishedRuns()),
        failed: Object.assign(this.journal.failed, this.listFailedRuns()),
        runCounts: Object.fromEntries(this.runCounts),
        retained: mayNeedRetraining ? this.retainedSubmissions : undefined,
        paused: this.isPaused,
        ended: this.endState,
      }),
    );
  }

  private async queueWrite(write: () => Promise<void>): Promise<void> {
    if (!this.isDeleted) await this.writeMutex(write);
  }
}

function appendUnique(entries: JournalEntry[], entry: JournalEntry): JournalEntry[] {
  const json = JSON.stringify(entry);
  return [...entries.filter((other) => JSON.stringify(other) !== json), entry];
}
