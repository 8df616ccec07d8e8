import { z } from "zod";
import { InputError } from "../../common/errors.js";
import type { Architecture } from "./architecture.js";
import {
  type EmbeddingConfig,
  type SequenceSide,
  embeddingConfigSchema,
  getEmbeddingTableSizes,
  getVocabularySize,
} from "./embedding-tables.js";
import { lstmModel } from "./lstm/definition.js";
import type { ModelDefinition } from "./model-definition.js";
import { addNamePrefix, type ParameterSpec } from "./parameters.js";
import { transformerModel } from "./transformer/definition.js";

export const MODELS: Record<string, ModelDefinition> = {
  lstm: lstmModel,
  transformer: transformerModel,
};

export const MODEL_NAMES = Object.keys(MODELS);

export const DEFAULT_MODEL = "lstm";

const positiveIntSchema = z.int().positive();

const modelSizesSchema = z.object({
  model: z.enum(MODEL_NAMES),
  embedding: positiveIntSchema,
  hidden: positiveIntSchema,
  layers: positiveIntSchema.default(1),
  heads: positiveIntSchema.default(1),
  members: positiveIntSchema.default(1),
});

export const architectureSchema = modelSizesSchema.extend(embeddingConfigSchema.shape);

export function getModelDefinition({ model }: Architecture): ModelDefinition {
  return MODELS[model];
}

/** Takes the dimensions from a run's `settings`. Throws an `InputError` if they are invalid. */
export function createArchitecture(settings: object, embeddings: EmbeddingConfig): Architecture {
  const architecture = { ...modelSizesSchema.parse(settings), ...embeddings };
  const sizeError = getModelDefinition(architecture).validateArchitecture(architecture);
  if (sizeError) throw new InputError(sizeError);
  return architecture;
}

export function isSourceEmbedding({ name }: ParameterSpec): boolean {
  return /^\d+\.(source|shared)$/.test(name);
}

export function listHeadParameters(
  architecture: Architecture,
  name: string,
  side: SequenceSide,
): ParameterSpec[] {
  return addNamePrefix(
    `${name}.readout`,
    getModelDefinition(architecture).listOutputHeadParameters(
      architecture,
      getVocabularySize(architecture, side),
    ),
  );
}

function listDecoderParameters(
  architecture: Architecture,
  name: string,
  side: SequenceSide,
): ParameterSpec[] {
  const body = addNamePrefix(
    `${name}.trunk`,
    getModelDefinition(architecture).listDecoderBodyParameters(architecture),
  );
  return [...body, ...listHeadParameters(architecture, name, side)];
}

/**
 * A decoder for an auxiliary task. It is initialized as a copy of the parsing decoder, so that
 * their encoder gradients are more similar.
 */
export function listAuxiliaryDecoderParameters(
  architecture: Architecture,
  name: string,
  side: SequenceSide,
): ParameterSpec[] {
  return listDecoderParameters(architecture, name, side).map((parameter) => ({
    ...parameter,
    initFrom: parameter.name.replace(name, "0.parser"),
  }));
}

/** Each ensemble member's encoder, embedding tables and parsing decoder. */
export function listInferenceParameters(architecture: Architecture): ParameterSpec[] {
  const model = getModelDefinition(architecture);
  return Array.from({ length: architecture.members }, (_, member) => [
    ...addNamePrefix(`${member}.encoder`, model.listEncoderParameters(architecture)),
    ...[...getEmbeddingTableSizes(architecture)].map(([table, rows]) => ({
      name: `${member}.${table}`,
      rows,
      cols: architecture.embedding,
      initRange: model.getInitRange(table, architecture),
    })),
    ...listDecoderParameters(architecture, `${member}.parser`, "target"),
  ]).flat();
}
