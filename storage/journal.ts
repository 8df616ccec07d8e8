/** `journal.json`: the persistent state of a sweep directory, other than its results. */
import { createHash } from "node:crypto";
import { rm, rmdir } from "node:fs/promises";
import { join } from "node:path";
import * as z from "zod";
import { InputError } from "../common/errors.js";
import type { RunStatus } from "../protocol/api/status.js";
import { customDataSchema, sweepSchema, type Sweep } from "../protocol/api/sweep.js";
import { listDirectory, readVersionedJson, writeJson } from "./atomic-files.js";

const FORMAT_VERSION = 1;
const JOURNAL_FILE = "journal.json";
export const SUBMITTED_DATA_DIRECTORY = "submitted";
const DATA_FILE_NAME = /^[\da-f]{64}\.json$/;
const RECOVERY_HINT =
  "Move it away, and submit again any sweep that is unfinished: no result is lost.";

/** The journal is rewritten every few seconds, so custom data is stored separately, by hash. */
const journalEntrySchema = sweepSchema
  .omit({ data: true })
  .extend({ dataHash: z.hex().optional() });

/** Enough to show an ended sweep's status without loading its data or planning it. */
const endedSweepSchema = sweepSchema.pick({ name: true, split: true }).extend({
  state: z.enum(["done", "cancelled"]),
  runCount: z.int(),
  progress: z.number(),
  runs: z
    .array(z.looseObject({ id: z.string() }))
    .transform((runs) => runs as unknown as RunStatus[]),
  /** The submissions of a cancelled sweep, for `setnet resume`. */
  submitted: z.array(journalEntrySchema).default([]),
});

const runCountersSchema = z.object({
  step: z.int(),
  progress: z.number(),
  aggregatedSteps: z.int(),
  /** The number of pseudo-labels that workers returned from `label` tasks. */
  shardedLabels: z.int(),
  retriedTasks: z.int(),
});

const journalSchema = z.object({
  /** Keyed by sweep name. */
  wallSeconds: z.record(z.string(), z.number()),
  /** Submitted sweeps that are neither done nor cancelled. A restarted coordinator resumes them. */
  submitted: z.array(journalEntrySchema),
  /** Number of remaining runs, by sweep name. */
  unfinished: z.record(z.string(), z.int()).default({}),
  /** The remaining runs that had failed, by sweep name. */
  failed: z
    .record(z.string(), z.array(z.object({ title: z.string(), error: z.string() })))
    .default({}),
  /** Progress of unfinished runs by id, shown in the status until their checkpoints are loaded. */
  runCounts: z.record(z.string(), runCountersSchema).optional(),
  /** Whether the submitted sweeps wait for `setnet resume`. */
  paused: z.boolean().optional(),
  /** Submissions on named datasets, kept while a finished run has unverified results, to retrain it. */
  retained: z.array(journalEntrySchema).optional(),
  /** The sweep's final status, kept until it is submitted again. */
  ended: endedSweepSchema.optional(),
});

export type Journal = z.infer<typeof journalSchema>;
export type RunCounters = z.infer<typeof runCountersSchema>;
export type JournalEntry = z.infer<typeof journalEntrySchema>;

export async function readJournal(sweepDirectory: string): Promise<Journal> {
  const path = join(sweepDirectory, JOURNAL_FILE);
  const journal = await readVersionedJson(path, FORMAT_VERSION, journalSchema, RECOVERY_HINT);
  return journal ?? { wallSeconds: {}, submitted: [], unfinished: {}, failed: {} };
}

export function writeJournal(sweepDirectory: string, journal: Journal): Promise<void> {
  return writeJson(join(sweepDirectory, JOURNAL_FILE), { format: FORMAT_VERSION, ...journal });
}

const getSubmittedDataPath = (sweepDirectory: string, hash: string): string =>
  join(sweepDirectory, SUBMITTED_DATA_DIRECTORY, `${hash}.json`);

/** Writes the sweep's custom data, if any, to a separate file. */
export async function createJournalEntry(
  sweepDirectory: string,
  { data, ...sweep }: Sweep,
): Promise<JournalEntry> {
  if (!data) return sweep;
  const dataHash = createHash("sha256").update(JSON.stringify(data)).digest("hex");
  await writeJson(getSubmittedDataPath(sweepDirectory, dataHash), { format: FORMAT_VERSION, data });
  return { ...sweep, dataHash };
}

export async function readSubmittedSweep(
  sweepDirectory: string,
  { dataHash, ...sweep }: JournalEntry,
): Promise<Sweep> {
  if (!dataHash) return sweep;
  const path = getSubmittedDataPath(sweepDirectory, dataHash);
  const schema = z.object({ data: customDataSchema });
  const file = await readVersionedJson(path, FORMAT_VERSION, schema, RECOVERY_HINT);
  if (!file) throw new InputError(`${path} is missing. Submit the sweep again.`);
  return { ...sweep, data: file.data };
}

/** Deletes the data files that `entries` do not refer to, and no file that setnet did not write. */
export async function removeSubmittedData(
  sweepDirectory: string,
  entries: JournalEntry[],
): Promise<void> {
  const directory = join(sweepDirectory, SUBMITTED_DATA_DIRECTORY);
  const names = await listDirectory(directory);
  const keptNames = new Set(entries.map(({ dataHash }) => `${dataHash}.json`));
  const unusedNames = names.filter((name) => DATA_FILE_NAME.test(name) && !keptNames.has(name));
  for (const name of unusedNames) await rm(join(directory, name), { force: true });
  if (names.length > 0 && unusedNames.length === names.length) await rmdir(directory);
}
