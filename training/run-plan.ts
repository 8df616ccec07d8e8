/**
 * The method-independent interface of a run: a list of epochs over one flat state.
 *
 * The state is a Float32Array (see `StateLayout`), a step number and the current pseudo-labels.
 * A plan is a pure function of `RunInput`, so the coordinator and each worker build equal ones.
 */
import type { Range } from "../common/range.js";
import type { Engine } from "../kernels/engine.js";
import type { ParseResult } from "../parser/confidence.js";
import type { SavedModel } from "../parser/model-config.js";
import type { EntityRule } from "../parser/notation/entity-mentions.js";
import type { BpeMerge } from "../parser/tokenizers/bpe.js";
import type { Pair, Tokens } from "../parser/tokens.js";
import type { DelexicalizerConfig } from "../parser/values/delexicalizer.js";

export type SettingValue = number | string | boolean;

/** One run of a sweep, as specified by the user. */
export interface RunRequest {
  labeled: number;
  method: string;
  seed: number;
  /** Overrides of the default settings. */
  set: Record<string, SettingValue>;
}

/** All data visible to training, as plain JSON. It contains no form outside the labeled subset. */
export interface RunInput {
  method: string;
  seed: number;
  /** Every setting that the method reads, defaults included. */
  settings: Record<string, SettingValue>;
  labeled: Pair[];
  unlabeled: Tokens[];
  /** The sorted tokens of the dataset's training forms, excluding literal entities. */
  schema: string[];
  unorderedOperators: string[];
  /** Pretrained vectors of the words above, with dimension `settings.embedding`. */
  vectors?: [word: string, vector: number[]][];
  entityRule?: EntityRule;
  /** The first `settings.merges` user-supplied BPE merges. */
  codes?: BpeMerge[];
  /** User-supplied lexicon entries. */
  lexicon?: [word: string, token: string][];
  /** For custom data: the delexicalizer that produced `labeled` and `unlabeled`. */
  surface?: DelexicalizerConfig;
}

export type VisibleData = Omit<RunInput, "method" | "seed" | "settings" | "vectors" | "codes">;

export interface Epoch {
  objective: string;
  steps: Range;
  shardsPerStep: number;
  /** Whether it trains on the unlabeled corpus. */
  unlabeled: boolean;
  /** The 1-based version of the pseudo-labels that it trains on; 0 if it uses none. */
  teacherVersion: number;
  /** Whether that version is generated from the state at the start of this epoch. */
  refreshesPseudoLabels: boolean;
  /** Whether student and teacher are evaluated at its start, for the learning curve. */
  evaluatesAtStart: boolean;
  /** The state ranges of its trainable parameters, in the order of the packed gradient. */
  updatedRanges: Range[];
  /** Estimated FLOPs per step. */
  stepFlops: number;
}

/** The teacher's prediction for one utterance. */
export interface PseudoLabel {
  /** Target vocabulary ids; empty if the teacher found no valid form. */
  tokens: number[];
  confidence: number;
}

export interface PseudoLabelSet {
  version: number;
  /** The pseudo-labels of all label batches, concatenated in batch order. */
  labels: PseudoLabel[];
}

/** The weights to decode with. `final` is `Recipe.exportedRole` or its checkpoint average. */
export type ModelRole = "student" | "teacher" | "final";

export interface StepSchedule {
  /** The learning rate. The key is stored in losses.json. */
  rate: number;
  /** The ramp weight ω of a pseudo-label step, already applied to `rate`. */
  weight?: number;
}

export interface RunPlan {
  readonly input: RunInput;
  /** Non-empty epochs that partition the steps [0, `totalSteps`), in order. */
  readonly epochs: readonly Epoch[];
  readonly totalSteps: number;
  /** Whether student and teacher are evaluated after the last step, for the learning curve. */
  readonly evaluatesAtEnd: boolean;
  /** In floats. */
  readonly stateSize: number;
  /** The number of utterances in each pseudo-labeling batch. */
  readonly labelBatchSizes: readonly number[];
  /** Estimated FLOPs of pseudo-labeling the corpus once. */
  readonly pseudoLabelFlops: number;
  /** Exclusive upper bound of `PseudoLabel.tokens`. */
  readonly targetVocabularySize: number;
  getEpoch(step: number): Epoch;
  getStepSchedule(step: number): StepSchedule;
  /** The state ranges of a role's weights. */
  getStateRanges(role: ModelRole): Range[];
  /** Returns the utterance at `index` of `PseudoLabelSet.labels`, with `label` as its form. */
  decodePseudoLabel(index: number, label: PseudoLabel): Pair;
  createInitialState(): Float32Array;
  /** The trainer's state is zero until `writeState`. */
  createTrainer(engine: Engine): Trainer;
  exportModel(state: Float32Array): SavedModel;
}

export interface LossSum {
  /** Summed over tokens and examples. */
  sum: number;
  examples: number;
}

/** The gradient sum over a subtree of one step's shards, packed in `Epoch.updatedRanges` order. */
export interface PartialGradient {
  shards: Range;
  gradient: Float32Array;
}

/** One run's state on one engine. Await each call before the next on the same engine. */
export interface Trainer {
  /** `values` are packed in the order of `ranges`, which default to the whole state. */
  writeState(values: Float32Array, ranges?: Range[]): void;
  /** `into`, here and in `computeGradient`, is an optional output buffer of the result's size. */
  readState(ranges?: Range[], into?: Float32Array): Promise<Float32Array>;
  /** Bit-identical to `computeGradient` on any subtrees, then `applyGradients`. No readback. */
  trainStep(step: number, labels: PseudoLabelSet | undefined): void;
  /** `shards` is a subtree from `partitionShards`. The state is not modified. */
  computeGradient(
    step: number,
    shards: Range,
    labels: PseudoLabelSet | undefined,
    into?: Float32Array,
  ): Promise<Float32Array>;
  /** Reduces `parts`, which cover the step's shards in any order, and updates the state. */
  applyGradients(step: number, parts: PartialGradient[]): void;
  /** The loss accumulated by `trainStep` and `computeGradient` since the last call. */
  readAndResetLoss(): Promise<LossSum>;
  /** Decodes label batch `batch` with the teacher. */
  generatePseudoLabels(version: number, batch: number): Promise<PseudoLabel[]>;
  /** Returns the best parse of each utterance of one batch from `createDecodeBatches`. */
  parse(utterances: readonly Tokens[], role: ModelRole): Promise<ParseResult[]>;
  dispose(): void;
}
