/** Atomic, durable file writes (temporary file, fsync, rename) and versioned JSON reads. */
import { randomUUID } from "node:crypto";
import { mkdir, open, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { constants } from "node:os";
import { dirname, join } from "node:path";
import stubbornFs from "stubborn-fs";
import { getErrorMessage, InputError, OperationalError } from "../common/errors.js";

/** Stored files hold users' data or tokens, so only their owner has access. */
const FILE_MODE = 0o600;
const DIRECTORY_MODE = 0o700;
const RENAME_TIMEOUT_MS = 10_000;
const TEMPORARY_FILE_PATTERN = /\.[\da-f-]{36}\.tmp$/;

type FileContents = string | Iterable<Uint8Array>;

/** The subset of a zod schema that is used here, so that this module does not import zod. */
interface Schema<Value> {
  parse(value: unknown): Value;
}

/** Nothing was overwritten, and the same write may succeed later. */
export class DiskFullError extends OperationalError {}

/** The file may be intact, but has another format or cannot be accessed. It must not be replaced. */
class InaccessibleFileError extends InputError {}

/** Retries EPERM, EACCES and EBUSY, which Windows returns while another process has either file open. */
export function renameFile(source: string, destination: string): Promise<void> {
  return stubbornFs.retry.rename({ timeout: RENAME_TIMEOUT_MS })(source, destination);
}

export async function writeFileAtomically(path: string, contents: FileContents): Promise<void> {
  const temporary = `${path}.${randomUUID()}.tmp`;
  try {
    await mkdir(dirname(path), { recursive: true, mode: DIRECTORY_MODE });
    await writeFile(temporary, contents, { mode: FILE_MODE, flush: true });
    await renameFile(temporary, path);
    await syncDirectory(dirname(path));
  } catch (cause) {
    await rm(temporary, { force: true }).catch(() => {});
    const { code, errno = 0 } = cause as NodeJS.ErrnoException;
    // Node has no error code for an exceeded disk quota.
    if (code !== "ENOSPC" && -errno !== constants.errno.EDQUOT) throw cause;
    throw new DiskFullError(`The disk is full: there is no room for ${path}. Free some space.`, {
      cause,
    });
  }
}

/** Deletes the temporary files of interrupted writes in `directory`, non-recursively. */
export async function removeTemporaryFiles(directory: string): Promise<void> {
  for (const name of await listDirectory(directory))
    if (TEMPORARY_FILE_PATTERN.test(name)) await rm(join(directory, name), { force: true });
}

export function writeJson(path: string, value: unknown): Promise<void> {
  return writeFileAtomically(path, `${JSON.stringify(value, null, 2)}\n`);
}

/** Returns undefined if the file is absent. `hint` is appended to the error if it is corrupt. */
export async function readVersionedJson<Value>(
  path: string,
  format: number,
  schema: Schema<Value>,
  hint: string,
): Promise<Value | undefined> {
  const bytes = await ignoreMissingFile(readFile(path));
  if (!bytes) return undefined;
  let value: { format?: unknown } | undefined;
  try {
    value = JSON.parse(new TextDecoder().decode(bytes));
    if (value?.format === format) return schema.parse(value);
  } catch {
    // The errors below cover both invalid JSON and a schema mismatch.
  }
  if (typeof value?.format === "number" && value.format !== format) {
    throw new InaccessibleFileError(
      `${path} has format ${value.format}, and this version of setnet reads format ${format}.`,
    );
  }
  throw new InputError(`${path} is damaged, or was not written by setnet. ${hint}`);
}

export async function listDirectory(directory: string): Promise<string[]> {
  return (await ignoreMissingFile(readdir(directory)))?.sort() ?? [];
}

export async function ignoreMissingFile<Value>(
  operation: Promise<Value>,
): Promise<Value | undefined> {
  try {
    return await operation;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ENOTDIR") return undefined;
    throw new InaccessibleFileError(`A stored file cannot be read: ${getErrorMessage(error)}`);
  }
}

/** False if the file that `operation` reads is missing or corrupt. */
export async function isReadable(operation: Promise<unknown>): Promise<boolean> {
  try {
    return (await operation) !== undefined;
  } catch (error) {
    if (error instanceof InputError && !(error instanceof InaccessibleFileError)) return false;
    throw error;
  }
}

/** A rename is durable only after an fsync of its directory, which Windows does not support. */
async function syncDirectory(directory: string): Promise<void> {
  if (process.platform === "win32") return;
  await using handle = await open(directory, "r");
  await handle.sync();
}
