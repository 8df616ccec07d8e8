import { OperationalError } from "../common/errors.js";
import type { Engine } from "../kernels/engine.js";
import { type EngineRequest, createRequestedEngine } from "../kernels/node/engine-request.js";
import { runWithEngineRecovery } from "../worker-core/engine-recovery.js";

/** Calls `run` with a new engine after each device loss. `auto` falls back to the CPU if losses persist. */
export function runOnEngine(
  request: EngineRequest,
  onEngine: (name: string, reason: string) => unknown,
  run: (engine: Engine) => Promise<void>,
): Promise<void> {
  return runWithEngineRecovery(async (loss) => {
    if (loss?.isPersistent && request.engine !== "auto") {
      throw new OperationalError(
        `--engine ${request.engine} failed repeatedly: ${loss.message}. --engine auto falls back to the CPU.`,
      );
    }
    const { engine, reason } = await createRequestedEngine(
      loss?.isPersistent ? { ...request, gpu: "none" } : request,
    );
    await onEngine(engine.name, loss ? `${reason}; restarted after ${loss.message}` : reason);
    return engine;
  }, run);
}
