import pLimit from "p-limit";
import { z } from "zod";
import { InputError } from "../common/errors.js";
import type { Engine } from "../kernels/engine.js";
import { type ParseResult, computeConfidence, DEFAULT_CALIBRATION } from "./confidence.js";
import { BatchDecoder } from "./decoding/batch-decoder.js";
import { createDecodeBatches } from "./decoding/decode-batches.js";
import {
  type AttentionMap,
  ParsePipeline,
  type PipelineOptions,
} from "./decoding/parse-pipeline.js";
import {
  type SavedModel,
  createModelLanguage,
  createTokenizer,
  getMinConfidence,
  type ModelConfig,
  modelConfigSchema,
} from "./model-config.js";
import { createWeightLookup } from "./models/parameters.js";
import { getModelDefinition, listInferenceParameters } from "./models/registry.js";
import type { Language } from "./notation/language.js";
import { MAX_UTTERANCE_TOKENS, type Tokens } from "./tokens.js";

export interface InferenceModel {
  /** An empty utterance gives an empty form. Concurrent calls are allowed. */
  parse(utterances: readonly Tokens[], options?: PipelineOptions): Promise<ParseResult[]>;
  /** Cross-attention of the best hypothesis. Undefined if there is none. */
  computeAttentionMap(utterance: Tokens): Promise<AttentionMap | undefined>;
  config: ModelConfig;
  language: Language;
  /** From 0 to 1. */
  computeConfidence(parse: ParseResult): number;
  /** The default confidence threshold. */
  minConfidence: number;
}

function validateUtteranceLength({ length }: Tokens): void {
  if (length <= MAX_UTTERANCE_TOKENS) return;
  throw new InputError(
    `An utterance has ${length} words, and the limit is ${MAX_UTTERANCE_TOKENS}.`,
  );
}

export function createInferenceModel(engine: Engine, saved: SavedModel): InferenceModel {
  const validation = modelConfigSchema.safeParse(saved.description);
  if (!validation.success) {
    throw new InputError(
      `The model's description is damaged:\n${z.prettifyError(validation.error)}`,
    );
  }
  const config = validation.data;
  const { architecture } = config;
  const sizeError = getModelDefinition(architecture).validateArchitecture(architecture);
  if (sizeError) throw new InputError(`The model is damaged. ${sizeError}`);
  const tokenizer = createTokenizer(config);
  if (tokenizer.depthChanges.length !== architecture.targetSize) {
    throw new InputError(
      `The model is damaged: expected targetSize=${architecture.targetSize} target ids, got ${tokenizer.depthChanges.length}.`,
    );
  }
  const weights = createWeightLookup(
    listInferenceParameters(architecture).map(({ name, rows, cols }) => {
      const values = saved.tensors.find((tensor) => tensor.name === name)?.values;
      if (values?.length !== rows * cols) {
        throw new InputError(`The model is damaged: it has no ${rows}x${cols} tensor ${name}.`);
      }
      const tensor = engine.allocate(rows, cols);
      engine.write(tensor, values);
      return [name, tensor];
    }),
  );
  const decoder = new BatchDecoder(engine, config, tokenizer);
  decoder.cacheDecoders(weights);
  const pipeline = new ParsePipeline(decoder, config, tokenizer);

  async function parse(
    utterances: readonly Tokens[],
    options?: PipelineOptions,
  ): Promise<ParseResult[]> {
    utterances.forEach(validateUtteranceLength);
    const { batches, inverseIndices } = createDecodeBatches(utterances);
    const parses: ParseResult[] = [];
    for (const batch of batches) parses.push(...(await pipeline.parse(weights, batch, options)));
    return inverseIndices.map((index) => parses[index]);
  }

  // Decoding allocates from the engine's arena, so calls must not interleave.
  const mutex = pLimit(1);
  return {
    config,
    language: createModelLanguage(config),
    computeConfidence: (parse) =>
      computeConfidence(parse, config.calibration ?? DEFAULT_CALIBRATION),
    minConfidence: getMinConfidence(config),
    parse: (utterances, options) => mutex(() => parse(utterances, options)),
    computeAttentionMap: (utterance) =>
      mutex(() => {
        validateUtteranceLength(utterance);
        return pipeline.computeAttentionMap(weights, utterance);
      }),
  };
}
