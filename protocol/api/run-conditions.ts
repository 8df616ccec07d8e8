/** Distinguishes runs with equal requests by evaluation split and dataset hash. */
import type { RunStatus } from "./status.js";

const HASH_DIGITS = 6;

type RunConditionFields = Pick<RunStatus, "dataset" | "scoredOn" | "dataHash"> & {
  trial?: boolean;
};

export function abbreviateHash(hash: string): string {
  return hash.slice(0, HASH_DIGITS);
}

/**
 * Returns a function that lists the conditions in which a run differs from others of `runs` on its
 * dataset, such as "scored on dev" or "data 1a2b3c". Runs with different lists must not be averaged.
 */
export function createConditionLister(
  runs: readonly RunConditionFields[],
): (run: RunConditionFields) => string[] {
  const hashesByDataset = new Map<string, Map<string, Set<string>>>();
  for (const { dataset, scoredOn, dataHash, trial } of runs) {
    if (trial) continue;
    const hashesBySplit = hashesByDataset.get(dataset) ?? new Map<string, Set<string>>();
    const hashes = hashesBySplit.get(scoredOn) ?? new Set<string>();
    if (dataHash) hashes.add(dataHash);
    hashesByDataset.set(dataset, hashesBySplit.set(scoredOn, hashes));
  }
  return ({ dataset, scoredOn, dataHash, trial }) => {
    if (trial) return [];
    const hashesBySplit = hashesByDataset.get(dataset)!;
    const hasVersions = dataHash && hashesBySplit.get(scoredOn)!.size > 1;
    return [
      ...(hashesBySplit.size > 1 ? [`scored on ${scoredOn}`] : []),
      ...(hasVersions ? [`data ${abbreviateHash(dataHash)}`] : []),
    ];
  };
}

/** Appends each run's conditions to its title, and its id if the title is still not unique. */
export function disambiguateTitles(runs: readonly RunStatus[]): RunStatus[] {
  const listConditions = createConditionLister(runs);
  const titles = runs.map((run) => [run.title, ...listConditions(run)].join(", "));
  const runsByTitle = Map.groupBy(runs, (_, index) => titles[index]);
  return runs.map((run, index) => {
    const isUnique = runsByTitle.get(titles[index])!.length === 1;
    const title = isUnique ? titles[index] : `${titles[index]}, id ${abbreviateHash(run.id)}`;
    return title === run.title ? run : { ...run, title };
  });
}
