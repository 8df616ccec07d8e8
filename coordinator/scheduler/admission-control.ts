/** Admission control: limits the runs that the coordinator holds in memory. */
import { MAX_MESSAGE_FLOATS } from "../../protocol/wire/channel.js";
import { MAX_CACHED_FLOATS, MAX_CACHED_RUNS } from "./worker-cache-mirror.js";

/** 160 MB of state is admitted regardless of the worker count. */
const ALWAYS_ADMITTED_FLOATS = 40_000_000;
/** Incoming results and outgoing checkpoints need about as much memory again. */
const MAX_MEMORY_FRACTION = 1 / 6;
/** The committed state, an incoming result and an outgoing checkpoint. */
const STATE_COPY_COUNT = 3;

/** Returns an error message if one run alone exceeds the limits. Loading it would crash every start. */
export function validateStateSize(floatCount: number, memoryBytes: number): string | undefined {
  const bytes = floatCount * Float32Array.BYTES_PER_ELEMENT;
  const formatError = (limit: string): string =>
    `its state takes ${formatGigabytes(bytes)}, and ${limit}. Try a smaller model`;
  if (floatCount > MAX_MESSAGE_FLOATS)
    return formatError(
      `the limit is ${formatGigabytes(MAX_MESSAGE_FLOATS * Float32Array.BYTES_PER_ELEMENT)}`,
    );
  if (STATE_COPY_COUNT * bytes <= memoryBytes) return undefined;
  return formatError(
    `the coordinator needs ${STATE_COPY_COUNT} times that, but has ${formatGigabytes(memoryBytes)} of memory`,
  );
}

/** `floatCount` is the total state size of the `runCount` runs. A single run is always admitted. */
export function canAdmitRuns(
  runCount: number,
  floatCount: number,
  workerCount: number,
  memoryBytes: number,
): boolean {
  // Time-slicing more than MAX_CACHED_RUNS runs would thrash each worker's cache.
  if (runCount === 1 || (runCount <= MAX_CACHED_RUNS && floatCount <= ALWAYS_ADMITTED_FLOATS))
    return true;
  // With two cached runs, a worker computes one while the other's state is in transit.
  const runsPerWorker = (2 * floatCount) / runCount <= MAX_CACHED_FLOATS ? 2 : 1;
  const bytes = floatCount * Float32Array.BYTES_PER_ELEMENT;
  return runCount <= runsPerWorker * workerCount && bytes <= MAX_MEMORY_FRACTION * memoryBytes;
}

function formatGigabytes(bytes: number): string {
  return `${(bytes / 1e9).toFixed(1)} GB`;
}
