/** SETNet's model: a bidirectional LSTM encoder, and LSTM decoders with Luong's dot attention. */
import type { Architecture } from "../architecture.js";
import type { ModelDefinition } from "../model-definition.js";
import type { ParameterSpec } from "../parameters.js";
import { LstmNetwork } from "./network.js";

/** The WebGPU kernel keeps the hidden state in workgroup memory. */
const MAX_HIDDEN_SIZE = 1024;
const WEIGHT_INIT_RANGE = 0.08;
const EMBEDDING_INIT_RANGES = { source: 1, target: 0.3, shared: 0.5 };

function createWeightSpecs(shapes: Record<string, [number, number]>): ParameterSpec[] {
  const initRange = WEIGHT_INIT_RANGE;
  return Object.entries(shapes).map(([name, [rows, cols]]) => ({ name, rows, cols, initRange }));
}

function listLstmParameters(
  { embedding, hidden }: Architecture,
  directions: number,
): ParameterSpec[] {
  return createWeightSpecs({
    input: [4 * hidden, embedding],
    bias: [1, 4 * hidden],
    recurrent: [4 * hidden, hidden / directions],
  });
}

export const lstmModel: ModelDefinition = {
  defaults: {},
  getTrainingDefaults: (paperSettings) => ({
    embedding: Math.min(100, paperSettings.hidden),
    ...paperSettings,
  }),
  validateArchitecture({ pointers, hidden }) {
    if (pointers) return "The LSTM cannot point at words: copy needs --model transformer.";
    return hidden > MAX_HIDDEN_SIZE
      ? `An LSTM's hidden can be at most ${MAX_HIDDEN_SIZE}, not ${hidden}.`
      : undefined;
  },
  getInitRange: (table) => EMBEDDING_INIT_RANGES[table],
  listEncoderParameters: (architecture) => listLstmParameters(architecture, 2),
  listDecoderBodyParameters: (architecture) => listLstmParameters(architecture, 1),
  listOutputHeadParameters: ({ embedding, hidden }, vocabularySize) =>
    createWeightSpecs({
      state: [embedding, hidden],
      context: [embedding, hidden],
      bias: [1, embedding],
      outputBias: [1, vocabularySize],
    }),
  estimateForwardFlops({ hidden, embedding, targetSize }, sourceLength, targetLength) {
    const perToken = 4 * hidden * hidden + embedding * (2 * hidden + targetSize);
    return 2 * (sourceLength * 2 * hidden * hidden + targetLength * perToken);
  },
  getKvCacheFloatsPerToken: () => 0,
  createNetwork: (context) => new LstmNetwork(context),
};
