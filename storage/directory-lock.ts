/**
 * Exclusive lock on an output directory.
 *
 * Each contender writes its own lock file and then reads the others, so at most one succeeds. A lock
 * file names a port on which its process listens. The OS closes that port on any exit, so a stale
 * lock is detected immediately, even after PID reuse. A lock that cannot be probed (unreadable, or
 * from another machine or container) is live while its holder updates its mtime. A holder that was
 * suspended past that timeout detects the takeover at its next heartbeat.
 */
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFile, readlink, rm, stat, utimes } from "node:fs/promises";
import { type AddressInfo, connect, createServer } from "node:net";
import { hostname } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { getErrorMessage, InputError } from "../common/errors.js";
import { DiskFullError, ignoreMissingFile, listDirectory, writeJson } from "./atomic-files.js";

const LOCK_FORMAT_VERSION = 1;
export const LOCK_DIRECTORY = ".lock";
const LOOPBACK = "127.0.0.1";
const LOCK_HEARTBEAT_MS = 1000;
const REMOTE_LOCK_TIMEOUT_MS = 20_000;

interface LockRecord {
  hostname: string;
  /** Identifies the namespace in which `pid` and `port` are valid. */
  system: string;
  pid: number;
  port: number;
}

interface LockHolder {
  description: string;
  /** The lock file's mtime. Set only if the holder cannot be probed. */
  lastHeartbeatAt?: number;
}

interface LockCallbacks {
  /** Called before waiting up to `REMOTE_LOCK_TIMEOUT_MS` for a remote holder's heartbeat. */
  onWait?(message: string): void;
  /** Called if the lock file was deleted. The caller must stop writing to the directory. */
  onLost?(message: string): void;
}

/** Returns a function that releases the lock. */
export async function lockDirectory(
  directory: string,
  { onWait, onLost }: LockCallbacks = {},
): Promise<() => Promise<void>> {
  const livenessServer = createServer((socket) => socket.destroy()).listen(0, LOOPBACK);
  await once(livenessServer, "listening");
  const { port } = livenessServer.address() as AddressInfo;
  const lockPath = join(directory, LOCK_DIRECTORY, `${randomUUID()}.json`);
  let heartbeatTimer: NodeJS.Timeout | undefined;
  const release = async (): Promise<void> => {
    clearInterval(heartbeatTimer);
    livenessServer.close();
    // If the deletion fails, the remaining lock file is stale and harmless.
    await rm(lockPath).catch(() => {});
  };
  const refreshLock = (): Promise<void> =>
    utimes(lockPath, new Date(), new Date()).catch(({ code }: NodeJS.ErrnoException) => {
      if (code !== "ENOENT" || !livenessServer.listening) return;
      void release();
      onLost?.(
        `This coordinator has lost its lock on ${directory}: the output directory was deleted or moved, or another coordinator has taken it over.`,
      );
    });

  try {
    const system = await getSystemId();
    const record: LockRecord = { hostname: hostname(), system, pid: process.pid, port };
    await writeJson(lockPath, { format: LOCK_FORMAT_VERSION, ...record });
    heartbeatTimer = setInterval(refreshLock, LOCK_HEARTBEAT_MS);
    for (const path of await listLockFiles(directory)) {
      if (path === lockPath) continue;
      const holder = await findLiveHolder(path, onWait);
      if (holder) {
        throw new InputError(
          `Another coordinator (${holder.description}) is using ${directory}. Stop it, give it the sweep with \`setnet submit\`, or choose another --out.`,
        );
      }
      await rm(path, { force: true });
    }
    return async () => {
      await refreshLock();
      await release();
    };
  } catch (error) {
    await release();
    if (error instanceof InputError || error instanceof DiskFullError) throw error;
    throw new InputError(`The directory ${directory} cannot be written: ${getErrorMessage(error)}`);
  }
}

export async function isDirectoryLocked(directory: string): Promise<boolean> {
  const holders = await Promise.all((await listLockFiles(directory)).map(readLockHolder));
  return holders.some((holder) => holder !== undefined);
}

async function listLockFiles(directory: string): Promise<string[]> {
  const names = await listDirectory(join(directory, LOCK_DIRECTORY));
  return names
    .filter((name) => name.endsWith(".json"))
    .map((name) => join(directory, LOCK_DIRECTORY, name));
}

/**
 * Waits for a heartbeat, since a requeued job or a replaced pod finds its predecessor's recent lock.
 */
async function findLiveHolder(
  path: string,
  onWait: LockCallbacks["onWait"],
): Promise<LockHolder | undefined> {
  const first = await readLockHolder(path);
  if (first?.lastHeartbeatAt === undefined) return first;
  onWait?.(`Waiting to see whether the last coordinator (${first.description}) still runs.`);
  // Uses a local deadline, since the holder's clock may be ahead.
  const deadline = performance.now() + REMOTE_LOCK_TIMEOUT_MS;
  while (performance.now() < deadline) {
    await sleep(LOCK_HEARTBEAT_MS / 4);
    const holder = await readLockHolder(path);
    if (holder?.lastHeartbeatAt !== first.lastHeartbeatAt) return holder;
  }
  return undefined;
}

/** Undefined if the lock file is stale or missing. */
async function readLockHolder(path: string): Promise<LockHolder | undefined> {
  let description = `lock file ${path}`;
  try {
    const record: LockRecord = JSON.parse(await readFile(path, "utf8"));
    description = `process ${record.pid} on ${record.hostname}`;
    if (record.system === (await getSystemId())) {
      return isProcessRunning(record.pid) && (await isPortListening(record.port))
        ? { description }
        : undefined;
    }
  } catch {
    // A failed read or probe does not prove staleness, so fall back to the mtime.
  }
  const modifiedAt = (await ignoreMissingFile(stat(path)))?.mtimeMs;
  const isFresh = modifiedAt !== undefined && Date.now() - modifiedAt < REMOTE_LOCK_TIMEOUT_MS;
  return isFresh ? { description, lastHeartbeatAt: modifiedAt } : undefined;
}

async function isPortListening(port: number): Promise<boolean> {
  const socket = connect(port, LOOPBACK);
  try {
    await once(socket, "connect");
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ECONNREFUSED") return false;
    throw error;
  } finally {
    socket.destroy();
  }
}

/** Containers may share a host name and a directory, but not network or PID namespaces. */
async function getSystemId(): Promise<string> {
  const linuxIdReads = [
    readFile("/proc/sys/kernel/random/boot_id", "utf8"),
    readlink("/proc/self/ns/net"),
    readlink("/proc/self/ns/pid"),
  ];
  const ids = await Promise.all(linuxIdReads.map((read) => read.catch(() => "")));
  return [hostname(), ...ids].join(" ");
}

function isProcessRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}
