/** Decoding and integrity check of a model's two files. Runs in Node and in a browser. */
import { viewAsBytes } from "../common/float-arrays.js";
import type { SavedModel } from "../parser/model-config.js";
import { decodeSafetensors, type NamedTensor } from "./safetensors.js";

export const MODEL_FORMAT_VERSION = 1;

export interface ModelManifest {
  format: number;
  /** SHA-256 of the tensors' bytes, in the architecture's parameter order. */
  weightsSha256: string;
  /** The model configuration. It is validated when the model is instantiated. */
  description: unknown;
}

/** An incremental SHA-256 hasher supplied by the platform. */
interface Sha256 {
  update(bytes: Uint8Array): unknown;
  digest(): Uint8Array;
}

export function hashTensors(tensors: readonly NamedTensor[], sha256: Sha256): string {
  for (const { values } of tensors) sha256.update(viewAsBytes(values));
  return Array.from(sha256.digest(), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/**
 * Throws unless `weights` match the manifest's hash. `sortTensors` restores the hashed order, which
 * other safetensors writers do not preserve.
 */
export function decodeModel(
  manifest: ModelManifest,
  weights: Uint8Array,
  sha256: Sha256,
  sortTensors: (model: SavedModel) => NamedTensor[],
): SavedModel {
  const { description } = manifest;
  const tensors = sortTensors({ description, tensors: decodeSafetensors(weights).tensors });
  const hash = hashTensors(tensors, sha256);
  if (hash !== manifest.weightsSha256)
    throw new Error(`expected weightsSha256 ${manifest.weightsSha256}, got ${hash}`);
  return { description, tensors };
}
