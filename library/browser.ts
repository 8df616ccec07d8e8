/** The `setnet/browser` export, for a page or a Web Worker. The build bundles it into one module. */
import { sha256 } from "@noble/hashes/sha2.js";
import { getErrorMessage, InputError } from "../common/errors.js";
import { createParser } from "../inference/create-parser.js";
import type { Parser } from "../inference/public-types.js";
import { createInferenceModel } from "../parser/inference-model.js";
import { type SavedModel, sortTensors } from "../parser/model-config.js";
import { MODEL_CONFIG_FILE, WEIGHTS_FILE } from "../storage/model-file-names.js";
import { decodeModel, MODEL_FORMAT_VERSION, type ModelManifest } from "../storage/model-format.js";
import "../worker-browser/thread/disable-zod-jit.js";
import { createWasmEngine } from "../worker-browser/thread/wasm-engine.js";

export type * from "../inference/public-types.js";
export { InputError };

/** `model` is the URL of the directory that holds `model.json`. It may be relative to the page. */
export async function loadParser(model: string | URL): Promise<Parser> {
  const [engine, saved] = await Promise.all([createWasmEngine(), fetchModel(String(model))]);
  return createParser(createInferenceModel(engine, saved));
}

async function fetchModel(directoryUrl: string): Promise<SavedModel> {
  const fetchFile = async (name: string): Promise<Response> => {
    // Insert the name before the query string, which may hold an access signature.
    const response = await fetch(directoryUrl.replace(/\/?(?=[?#]|$)/, `/${name}`));
    if (!response.ok) throw new Error(`HTTP ${response.status} for ${name}`);
    return response;
  };
  try {
    const [config, weights] = await Promise.all([MODEL_CONFIG_FILE, WEIGHTS_FILE].map(fetchFile));
    const manifest: ModelManifest = await config.json();
    if (manifest.format !== MODEL_FORMAT_VERSION)
      throw new Error(`expected format ${MODEL_FORMAT_VERSION}, got ${manifest.format}`);
    const bytes = new Uint8Array(await weights.arrayBuffer());
    return decodeModel(manifest, bytes, sha256.create(), sortTensors);
  } catch (cause) {
    throw new InputError(
      `Cannot load the model at ${directoryUrl}: ${getErrorMessage(cause)}. Name a directory with the ${MODEL_CONFIG_FILE} and ${WEIGHTS_FILE} of one model.`,
      { cause },
    );
  }
}
