/** Reads the stored state of an output directory's sweeps, without a coordinator or the lock. */
import type { RunResult } from "../protocol/api/results.js";
import type { UnfinishedSweep } from "../protocol/api/status.js";
import { readJournal, type Journal } from "./journal.js";
import { readResults } from "./results-file.js";
import { listSweepDirectories } from "./sweep-directories.js";

export interface SweepSnapshot extends Journal {
  directory: string;
  runs: RunResult[];
  trials: RunResult[];
}

export async function readSweepSnapshots(root: string): Promise<SweepSnapshot[]> {
  const snapshots: SweepSnapshot[] = [];
  for (const directory of await listSweepDirectories(root)) {
    const { runs = [], trials = [] } = (await readResults(directory)) ?? {};
    snapshots.push({ directory, runs, trials, ...(await readJournal(directory)) });
  }
  return snapshots;
}

export function listUnfinishedSweeps({
  directory,
  unfinished,
  failed,
}: Pick<SweepSnapshot, "directory" | "unfinished" | "failed">): UnfinishedSweep[] {
  return Object.entries(unfinished).flatMap(([sweep, runs]) =>
    runs > 0
      ? {
          sweep,
          folder: directory,
          runs,
          failed: Object.hasOwn(failed, sweep) ? failed[sweep] : [],
        }
      : [],
  );
}
