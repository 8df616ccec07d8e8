/**
 * The pre-norm encoder-decoder Transformer (Vaswani et al., 2017), as in the OpenNMT that Ge et al.
 * (2019) used. `embedding` is d_model, and `hidden` is d_ff.
 */
import type { ModelDefinition } from "../model-definition.js";
import { TransformerNetwork } from "./network.js";
import {
  listDecoderBodyParameters,
  listEncoderParameters,
  listOutputHeadParameters,
} from "./parameters.js";

export const transformerModel: ModelDefinition = {
  defaults: { embedding: 64, hidden: 256, layers: 2, heads: 4, dropout: 0.15, rate: 0.003 },
  getTrainingDefaults: (paperSettings) => ({
    ...paperSettings,
    optimizer: "adam",
    warmup: 0.1,
    smoothing: 0.1,
    average: 10,
  }),
  validateArchitecture: ({ embedding, heads }) =>
    embedding % heads === 0
      ? undefined
      : `A Transformer's embedding (${embedding}) must be a multiple of its heads (${heads}).`,
  // Embeddings have unit variance after scaling by sqrt(d_model).
  getInitRange: (_, { embedding }) => Math.sqrt(3 / embedding),
  listEncoderParameters,
  listDecoderBodyParameters,
  listOutputHeadParameters,
  estimateForwardFlops({ embedding, hidden, layers, targetSize }, sourceLength, targetLength) {
    const perLayer = (sourceLength + targetLength) * (6 * embedding + 2 * hidden);
    const attentionPairs =
      sourceLength * sourceLength + sourceLength * targetLength + targetLength * targetLength;
    return 2 * embedding * (layers * (perLayer + 2 * attentionPairs) + targetLength * targetSize);
  },
  getKvCacheFloatsPerToken: ({ embedding, layers }) => 2 * layers * embedding,
  createNetwork: (context) => new TransformerNetwork(context),
};
