/** A training method maps settings to a recipe: a model and a schedule of objectives. */
import type { Random } from "../common/random.js";
import type { ModelConfig } from "../parser/model-config.js";
import type { TrainingDefaults } from "../parser/models/model-definition.js";
import type { DropoutConfig, EncodedExample, LossSpec } from "../parser/models/network.js";
import type { ParameterSpec } from "../parser/models/parameters.js";
import type { Tokens } from "../parser/tokens.js";
import type { Range } from "../common/range.js";
import type { Epoch, PseudoLabel, RunInput, StepSchedule } from "./run-plan.js";
import type { Settings } from "./settings.js";

export type DropoutRates = Omit<DropoutConfig, "random">;

export interface Objective {
  name: string;
  member: number;
  /** The parameter groups to update. All others are frozen. */
  parameterGroups: string[];
  loss: LossSpec;
  dropout: DropoutRates;
  unlabeled: boolean;
  /** Examples per batch; an estimate for token-based batches. */
  batchSize: number;
  /** In tokens, for FLOP estimates. */
  meanLengths: { source: number; target: number };
  /** Samples one epoch. `labels` is parallel to `Recipe.corpus`, or empty if unused. */
  sampleBatches(count: number, random: Random, labels: readonly PseudoLabel[]): EncodedExample[][];
}

export interface StepUpdate extends StepSchedule {
  /** λ of SETNet's equation 1. If undefined, the step does not update the teacher. */
  emaDecay?: number;
}

export interface EpochPlan {
  objective: Objective;
  steps: number;
  /** `new` pseudo-labels the corpus before the epoch; `last` reuses the latest pseudo-labels. */
  pseudoLabels?: "new" | "last";
  getStepUpdate(stepInEpoch: number): StepUpdate;
}

interface OptimizerConfig {
  beta2: number;
  /** Set for Adam, undefined for RMSProp. */
  beta1?: number;
}

export const OPTIMIZERS = {
  rmsprop: { beta2: 0.95 },
  adam: { beta1: 0.9, beta2: 0.98 },
} satisfies Record<string, OptimizerConfig>;

export interface Recipe {
  modelConfig: ModelConfig;
  /** Parameters used only in training, such as auxiliary decoders. */
  auxiliaryParameters: ParameterSpec[];
  optimizer: OptimizerConfig;
  /** The groups of which the teacher keeps an EMA. It shares the others with the student. */
  teacherGroups: string[];
  teacherDropout?: DropoutRates;
  exportedRole: "student" | "teacher";
  /** The utterances to pseudo-label. */
  corpus: readonly Tokens[];
  epochs: EpochPlan[];
  /** The source embedding row that `word`'s pretrained vector initializes, if it has one. */
  getWordEmbeddingRow(word: string): number | undefined;
}

export interface MethodContext {
  labeledCount: number;
  unlabeledCount: number;
  /** Whether forms contain literal entities instead of placeholders. */
  hasLiteralEntities: boolean;
  /** The paper's hyperparameters for this model and dataset. */
  trainingDefaults: TrainingDefaults;
}

export interface TrainingMethod<MethodSettings extends Partial<Settings> = Partial<Settings>> {
  /** Returns every setting that the method uses, with its default. */
  getDefaults(context: MethodContext): MethodSettings;
  createRecipe(input: RunInput, settings: MethodSettings & Pick<Settings, "maxSteps">): Recipe;
}

/** Adjacent parameters that earlier epochs have updated `priorUpdateCount` times each. */
export type RangeWithUpdateCount = Range & { priorUpdateCount: number };

export type ScheduledEpoch = Epoch & {
  plan: EpochPlan;
  /** `updatedRanges`, split where `priorUpdateCount` changes, for Adam's bias correction. */
  adamRanges: RangeWithUpdateCount[];
};
