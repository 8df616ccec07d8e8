import { readModel } from "../storage/model-store.js";
import { createInferenceModel, type InferenceModel } from "../parser/inference-model.js";
import { createRequestedEngine, type EngineChoice } from "../kernels/node/engine-request.js";
import { loadOptionsSchema, validatePath } from "./argument-schemas.js";
import { validateArgument } from "./option-schemas.js";
import { createParser } from "./create-parser.js";
import type { Parser } from "./public-types.js";

export interface LoadOptions {
  /** By default the fastest CPU engine: GPU initialization takes longer than most parsing does. */
  engine?: EngineChoice;
  /** Receives a notice of which model is used, if the directory has several. */
  onNotice?(message: string): void;
}

export async function loadModel(
  directory: string,
  { engine, onNotice }: LoadOptions,
): Promise<InferenceModel> {
  const saved = await readModel(directory, onNotice);
  const created = await createRequestedEngine(
    engine ? { engine } : { engine: "auto", gpu: "none" },
  );
  return createInferenceModel(created.engine, saved);
}

/** `model` is a model directory, or a sweep directory, whose newest model is loaded. */
export async function loadParser(model: string | URL, options: LoadOptions = {}): Promise<Parser> {
  validateArgument(loadOptionsSchema, options, "options");
  return createParser(await loadModel(validatePath(model, "model"), options));
}
