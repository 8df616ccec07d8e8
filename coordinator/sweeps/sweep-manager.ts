/** Manages a coordinator's sweeps: submission, restoration, pausing, cancellation, retraining and deletion. */
import { rm } from "node:fs/promises";
import { basename } from "node:path";
import pLimit from "p-limit";
import { getErrorMessage, InputError } from "../../common/errors.js";
import type { Logger } from "../../common/logger.js";
import { ABORT_EARLY } from "../../common/validation.js";
import type { CustomData } from "../../datasets/custom/create-dataset.js";
import { planSweep, type SweepPlan } from "../../experiments/sweep-plan.js";
import type { SweepState, UnfinishedSweep } from "../../protocol/api/status.js";
import { isReservedName, type Sweep, sweepSchema } from "../../protocol/api/sweep.js";
import { isDirectoryLocked } from "../../storage/directory-lock.js";
import type { FaultyWorkerStore } from "../../storage/faulty-worker-store.js";
import { type JournalEntry, readJournal, readSubmittedSweep } from "../../storage/journal.js";
import {
  getSubmittedSweepDirectory,
  listSweepDirectories,
} from "../../storage/sweep-directories.js";
import { listUnfinishedSweeps } from "../../storage/sweep-snapshots.js";
import type { Dataset } from "../../training/dataset.js";
import type { ChangeNotifier } from "../change-notifier.js";
import { invalidateCorruptRuns, selectTaintedRuns } from "./artifact-validation.js";
import type { RunHandle } from "./run-handle.js";
import type { RunPool } from "./run-pool.js";
import { isSameName, type PendingSubmission, SweepExecution } from "./sweep-execution.js";
import { SweepStore } from "./sweep-store.js";

export const DATA_RETRY_MS = 30_000;
const TAINTED_RUN_ERROR = "it includes results of a worker that later failed verification";

interface SweepManagerServices {
  root: string;
  loadDataset(source: string | CustomData, signal: AbortSignal): Promise<Dataset>;
  runPool: RunPool;
  faultyWorkers: FaultyWorkerStore;
  log: Logger;
  changeNotifier: ChangeNotifier;
  /** Aborts the planning of sweeps. */
  signal: AbortSignal;
  /** Whether a sweep also lists the runs that earlier starts finished under its name. */
  listsStoredRuns: boolean;
}

interface AddSweepOptions {
  /** Default: the directory of the sweep with this name, or a new one. */
  directory?: string;
  waitForData: boolean;
  /** Whether to journal the sweep, so that a restart resumes it. */
  persist: boolean;
}

type PlanningResult = SweepPlan | { errorMessage: string };

interface Submission {
  sweep: Sweep;
  planningResult: PlanningResult;
}

export class SweepManager {
  private readonly sweepsByDirectory = new Map<string, SweepExecution>();
  private readonly mutex = pLimit(1);
  /** The opened sweeps whose journal entries are not yet planned. */
  private readonly journalPlaceholders = new Map<SweepExecution, PendingSubmission>();
  private isClosed = false;
  private unfinishedMainSweeps: UnfinishedSweep[] = [];

  constructor(private readonly services: SweepManagerServices) {}

  /** The main sweep first. */
  get allSweeps(): SweepExecution[] {
    const isMain = (sweep: SweepExecution): number =>
      Number(sweep.store.directory === this.services.root);
    return [...this.sweepsByDirectory.values()].sort((a, b) => isMain(b) - isMain(a));
  }

  /** Unfinished main sweeps of earlier starts. They are not journaled, so they wait for resubmission. */
  get stoppedSweeps(): UnfinishedSweep[] {
    return this.sweepsByDirectory.has(this.services.root)
      ? []
      : this.unfinishedMainSweeps.filter(({ sweep }) => !this.findSweep(sweep));
  }

  getSweep(name: string): SweepExecution {
    const sweep = this.findSweep(name);
    if (sweep) return sweep;
    const names = this.allSweeps.map((other) => other.name).join(", ") || "none";
    throw new InputError(
      `There is no sweep named ${JSON.stringify(name)}. The sweeps here: ${names}.`,
    );
  }

  async submitSweep(input: unknown, options: AddSweepOptions): Promise<SweepExecution> {
    const sweep = validateSweep(input);
    // Not in the schema, so that stored sweeps with such a name still resume.
    if (isReservedName(sweep.name)) {
      throw new InputError(
        `The sweep name "${sweep.name}" is a device name that Windows reserves. Choose another with --name.`,
      );
    }
    const planningResult = await this.loadAndPlanSweep(sweep, options.waitForData);
    return this.runExclusively(() => this.acceptSubmissions([{ sweep, planningResult }], options));
  }

  /** Lists the journaled sweeps without loading their data. An error in one does not affect the others. */
  async openJournaledSweeps(): Promise<void> {
    const { root, log } = this.services;
    for (const directory of await listSweepDirectories(root)) {
      try {
        const { submitted, ended, unfinished, failed } = await readJournal(directory);
        if (directory === root)
          this.unfinishedMainSweeps = listUnfinishedSweeps({ directory: root, unfinished, failed });
        const sweep = submitted.at(-1) ?? ended;
        if (!sweep) continue;
        const execution = await this.openSweep(directory, sweep);
        if (submitted.length === 0) execution.restoreEndState();
        else execution.store.endState = undefined;
        execution.addStoredRuns();
        this.sweepsByDirectory.set(directory, execution);
        if (submitted.length > 0)
          this.journalPlaceholders.set(execution, execution.addJournalPlaceholder());
        else void this.retrainSweep(execution);
      } catch (error) {
        log.error(`The sweep in ${directory} is not resumed. ${getErrorMessage(error)}`);
      }
    }
  }

  /** Plans and queues the sweeps that `openJournaledSweeps` listed. */
  async resumeJournaledSweeps(): Promise<void> {
    for (const [execution, placeholder] of this.journalPlaceholders) {
      this.journalPlaceholders.delete(execution);
      const { store, pendingSubmissions } = execution;
      try {
        const submissions = await this.planJournalEntries(store.directory, store.submissions);
        await this.runExclusively(async () => {
          // The sweep may have been cancelled during planning.
          if (!pendingSubmissions.has(placeholder)) return;
          await this.invalidateCorruptRuns(execution, submissions);
          pendingSubmissions.delete(placeholder);
          await this.addPlans(execution, submissions);
          void this.retrainSweep(execution);
        });
      } catch (error) {
        if (this.services.signal.aborted) return;
        const errorMessage = getErrorMessage(error);
        if (pendingSubmissions.delete(placeholder))
          execution.terminalState = { state: "failed", errorMessage };
        this.services.log.error(`The sweep in ${store.directory} is not resumed. ${errorMessage}`);
      }
    }
  }

  /** Call when a worker is found faulty. Finished runs with its unverified results stop being done at once. */
  async retrainTaintedRuns(): Promise<void> {
    for (const execution of this.allSweeps)
      if (execution.store.removeTaintedResults()) void this.retrainSweep(execution);
    const { root, log } = this.services;
    // Opening removes the tainted results of an earlier start's main sweep. It retrains when resubmitted.
    await this.mutex(async () => {
      if (!this.isClosed && !this.sweepsByDirectory.has(root)) await this.openStore(root);
    }).catch((error: unknown) => log.error(getErrorMessage(error)));
  }

  cancelSweeps(name?: string): Promise<string[]> {
    return this.applyToSweeps(name, async (sweeps) => {
      for (const sweep of sweeps) sweep.cancel();
      await this.services.runPool.stopRuns(
        sweeps.flatMap((sweep) => sweep.unfinishedRuns),
        "cancelled",
      );
      for (const sweep of sweeps) {
        await sweep.persistEndState("cancelled");
        sweep.archiveRuns();
      }
    });
  }

  /** Paused runs are checkpointed and unloaded, which frees memory for other sweeps. */
  pauseSweeps(name?: string): Promise<string[]> {
    return this.applyToSweeps(
      name,
      async (sweeps) => {
        for (const sweep of sweeps) sweep.setPaused(true);
        await this.services.runPool.stopRuns(
          sweeps.flatMap((sweep) => sweep.unfinishedRuns),
          "queued",
        );
        for (const { store } of sweeps) await store.saveJournal();
      },
      ["running", "waiting"],
    );
  }

  /** A cancelled sweep resumes only by its name. */
  resumeSweeps(name?: string): Promise<string[]> {
    const named = name === undefined ? undefined : this.findSweep(name);
    if (named?.state === "cancelled") return this.resumeCancelled(named);
    return this.applyToSweeps(
      name,
      async (sweeps) => {
        for (const sweep of sweeps) this.resumeSweep(sweep);
        for (const { store } of sweeps) await store.saveJournal();
      },
      ["paused"],
    );
  }

  /** Returns the removed directory. A sweep that could not be opened can be deleted too. */
  deleteSweep(name: string): Promise<string> {
    return this.runExclusively(async () => {
      const { root, log, changeNotifier } = this.services;
      // The path comes from a directory listing, never from `name`.
      const [, ...directories] = await listSweepDirectories(root);
      const path = directories.find((directory) => isSameName(basename(directory), name));
      if (!path) {
        const isMain = this.findSweep(name) || (await this.wasMainSweep(name));
        const names = directories.map((directory) => basename(directory)).join(", ") || "none";
        throw new InputError(
          isMain
            ? `Sweep ${name} is stored in the output directory ${root} itself, beside the coordinator's files, so it is not deleted. Stop the coordinator, and remove that directory.`
            : `There is no sweep named ${JSON.stringify(name)}. The submitted sweeps here: ${names}.`,
        );
      }
      const sweep = this.sweepsByDirectory.get(path);
      if (sweep && !sweep.hasEnded) {
        throw new InputError(
          `Sweep ${sweep.name} is ${sweep.state}, and only a sweep that is done, failed or cancelled can be deleted. Run \`setnet cancel ${sweep.name}\` first.`,
        );
      }
      if (await isDirectoryLocked(path))
        throw new InputError(`Sweep ${name} is not deleted: another coordinator runs on ${path}.`);
      this.sweepsByDirectory.delete(path);
      await sweep?.store.disableWrites();
      await rm(path, { recursive: true, force: true });
      log.info(`Deleted sweep ${basename(path)}, and its directory ${path}.`);
      changeNotifier.scheduleNotification();
      return path;
    });
  }

  close(): Promise<void> {
    return this.mutex(async () => {
      this.isClosed = true;
      for (const { retryTimer } of this.allSweeps.flatMap((sweep) => [...sweep.pendingSubmissions]))
        clearTimeout(retryTimer);
      await this.services.runPool
        .close()
        .finally(() => Promise.all(this.allSweeps.map(({ store }) => store.flushResults())));
      for (const { store } of this.allSweeps.filter((sweep) => sweep.state === "running")) {
        store.wallClock.setActiveSweep(undefined);
        await store.saveJournal();
      }
    });
  }

  /** Applies `action` to the named sweep or to all, filtered by `states`, and returns their names. */
  private applyToSweeps(
    name: string | undefined,
    action: (sweeps: SweepExecution[]) => Promise<void>,
    states: SweepState[] = ["running", "waiting", "paused"],
  ): Promise<string[]> {
    return this.runExclusively(async () => {
      const selected = name === undefined ? this.allSweeps : [this.getSweep(name)];
      const sweeps = selected.filter(({ state }) => states.includes(state));
      await action(sweeps);
      this.services.changeNotifier.scheduleNotification();
      return sweeps.map((sweep) => sweep.name);
    });
  }

  private runExclusively<Result>(action: () => Promise<Result>): Promise<Result> {
    return this.mutex(() => {
      if (this.isClosed) throw new Error("The coordinator has stopped.");
      return action();
    });
  }

  /** Takes all of a sweep's `submissions` at once. Otherwise it could be recorded as done after the first. */
  private async acceptSubmissions(
    submissions: Submission[],
    { directory, persist }: Omit<AddSweepOptions, "waitForData">,
  ): Promise<SweepExecution> {
    const { sweep: last } = submissions.at(-1)!;
    const path = directory ?? (await this.resolveSweepDirectory(last.name));
    const execution = await this.openSweep(path, last);
    for (const { sweep } of submissions) {
      if (persist) await execution.store.persistSubmission(sweep);
      else execution.unstoredSubmissions.push(sweep);
    }
    await this.invalidateCorruptRuns(execution, submissions);
    this.sweepsByDirectory.set(path, execution);
    execution.setName(last.name);
    execution.split = last.split;
    execution.terminalState = execution.store.endState = undefined;
    if (this.services.listsStoredRuns) execution.addStoredRuns();
    this.resumeSweep(execution);
    await this.addPlans(execution, submissions);
    return execution;
  }

  private async invalidateCorruptRuns(
    { store }: SweepExecution,
    submissions: Submission[],
  ): Promise<void> {
    for (const { planningResult } of submissions)
      if ("runs" in planningResult)
        await invalidateCorruptRuns(planningResult, store, this.services.log);
  }

  private async addPlans(execution: SweepExecution, submissions: Submission[]): Promise<void> {
    const { store } = execution;
    for (const { sweep, planningResult } of submissions) {
      store.retainSubmission(sweep);
      this.addPlan(execution, sweep, planningResult);
    }
    await store.saveJournal();
    await store.removeUnusedData();
    // Runs that finished earlier may have become the latest again, which reorders results.json.
    if (store.latestRunIds.values().some((id) => store.getResult(id))) await store.saveResults();
  }

  /** Plans the sweep's submissions again, and queues its tainted runs. Those that cannot be planned fail. */
  private async retrainSweep(execution: SweepExecution): Promise<void> {
    const { store, name, pendingSubmissions, unstoredSubmissions } = execution;
    const { log, changeNotifier } = this.services;
    if (store.taintedResults.size === 0) return;
    log.warn(`Sweep ${name} has finished runs with a faulty worker's results. They are discarded.`);
    // A cancelled sweep retrains them when it is resumed.
    const isCancelled = execution.state === "cancelled";
    const placeholder = { runCount: 0, reason: "It retrains runs with a faulty worker's results." };
    execution.markTaintedRuns(isCancelled ? TAINTED_RUN_ERROR : undefined);
    if (!isCancelled) pendingSubmissions.add(placeholder);
    changeNotifier.scheduleNotification();

    let cause = "its training data or its submission is no longer stored";
    const recordError = (error: unknown): void =>
      void (cause = getErrorMessage(error).replace(/\.$/, ""));
    const entries = [
      ...store.retainedSubmissions,
      ...store.submissions.filter(({ dataHash }) => dataHash),
      ...unstoredSubmissions.filter(({ data }) => data),
    ];
    await store.saveResults().catch((error: unknown) => log.error(getErrorMessage(error)));
    const submissions: Submission[] = [];
    for (const entry of isCancelled ? [] : entries)
      submissions.push(
        ...((await this.planJournalEntries(store.directory, [entry]).catch(recordError)) ?? []),
      );

    await this.mutex(async () => {
      if (this.isClosed || this.services.signal.aborted) return;
      for (const { sweep, planningResult } of pendingSubmissions.has(placeholder)
        ? submissions
        : []) {
        if ("errorMessage" in planningResult) {
          recordError(planningResult.errorMessage);
          continue;
        }
        const plan = selectTaintedRuns(planningResult, store);
        if (plan.runs.length + plan.gridSearches.length === 0) continue;
        await invalidateCorruptRuns(plan, store, log);
        // So that the sweep can be resumed if it is cancelled during retraining.
        unstoredSubmissions.push(sweep);
        this.enqueueRuns(execution, execution.addPlan(plan, { isRetraining: true }));
      }
      const wasPending = pendingSubmissions.delete(placeholder);
      const hint = `, and it cannot be retrained: ${cause}. Submit the sweep again`;
      execution.markTaintedRuns(TAINTED_RUN_ERROR + (wasPending ? hint : ""));
      this.handleRunEnd(execution, []);
      await store.saveJournal();
    }).catch((error: unknown) =>
      log.error(`Retraining in sweep ${name} failed: ${getErrorMessage(error)}.`),
    );
  }

  private async planJournalEntries(
    directory: string,
    entries: JournalEntry[],
  ): Promise<Submission[]> {
    const submissions: Submission[] = [];
    for (const entry of entries) {
      const sweep = await readSubmittedSweep(directory, entry);
      submissions.push({ sweep, planningResult: await this.loadAndPlanSweep(sweep, true) });
    }
    return submissions;
  }

  private async resumeCancelled(execution: SweepExecution): Promise<string[]> {
    const { name, store } = execution;
    // The cancellation may still be writing the end state.
    await this.mutex(() => {});
    const { endState, directory } = store;
    if (!endState) return [];
    if (endState.submitted.length === 0) {
      throw new InputError(
        `Sweep ${name} was cancelled by version 0.1.0, which did not keep its definition. Submit it again, and it resumes from its checkpoints.`,
      );
    }
    const submissions = await this.planJournalEntries(directory, endState.submitted);
    return this.runExclusively(async () => {
      // Another request may have resumed or deleted it while it was planned.
      if (this.sweepsByDirectory.get(directory) !== execution || store.endState !== endState)
        return [];
      await this.acceptSubmissions(submissions, { directory, persist: true });
      return [name];
    });
  }

  /** The directory of the sweep with this name, which may be the main sweep of an earlier start. */
  private async resolveSweepDirectory(name: string): Promise<string> {
    const { root } = this.services;
    const execution = this.findSweep(name);
    if (execution) return execution.store.directory;
    const wasMain = !this.sweepsByDirectory.has(root) && (await this.wasMainSweep(name));
    return wasMain ? root : getSubmittedSweepDirectory(root, name);
  }

  private async wasMainSweep(name: string): Promise<boolean> {
    const { unfinished } = await readJournal(this.services.root);
    return Object.keys(unfinished).some((mainName) => isSameName(mainName, name));
  }

  private async openSweep(
    path: string,
    sweep: Pick<Sweep, "name" | "split">,
  ): Promise<SweepExecution> {
    const execution: SweepExecution =
      this.sweepsByDirectory.get(path) ??
      new SweepExecution(sweep, await this.openStore(path), (dueRuns) =>
        this.handleRunEnd(execution, dueRuns),
      );
    return execution;
  }

  private openStore(directory: string): Promise<SweepStore> {
    return SweepStore.open(directory, (instance) => this.services.faultyWorkers.has(instance));
  }

  private resumeSweep(execution: SweepExecution): void {
    if (!execution.store.isPaused) return;
    execution.setPaused(false);
    for (const handle of execution.unfinishedRuns) handle.resetCompletion();
    this.enqueueRuns(execution, execution.unfinishedRuns);
  }

  private enqueueRuns({ store }: SweepExecution, handles: RunHandle[]): void {
    if (handles.length > 0 && !store.isPaused && !this.isClosed)
      this.services.runPool.enqueueRuns(handles);
  }

  private findSweep(name: string): SweepExecution | undefined {
    return this.allSweeps.find((sweep) => isSameName(sweep.name, name));
  }

  private async loadAndPlanSweep(sweep: Sweep, waitForData: boolean): Promise<PlanningResult> {
    const { signal } = this.services;
    const datasets = new Map<string, Dataset>();
    try {
      for (const name of new Set(sweep.runs.map((run) => run.dataset))) {
        datasets.set(
          name,
          await this.services.loadDataset(name === sweep.data?.name ? sweep.data : name, signal),
        );
      }
    } catch (error) {
      if (waitForData && !sweep.data) return { errorMessage: getErrorMessage(error) };
      throw error;
    }
    return planSweep(sweep, datasets, signal);
  }

  private addPlan(
    execution: SweepExecution,
    sweep: Sweep,
    planningResult: PlanningResult,
    lastErrorMessage?: string,
  ): void {
    const { log, changeNotifier } = this.services;
    if ("runs" in planningResult) {
      const handles = execution.addPlan(planningResult);
      log.info(
        `Sweep ${sweep.name}: ${handles.length} of ${execution.getStatus().runs} runs to train, in ${execution.store.directory}.`,
      );
      this.enqueueRuns(execution, handles);
      if (handles.length === 0) this.schedulePersistEndState(execution);
    } else {
      const { errorMessage } = planningResult;
      const retryTimer = setTimeout(
        () => this.retrySubmission(execution, sweep, pending),
        DATA_RETRY_MS,
      );
      const pending = { runCount: sweep.runs.length, reason: errorMessage, retryTimer };
      execution.pendingSubmissions.add(pending);
      if (errorMessage !== lastErrorMessage)
        log.warn(`Sweep ${sweep.name} waits for its data. ${errorMessage}`);
    }
    changeNotifier.scheduleNotification();
  }

  private async retrySubmission(
    execution: SweepExecution,
    sweep: Sweep,
    pending: PendingSubmission,
  ): Promise<void> {
    const planningResult = await this.loadAndPlanSweep(sweep, true).catch((error: unknown) =>
      getErrorMessage(error),
    );
    await this.mutex(async () => {
      if (typeof planningResult !== "string" && "runs" in planningResult)
        await invalidateCorruptRuns(planningResult, execution.store, this.services.log);
      if (this.services.signal.aborted || !execution.pendingSubmissions.delete(pending)) return;
      if (typeof planningResult !== "string")
        return this.addPlan(execution, sweep, planningResult, pending.reason);
      execution.terminalState = { state: "failed", errorMessage: planningResult };
      this.services.log.error(`Sweep ${execution.name} cannot run. ${planningResult}`);
      this.services.changeNotifier.scheduleNotification();
    });
  }

  private handleRunEnd(execution: SweepExecution, dueRuns: RunHandle[]): void {
    const { log, changeNotifier } = this.services;
    this.enqueueRuns(execution, dueRuns);
    // A worker may have been found faulty while this run's result was being stored.
    if (execution.store.removeTaintedResults()) void this.retrainSweep(execution);
    if (execution.hasEnded) {
      log.info(
        `Sweep ${execution.name} has ended: ${execution.state}. See ${execution.store.directory}.`,
      );
      this.schedulePersistEndState(execution);
    }
    changeNotifier.scheduleNotification();
  }

  /** Records the end, so that the next start skips a finished sweep and keeps the errors of failed runs. */
  private schedulePersistEndState(execution: SweepExecution): void {
    const { store } = execution;
    this.mutex(async () => {
      if (
        this.isClosed ||
        !execution.hasEnded ||
        this.sweepsByDirectory.get(store.directory) !== execution
      )
        return;
      if (execution.state === "failed") await store.saveJournal();
      else if (execution.state === "done" && (store.submissions.length > 0 || store.endState))
        await execution.persistEndState("done");
      execution.archiveRuns();
    }).catch((error: unknown) =>
      this.services.log.warn(
        `The end of sweep ${execution.name} is not recorded: ${getErrorMessage(error)}.`,
      ),
    );
  }
}

function validateSweep(input: unknown): Sweep {
  const parsed = sweepSchema.safeParse(input, ABORT_EARLY);
  if (parsed.success) return parsed.data;
  const [{ path, message }] = parsed.error.issues;
  throw new InputError(`The sweep is not valid at ${path.join(".") || "its top"}: ${message}.`);
}
