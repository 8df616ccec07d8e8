/** Removes the files that a crash or a rejected start leaves in an output directory. */
import { existsSync } from "node:fs";
import { rm, rmdir } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import type { RunResult } from "../protocol/api/results.js";
import { listDirectory, removeTemporaryFiles } from "./atomic-files.js";
import { CHECKPOINTS_DIRECTORY, CheckpointStore } from "./checkpoint-store.js";
import { COORDINATOR_FILE } from "./coordinator-file.js";
import { LOCK_DIRECTORY } from "./directory-lock.js";
import { SUBMITTED_DATA_DIRECTORY } from "./journal.js";
import { RUNS_DIRECTORY } from "./results-file.js";
import { MODELS_DIRECTORY } from "./run-artifacts.js";
import { CERTIFICATE_FILE } from "./tls-certificate.js";

/**
 * Deletes temporary files, and the checkpoints of the finished runs in `unindexed`. The caller must
 * hold the directory lock.
 */
export async function removeOrphanedFiles(
  directory: string,
  unindexed: RunResult[],
): Promise<void> {
  const directories = ["", CHECKPOINTS_DIRECTORY, SUBMITTED_DATA_DIRECTORY];
  for (const parent of [MODELS_DIRECTORY, RUNS_DIRECTORY]) {
    for (const name of await listDirectory(join(directory, parent)))
      directories.push(join(parent, name));
  }
  for (const name of directories) await removeTemporaryFiles(join(directory, name));
  for (const { model } of unindexed)
    await new CheckpointStore(directory).removeCheckpoints(basename(model));
}

const STARTUP_FILES = [COORDINATOR_FILE, CERTIFICATE_FILE];

/**
 * Call before a coordinator starts. Returns a function that removes the files and directories
 * created by that start, unless it has stored anything else.
 */
export async function prepareDirectoryRollback(directory: string): Promise<() => Promise<void>> {
  const missing: string[] = [];
  for (let path = resolve(directory); !existsSync(path); path = dirname(path)) {
    if (path === dirname(path)) break;
    missing.push(path);
  }
  const wasEmpty = (await listDirectory(directory)).length === 0;

  async function undo(): Promise<void> {
    const stored = (await listDirectory(directory)).filter((name) => name !== LOCK_DIRECTORY);
    if (!wasEmpty || stored.some((name) => !STARTUP_FILES.includes(name))) return;
    // Throws if another coordinator holds the lock, so that its files are kept.
    await rmdir(join(directory, LOCK_DIRECTORY));
    for (const name of stored) await rm(join(directory, name));
    for (const path of missing) await rmdir(path);
  }
  return () => undo().catch(() => {});
}
