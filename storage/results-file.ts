/** `results.json`, and the per-run `result.json` files from which it can be rebuilt. */
import { join } from "node:path";
import * as z from "zod";
import {
  RESULTS_FORMAT_VERSION,
  sweepResultsSchema,
  runResultSchema,
  type SweepResults,
  type RunResult,
} from "../protocol/api/results.js";
import { listDirectory, readVersionedJson, writeJson } from "./atomic-files.js";

const RESULTS_FILE = "results.json";
const RUN_RESULT_FILE = "result.json";
export const RUNS_DIRECTORY = "runs";

const runResultFileSchema = z.object({ result: runResultSchema });

/** Undefined if the sweep has stored none. */
export function readResults(directory: string): Promise<SweepResults | undefined> {
  const hint = `Move it away and train again: it is then rebuilt from ${RUNS_DIRECTORY}/, and no finished run is repeated.`;
  const path = join(directory, RESULTS_FILE);
  return readVersionedJson(path, RESULTS_FORMAT_VERSION, sweepResultsSchema, hint);
}

export function writeResults(directory: string, results: SweepResults): Promise<void> {
  return writeJson(join(directory, RESULTS_FILE), results);
}

/** The commit point: a run is finished once this file exists. */
export function writeRunResult(
  directory: string,
  runName: string,
  result: RunResult,
): Promise<void> {
  const path = join(directory, RUNS_DIRECTORY, runName, RUN_RESULT_FILE);
  return writeJson(path, { format: RESULTS_FORMAT_VERSION, result });
}

/** The finished runs missing from `indexed`, after a crash or the loss of `results.json`. */
export async function readUnindexedResults(
  directory: string,
  indexed: readonly RunResult[],
): Promise<RunResult[]> {
  const indexedNames = new Set(indexed.map(({ model }) => model.split("/").at(-1)));
  const results: RunResult[] = [];
  for (const name of await listDirectory(join(directory, RUNS_DIRECTORY))) {
    if (indexedNames.has(name)) continue;
    const path = join(directory, RUNS_DIRECTORY, name, RUN_RESULT_FILE);
    const hint = "Move it away, and that run is trained again.";
    const file = await readVersionedJson(path, RESULTS_FORMAT_VERSION, runResultFileSchema, hint);
    if (file) results.push(file.result);
  }
  return results;
}
