/** Process statistics from Linux's /proc. */
import { readFileSync } from "node:fs";

const TICKS_PER_SECOND = 100;

/** Returns the peak resident set size, or undefined if the process has exited. */
export function readPeakMegabytes(pid) {
  try {
    const [, kibibytes] = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"));
    return Math.round((kibibytes * 1024) / 1e6);
  } catch {
    return undefined;
  }
}

/** Returns the user and system time of all threads. */
export function readCpuSeconds(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ");
  return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
}

export function listChildPids(pid) {
  try {
    return readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").match(/\d+/g) ?? [];
  } catch {
    return [];
  }
}
