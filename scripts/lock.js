/** A PID lock file for installs and builds. Uses only Node built-ins, since it guards `npm install`. */
import { linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ROOT } from "./root.js";

const RETRY_INTERVAL_MS = 200;

export async function withLock(name, callback) {
  const lockPath = join(ROOT, "dist", `${name}.lock`);
  mkdirSync(join(ROOT, "dist"), { recursive: true });
  while (!tryAcquireLock(lockPath)) {
    if (isOwnerDead(lockPath)) rmSync(lockPath, { force: true });
    else await sleep(RETRY_INTERVAL_MS);
  }
  try {
    return await callback();
  } finally {
    rmSync(lockPath, { force: true });
  }
}

/** A hard link is created atomically with its contents, so a lock file always holds a PID. */
function tryAcquireLock(lockPath) {
  const temporaryPath = `${lockPath}.${process.pid}`;
  writeFileSync(temporaryPath, String(process.pid));
  try {
    linkSync(temporaryPath, lockPath);
    return true;
  } catch (error) {
    if (error.code !== "EEXIST") throw error;
    return false;
  } finally {
    rmSync(temporaryPath);
  }
}

function isOwnerDead(lockPath) {
  try {
    process.kill(Number(readFileSync(lockPath, "utf8")), 0);
    return false;
  } catch (error) {
    return error.code === "ESRCH";
  }
}
