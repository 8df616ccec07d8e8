/** Replaces an engine whose GPU device is lost, and abandons a GPU that is lost repeatedly. */
import type { Engine } from "../kernels/engine.js";

const MAX_DEVICE_LOSSES = 3;
/** Earlier losses do not count: a laptop loses its device whenever it is suspended. */
const LOSS_WINDOW_MS = 10 * 60_000;

export interface DeviceLoss {
  message: string;
  /** Whether the device was lost too often, so that the next engine must not use the GPU. */
  isPersistent: boolean;
}

/** Calls `run` with a new engine after each device loss, until it resolves or fails otherwise. */
export async function runWithEngineRecovery(
  createEngine: (loss?: DeviceLoss) => Promise<Engine>,
  run: (engine: Engine) => Promise<void>,
): Promise<void> {
  let lossTimes: number[] = [];
  let loss: DeviceLoss | undefined;
  for (;;) {
    const engine = await createEngine(loss);
    try {
      return await run(engine);
    } catch (error) {
      const failure = await Promise.race([engine.failed, undefined]);
      if (!failure) throw error;
      const now = Date.now();
      lossTimes = [...lossTimes.filter((time) => now - time < LOSS_WINDOW_MS), now];
      loss = { message: failure.message, isPersistent: lossTimes.length >= MAX_DEVICE_LOSSES };
    } finally {
      engine.dispose();
    }
  }
}
