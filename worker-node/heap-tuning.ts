import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { clamp } from "../common/math.js";

const HEADROOM_BYTES = 64 * 2 ** 20;
const GROWTH_PERCENT = { min: 30, max: 250 };
const UPDATE_INTERVAL_MS = 1000;

let updateTimer: NodeJS.Timeout | undefined;

/**
 * V8 counts each step's tensor buffers against the old generation's limit, so on a small heap it
 * runs a full collection every few split steps. With headroom, cheap scavenges free them instead.
 * V8 accepts headroom only as a percentage of the heap, so that is recomputed as the heap grows.
 * Delete this when V8 stops counting young buffers.
 */
export function configureHeapGrowth(): void {
  const updateGrowthPercent = (): void => {
    const targetPercent = (100 * HEADROOM_BYTES) / getHeapStatistics().used_heap_size;
    const percent = Math.round(clamp(targetPercent, GROWTH_PERCENT.min, GROWTH_PERCENT.max));
    setFlagsFromString(`--heap-growing-percent=${percent}`);
  };
  updateGrowthPercent();
  updateTimer ??= setInterval(updateGrowthPercent, UPDATE_INTERVAL_MS).unref();
}
