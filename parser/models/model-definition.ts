/** The only interface through which methods, training and decoding use a model. */
import type { Architecture } from "./architecture.js";
import type { EmbeddingTableName } from "./embedding-tables.js";
import type { ForwardContext, Network } from "./network.js";
import type { ParameterSpec } from "./parameters.js";

/** The run settings for which a model can supply defaults. */
interface ModelHyperparameters extends Pick<Architecture, "embedding" | "layers" | "heads"> {
  rate: number;
  optimizer: "adam" | "rmsprop";
  warmup: number;
  smoothing: number;
  average: number;
}

/** The hyperparameters that the SETNet paper uses on one dataset. */
type PaperSettings = { hidden: number; dropout: number; epochs: number };

export type TrainingDefaults = Partial<ModelHyperparameters> & PaperSettings;

export interface ModelDefinition {
  /** These override the defaults of every method. */
  defaults: Partial<TrainingDefaults>;
  /** The defaults of the papers' methods for this model. */
  getTrainingDefaults(paperSettings: PaperSettings): TrainingDefaults;
  /** Returns an error message if the dimensions are invalid. */
  validateArchitecture(architecture: Architecture): string | undefined;
  /** An embedding table is initialized uniformly in ± this. */
  getInitRange(table: EmbeddingTableName, architecture: Architecture): number;
  /** Parameter names are relative to each part. Several output heads may share a decoder body. */
  listEncoderParameters(architecture: Architecture): ParameterSpec[];
  listDecoderBodyParameters(architecture: Architecture): ParameterSpec[];
  listOutputHeadParameters(architecture: Architecture, vocabularySize: number): ParameterSpec[];
  /** FLOPs of one ensemble member's forward pass. */
  estimateForwardFlops(
    architecture: Architecture,
    sourceLength: number,
    targetLength: number,
  ): number;
  /** Per ensemble member and hypothesis. */
  getKvCacheFloatsPerToken(architecture: Architecture): number;
  createNetwork(context: ForwardContext): Network;
}
