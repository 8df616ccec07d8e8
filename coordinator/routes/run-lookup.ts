/** Looks up runs in the output directory by id, including those of sweeps that are not loaded. */
import { InputError } from "../../common/errors.js";
import { disambiguateTitles } from "../../protocol/api/run-conditions.js";
import type { RunDetail } from "../../protocol/api/run-history.js";
import type { RunStatus } from "../../protocol/api/status.js";
import { readRunHistory } from "../../storage/run-artifacts.js";
import { readSweepSnapshots, type SweepSnapshot } from "../../storage/sweep-snapshots.js";
import { getResultStatus } from "../sweeps/run-handle.js";
import type { SweepManager } from "../sweeps/sweep-manager.js";
import type { RunResultRef } from "../../inference/inspector/inspector-api.js";

const EMPTY_HISTORY = { epochs: [], teachers: [], curve: [] };

export class RunLookup {
  /** Read once. Only the entries of directories that no loaded sweep uses stay valid. */
  private snapshotCache?: SweepSnapshot[];

  constructor(
    private readonly root: string,
    private readonly sweepManager: SweepManager,
  ) {}

  /** Finished runs, excluding trials, that are not part of their directory's loaded sweep. */
  async listPreviousRuns(): Promise<RunStatus[]> {
    const unopened = await this.readUnopenedDirectories();
    const results = [
      ...unopened.flatMap(({ runs }) => runs),
      ...this.sweepManager.allSweeps.flatMap((sweep) =>
        sweep.store.results.runs.filter(({ id }) => !sweep.hasRun(id)),
      ),
    ];
    const runsBySweep = Map.groupBy(results.map(getResultStatus), ({ sweep }) => sweep);
    return [...runsBySweep.values()].flatMap(disambiguateTitles);
  }

  /** Must be called after a sweep is deleted. */
  clearCache(): void {
    this.snapshotCache = undefined;
  }

  async getRunDetail(id: string): Promise<RunDetail> {
    const stored = await this.findResult(id);
    if (stored) {
      const { sweepDirectory, result } = stored;
      const history = await readRunHistory(sweepDirectory, result);
      const { settings, curve } = result;
      return { ...EMPTY_HISTORY, ...history, settings, curve, result };
    }
    // Several sweeps may contain the same run.
    const sweeps = this.sweepManager.allSweeps.filter((sweep) => sweep.hasRun(id));
    const sweep = sweeps.find((candidate) => candidate.getRunHandle(id)?.execution) ?? sweeps.at(0);
    if (!sweep) throw new InputError("There is no such run in the output directory.");
    return { ...EMPTY_HISTORY, ...sweep.getRunDetail(id) };
  }

  async getResultWithModel(id: string): Promise<RunResultRef> {
    const stored = await this.findResult(id);
    if (!stored) throw new InputError("No finished run has this id.");
    if (stored.result.trial) throw new InputError("This run is a trial, whose model is not kept.");
    return stored;
  }

  /** Searches all sweep directories, even if another sweep is still training the same run. */
  private async findResult(id: string): Promise<RunResultRef | undefined> {
    for (const { store } of this.sweepManager.allSweeps) {
      const result = store.getResult(id);
      if (result) return { sweepDirectory: store.directory, result };
    }
    for (const { directory, runs, trials } of await this.readUnopenedDirectories()) {
      const result = [...runs, ...trials].find((run) => run.id === id);
      if (result) return { sweepDirectory: directory, result };
    }
    return undefined;
  }

  private async readUnopenedDirectories(): Promise<SweepSnapshot[]> {
    const stored = (this.snapshotCache ??= await readSweepSnapshots(this.root));
    const openPaths = new Set(this.sweepManager.allSweeps.map(({ store }) => store.directory));
    return stored.filter(({ directory }) => !openPaths.has(directory));
  }
}
