import { InputError } from "../../common/errors.js";
import type { SelectedEngine } from "./engine-loader.js";
import { type EngineChoice, EngineUnavailableError, selectEngine } from "./select-engine.js";

export type { EngineChoice };

export interface EngineRequest {
  engine: EngineChoice;
  /** The index of the GPU to use, or `none` to keep `auto` on the CPU. */
  gpu?: number | "none";
}

/** Like `selectEngine`, but reports an unavailable engine as an `InputError`. */
export async function createRequestedEngine(request: EngineRequest): Promise<SelectedEngine> {
  try {
    return await selectEngine(request.engine, { gpu: request.gpu });
  } catch (error) {
    throw error instanceof EngineUnavailableError ? new InputError(error.message) : error;
  }
}
