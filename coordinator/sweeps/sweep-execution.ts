/** An open sweep: its runs, its pending grid searches, and its submissions that are not yet planned. */
import { sum } from "../../common/math.js";
import {
  type GridSearch,
  listTrials,
  selectBestCandidate,
} from "../../experiments/hyperparameter-search/grid-search.js";
import type { RunSpec } from "../../experiments/run-spec.js";
import type { SweepPlan } from "../../experiments/sweep-plan.js";
import type { SweepSummary } from "../../protocol/api/results.js";
import { disambiguateTitles } from "../../protocol/api/run-conditions.js";
import type { RunDetail } from "../../protocol/api/run-history.js";
import {
  type RunFailure,
  hasSweepEnded,
  type RunStatus,
  type SweepState,
  type SweepStatus,
} from "../../protocol/api/status.js";
import type { SplitMode, Sweep } from "../../protocol/api/sweep.js";
import { computeCostDelta, type RunCost, summarizeCosts } from "../../storage/run-costs.js";
import { EtaEstimator } from "./eta-estimator.js";
import { getResultStatus, RunHandle, ZERO_COUNTERS } from "./run-handle.js";
import type { SweepStore } from "./sweep-store.js";

/** Runs that are not yet planned. They keep the sweep unfinished. */
export interface PendingSubmission {
  /** Excludes runs that the sweep already lists. */
  runCount: number;
  /** Shown as the status's `problem`. */
  reason: string;
  retryTimer?: NodeJS.Timeout;
}

type UnfinishedDetail = Partial<RunDetail> & Pick<RunDetail, "settings">;

/** A run that is listed without a handle, so that its dataset is not retained. */
interface ArchivedRun {
  status: RunStatus;
  cost?: RunCost;
  detail?: UnfinishedDetail;
}

export class SweepExecution {
  name: string;
  split: SplitMode;
  readonly pendingSubmissions = new Set<PendingSubmission>();
  /** Set if the sweep was cancelled, or if its deferred planning failed. */
  terminalState?: { state: "cancelled" | "failed"; errorMessage?: string };
  /** Submissions that are not journaled. Cancelling stores them, so that they can be resumed. */
  readonly unstoredSubmissions: Sweep[] = [];
  private readonly runHandles = new Map<string, RunHandle>();
  /** By run id. Disjoint from `runHandles`. */
  private readonly archivedRuns = new Map<string, ArchivedRun>();
  /** The sweep's progress while it has no handles. */
  private archivedProgress = 0;
  /** The grid searches whose best candidate is not yet selected. */
  private readonly pendingSearches = new Map<string, GridSearch>();
  private etaEstimator?: EtaEstimator;

  constructor(
    { name, split }: Pick<Sweep, "name" | "split">,
    readonly store: SweepStore,
    /** Receives the final runs of the grid searches that have just completed. */
    private readonly onRunEnd: (due: RunHandle[]) => void,
  ) {
    this.name = name;
    this.split = split;
    store.countUnfinishedRuns = () => ({ [this.name]: this.countUnfinishedRuns() });
    store.listFailedRuns = () => ({ [this.name]: this.listFailedRuns() });
    store.listRunCounts = () =>
      [...this.runHandles].flatMap(([id, handle]) => {
        const counts = handle.getCounters();
        const hasStarted = counts.step > 0 || store.runCounts.has(id);
        return hasStarted && !store.getResult(id) ? [[id, counts]] : [];
      });
  }

  get unfinishedRuns(): RunHandle[] {
    return [...this.runHandles.values()].filter((handle) => handle.isUnfinished);
  }

  get state(): SweepState {
    const handles = [...this.runHandles.values()];
    const hasRuns = handles.some((handle) => handle.isUnfinished);
    if (hasRuns || this.pendingSubmissions.size > 0)
      return this.store.isPaused ? "paused" : hasRuns ? "running" : "waiting";
    if (this.terminalState) return this.terminalState.state;
    return this.listFailedRuns().length > 0 ? "failed" : "done";
  }

  get hasEnded(): boolean {
    return hasSweepEnded(this);
  }

  getRunHandle(id: string): RunHandle | undefined {
    return this.runHandles.get(id);
  }

  hasRun(id: string): boolean {
    return this.runHandles.has(id) || this.archivedRuns.has(id);
  }

  /** Requires `hasRun(id)`, and that the run has no result. */
  getRunDetail(id: string): UnfinishedDetail {
    const handle = this.runHandles.get(id);
    if (handle) return { ...handle.history, settings: handle.spec.settings };
    const { detail, status } = this.archivedRuns.get(id)!;
    return detail ?? { settings: status.set };
  }

  /** Sweeps of several names may share a directory, and each lists only its own archived runs. */
  setName(name: string): void {
    if (!isSameName(name, this.name)) this.archivedRuns.clear();
    this.name = name;
  }

  /** Restores the status from `store.endState`. */
  restoreEndState(): void {
    const { state, progress, runs } = this.store.endState!;
    if (state === "cancelled") this.cancel();
    this.archivedProgress = progress;
    for (const status of runs) {
      const dataHash = status.dataHash ?? this.store.getResult(status.id)?.dataHash;
      this.archivedRuns.set(status.id, { status: { ...status, dataHash } });
    }
  }

  /** Lists the runs that finished under its name in earlier starts. */
  addStoredRuns(): void {
    const { runs, trials } = this.store.results;
    for (const result of [...trials, ...runs]) {
      if (isSameName(result.sweep, this.name) && !this.hasRun(result.id))
        this.archivedRuns.set(result.id, { status: getResultStatus(result) });
    }
  }

  /** Lists a journaled sweep, with its last recorded progress, while its submissions are planned. */
  addJournalPlaceholder(): PendingSubmission {
    const { journal, runCounts, submissions } = this.store;
    const runCount = journal.unfinished[this.name] || submissions.at(-1)!.runs.length;
    const { size } = this.archivedRuns;
    const partialRuns = sum([...runCounts.values()].map(({ progress }) => progress));
    this.archivedProgress = Math.min(1, (size + partialRuns) / (size + runCount));
    const pending = { runCount, reason: "Its data is being loaded after a restart." };
    this.pendingSubmissions.add(pending);
    return pending;
  }

  /** Sets the status of the listed tainted runs that are not being retrained: failed with `error`, or else queued. */
  markTaintedRuns(error?: string): void {
    for (const id of this.store.taintedResults.keys()) {
      const handle = this.runHandles.get(id);
      if (handle?.isUnfinished || !this.hasRun(id)) continue;
      const status = handle?.getStatus(this.name) ?? this.archivedRuns.get(id)!.status;
      const state = error ? "failed" : "queued";
      this.runHandles.delete(id);
      this.archivedRuns.set(id, {
        status: { ...status, ...ZERO_COUNTERS, state, error, accuracy: undefined },
      });
    }
    if (this.runHandles.size > 0) return;
    this.archivedProgress = this.getStatus().finishedRuns / Math.max(1, this.archivedRuns.size);
  }

  /** After the sweep ends, drops the handles and plans that retain its datasets. */
  archiveRuns(): void {
    this.archivedProgress = this.getStatus().progress;
    for (const [id, handle] of this.runHandles) {
      const detail = handle.state === "done" ? undefined : this.getRunDetail(id);
      this.archivedRuns.set(id, { status: handle.getStatus(this.name), cost: handle.cost, detail });
    }
    this.runHandles.clear();
    this.pendingSearches.clear();
    this.unstoredSubmissions.length = 0;
  }

  /** The caller stops or requeues the unfinished runs. */
  setPaused(isPaused: boolean): void {
    this.store.isPaused = isPaused;
    this.updateTimers();
  }

  /** Returns the runs that need training, including failed and cancelled ones. */
  addPlan({ runs, gridSearches }: SweepPlan, { isRetraining = false } = {}): RunHandle[] {
    if (!isRetraining) this.store.latestRunIds.clear();
    for (const search of gridSearches) this.pendingSearches.set(getSearchKey(search), search);
    return this.createRunHandles([...runs, ...gridSearches.flatMap(listTrials)]);
  }

  /** The caller stops the unfinished runs. */
  cancel(): void {
    this.terminalState = { state: "cancelled" };
    this.store.isPaused = false;
    for (const { retryTimer } of this.pendingSubmissions) clearTimeout(retryTimer);
    this.pendingSubmissions.clear();
    this.pendingSearches.clear();
  }

  /** Call after the runs have stopped. Stores the status to show after a restart. */
  async persistEndState(state: "done" | "cancelled"): Promise<void> {
    for (const sweep of state === "cancelled" ? this.unstoredSubmissions : [])
      await this.store.persistSubmission(sweep);
    const { name, split, runs: runCount, progress } = this.getStatus();
    await this.store.persistEndState({
      name,
      split,
      state,
      runCount,
      progress,
      runs: this.listRuns(),
    });
  }

  getRunStatuses(): RunStatus[] {
    return disambiguateTitles(this.listRuns());
  }

  getStatus(): SweepStatus {
    const handles = [...this.runHandles.values()];
    const runs = this.listRuns();
    const unsaved = handles.find((handle) => handle.isUnfinished && handle.saveError);
    const finalRuns = this.getPostSearchRuns();
    const totalFlops = sum(
      [...handles.map(({ spec }) => spec), ...finalRuns].map((run) => run.totalFlops),
    );
    const doneFlops = sum(
      handles.map((handle) => handle.spec.totalFlops * handle.getCounters().progress),
    );
    return {
      name: this.name,
      folder: this.store.directory,
      state: this.state,
      problem:
        unsaved?.saveError ??
        [...this.pendingSubmissions][0]?.reason ??
        this.terminalState?.errorMessage,
      split: this.split,
      runs: runs.length + this.countPendingRuns(),
      finishedRuns: runs.filter((run) => run.state === "done").length,
      progress: totalFlops > 0 ? doneFlops / totalFlops : this.archivedProgress,
      secondsLeft: this.secondsLeft,
      summary: this.store.getSummary(this.name),
      sinceStart: this.getSummarySinceStart(),
    };
  }

  private listRuns(): RunStatus[] {
    const { name, secondsLeft } = this;
    return [
      ...this.archivedRuns.values().map(({ status }) => ({ ...status, sweep: name })),
      ...this.runHandles.values().map((handle) => handle.getStatus(name, secondsLeft)),
    ];
  }

  private getSummarySinceStart(): SweepSummary {
    const costs = [...this.store.costsAtStart].map(([id, atStart]) =>
      computeCostDelta(
        atStart,
        this.runHandles.get(id)?.cost ?? this.archivedRuns.get(id)?.cost ?? atStart,
      ),
    );
    return summarizeCosts(costs, this.store.wallClock.secondsSinceStart);
  }

  /** Each search's first candidate is the estimate for the one to be selected. */
  private getPostSearchRuns(): RunSpec[] {
    return [...this.pendingSearches.values()]
      .map(({ candidates }) => candidates[0].finalRun)
      .flatMap(expandTrials);
  }

  /** The runs that have no handle yet. */
  private countPendingRuns(): number {
    const pendingCounts = [...this.pendingSubmissions].map(({ runCount }) => runCount);
    return this.getPostSearchRuns().length + sum(pendingCounts);
  }

  /** Counts by stored results, since the journal is written before a run's handle ends. */
  private countUnfinishedRuns(): number {
    const unstored = [...this.archivedRuns.keys(), ...this.runHandles.keys()].filter(
      (id) => !this.store.getResult(id),
    );
    return unstored.length + this.countPendingRuns();
  }

  private listFailedRuns(): RunFailure[] {
    return [
      ...this.archivedRuns
        .values()
        .flatMap(({ status: { title, error } }) => (error ? [{ title, error }] : [])),
      ...this.runHandles
        .values()
        .flatMap(({ spec: { title }, error }) => (error ? [{ title, error }] : [])),
    ];
  }

  /** Returns the final runs of the searches whose trials have all finished. */
  private resolveFinishedSearches(): RunSpec[] {
    return [...this.pendingSearches].flatMap(([key, search]) => {
      const final = selectBestCandidate(search, ({ id }) => this.store.getResult(id));
      if (final) this.pendingSearches.delete(key);
      return final ?? [];
    });
  }

  /** Runs with equal ids share one handle. */
  private createRunHandles(runs: RunSpec[]): RunHandle[] {
    const unfinished: RunHandle[] = [];
    for (const spec of [...runs, ...this.resolveFinishedSearches()].flatMap(expandTrials)) {
      if (spec.dataset.notation && !spec.provenance.trial) this.store.latestRunIds.add(spec.id);
      const trials = spec.trials?.map(({ id }) => this.runHandles.get(id)!) ?? [];
      const existing = this.runHandles.get(spec.id);
      if (existing?.isUnfinished) {
        // A retrained trial has a new handle.
        existing.trials = trials;
        continue;
      }
      const handle = new RunHandle(spec, this.store, trials, () =>
        this.onRunEnd(this.createRunHandles([])),
      );
      this.runHandles.set(spec.id, handle);
      this.archivedRuns.delete(spec.id);
      if (handle.isUnfinished) unfinished.push(handle);
    }
    this.updateTimers();
    return unfinished;
  }

  private get completedFlops(): number {
    return sum([...this.runHandles.values()].map((handle) => handle.completedFlops));
  }

  private get secondsLeft(): number | undefined {
    const remaining = [
      ...this.unfinishedRuns.map(({ remainingFlops }) => remainingFlops),
      ...this.getPostSearchRuns().map(({ totalFlops }) => totalFlops),
    ];
    return this.etaEstimator?.estimateRemainingSeconds(sum(remaining), this.completedFlops);
  }

  private updateTimers(): void {
    const isRunning = this.state === "running";
    this.store.wallClock.setActiveSweep(isRunning ? this.name : undefined);
    this.etaEstimator = isRunning
      ? (this.etaEstimator ?? new EtaEstimator(this.completedFlops))
      : undefined;
  }
}

/** Case-insensitive, as some file systems are. */
export function isSameName(name: string, otherName: string): boolean {
  return name.toLowerCase() === otherName.toLowerCase();
}

function expandTrials(run: RunSpec): RunSpec[] {
  return [...(run.trials ?? []), run];
}

function getSearchKey(search: GridSearch): string {
  return [...listTrials(search), search.candidates[0].finalRun].map(({ id }) => id).join();
}
