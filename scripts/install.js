/** Installs the locked dependencies if any is missing or outdated. Uses only Node built-ins. */
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { withLock } from "./lock.js";
import { ROOT } from "./root.js";

const INSTALL_COMMAND = "npm install --no-save --include=dev --no-audit --no-fund --loglevel=error";

function readLockedPackages(lockFile) {
  const path = join(ROOT, lockFile);
  return existsSync(path) ? JSON.parse(readFileSync(path, "utf8")).packages : {};
}

function isInstalled() {
  // npm writes this file last, so an interrupted install does not count.
  const installed = readLockedPackages("node_modules/.package-lock.json");
  const locked = readLockedPackages("package-lock.json");
  return Object.keys({ ...locked[""].dependencies, ...locked[""].devDependencies })
    .map((name) => `node_modules/${name}`)
    .every((path) => installed[path]?.version === locked[path].version);
}

export async function install() {
  if (isInstalled()) return;
  await withLock("install", () => {
    if (isInstalled()) return;
    console.error("Installing dependencies...");
    // A shell, because npm is a batch file on Windows. Its output is a log, so it goes to stderr.
    const { status } = spawnSync(INSTALL_COMMAND, {
      cwd: ROOT,
      shell: true,
      stdio: ["ignore", 2, 2],
    });
    if (status === 0) return;
    console.error(`\`${INSTALL_COMMAND}\` failed. Check the network, then try again.`);
    process.exit(1);
  });
}
