import { z } from "zod";
import { sortBy } from "../common/collections.js";
import { MAX_BEAM_WIDTH } from "../kernels/engine.js";
import { calibrationSchema, FALLBACK_MIN_CONFIDENCE } from "./confidence.js";
import { architectureSchema, listInferenceParameters } from "./models/registry.js";
import type { EntityRule } from "./notation/entity-mentions.js";
import { createLanguage, type Language } from "./notation/language.js";
import { compactTokenizerSchema, createCompactTokenizer } from "./tokenizers/compact-tokenizer.js";
import { SubwordTokenizer, subwordTokenizerSchema } from "./tokenizers/subword-tokenizer.js";
import type { Tokenizer } from "./tokenizers/tokenizer.js";
import { createWordTokenizer, wordTokenizerSchema } from "./tokenizers/word-tokenizer.js";
import { delexicalizerSchema } from "./values/delexicalizer.js";

/** Everything that inference needs except the weights. Every key is stored in model.json. */
export const modelConfigSchema = z.object({
  architecture: architectureSchema,
  /** The tokenizer's config. */
  coding: z.discriminatedUnion("kind", [
    wordTokenizerSchema,
    compactTokenizerSchema,
    subwordTokenizerSchema,
  ]),
  beam: z.int().min(1).max(MAX_BEAM_WIDTH),
  maxTokens: z.int().positive(),
  unorderedOperators: z.array(z.string()),
  /** The delexicalizer's config. Only custom-data models have one. */
  surface: delexicalizerSchema.optional(),
  calibration: calibrationSchema.optional(),
  /** The default confidence threshold, tuned on held-out parses. */
  minConfidence: z.number().min(0).max(1).optional(),
});

export type ModelConfig = z.infer<typeof modelConfigSchema>;

/** 0 for a benchmark model, which always returns its best parse. */
export function getMinConfidence({ minConfidence, surface }: ModelConfig): number {
  return minConfidence ?? (surface ? FALLBACK_MIN_CONFIDENCE : 0);
}

export function getEntityRule({ coding }: ModelConfig): EntityRule | undefined {
  return coding.kind === "subword" ? coding.entityRule : undefined;
}

/** The words and subwords that have a source id. */
export function getSourceVocabulary({ coding }: ModelConfig): string[] {
  if (coding.kind !== "subword") return coding.words;
  return (coding.source ?? coding.target).map((symbol) => symbol.trim());
}

export function createModelLanguage(config: ModelConfig): Language {
  const { surface, unorderedOperators } = config;
  return createLanguage(surface ?? { unorderedOperators, entityRule: getEntityRule(config) });
}

export function createTokenizer({ coding }: ModelConfig): Tokenizer {
  if (coding.kind === "subword") return new SubwordTokenizer(coding);
  return coding.kind === "plain" ? createWordTokenizer(coding) : createCompactTokenizer(coding);
}

export interface SavedModel {
  /** An unvalidated `ModelConfig`, as plain JSON. */
  description: unknown;
  tensors: { name: string; shape: [number, number]; values: Float32Array }[];
}

/**
 * Sorts `tensors` into the architecture's parameter order, in which setnet writes and hashes them.
 * An invalid `description` leaves the order unchanged: `createInferenceModel` reports it.
 */
export function sortTensors({ description, tensors }: SavedModel): SavedModel["tensors"] {
  const { data } = modelConfigSchema.pick({ architecture: true }).safeParse(description);
  const names = data ? listInferenceParameters(data.architecture).map(({ name }) => name) : [];
  return sortBy(tensors, ({ name }) => names.indexOf(name));
}
