/** The architecture, tokenizer and supervised objective shared by the paper's methods. */
import { maxOrZero, mean } from "../../common/math.js";
import type { Random } from "../../common/random.js";
import type { Architecture } from "../../parser/models/architecture.js";
import { getEmbeddingTableName } from "../../parser/models/embedding-tables.js";
import { type EncodedExample, PARSING_LOSS } from "../../parser/models/network.js";
import { createArchitecture } from "../../parser/models/registry.js";
import type { Tokens } from "../../parser/tokens.js";
import { sampleBatches, sampleTokenBatches } from "../batching.js";
import {
  type DropoutRates,
  type EpochPlan,
  type MethodContext,
  type Objective,
  type Recipe,
  OPTIMIZERS,
} from "../recipe.js";
import type { PseudoLabel, RunInput } from "../run-plan.js";
import type { Settings, TokenizerSettings } from "../settings.js";
import { type FittedTokenizer, fitTokenizer, getTokenizerDefaults } from "./fit-tokenizer.js";

export const PARSING_DECODER_GROUP = "0.parser";

/** Decoding length limit, in tokens beyond the longest labeled form. */
const MAX_LENGTH_MARGIN = 20;

export type Seq2seqSettings = TokenizerSettings &
  Pick<
    Settings,
    | "dropout"
    | "rate"
    | "batch"
    | "batchTokens"
    | "beam"
    | "epochs"
    | "steps"
    | "optimizer"
    | "warmup"
    | "smoothing"
  >;

export function getSeq2seqDefaults(context: MethodContext): Seq2seqSettings {
  return {
    rate: 0.005,
    batch: 20,
    batchTokens: 0,
    beam: 5,
    steps: 0,
    optimizer: "rmsprop",
    warmup: 0,
    smoothing: 0,
    ...getTokenizerDefaults(context),
    ...context.trainingDefaults,
  };
}

export function computeMeanLengths(
  examples: readonly Record<keyof EncodedExample, ArrayLike<unknown>>[],
): Objective["meanLengths"] {
  return {
    source: mean(examples.map((example) => example.source.length)),
    target: mean(examples.map((example) => example.target.length + 1)),
  };
}

export class Seq2seqSetup {
  readonly tokenizer: FittedTokenizer;
  readonly architecture: Architecture;
  /** Parameter group names. A tied embedding table is in both. */
  readonly encoderGroups: string[];
  readonly targetEmbeddingGroup: string;
  /** Examples per labeled step; an estimate if `batchTokens` is set. */
  readonly batchSize: number;
  readonly dropout: DropoutRates;
  readonly labeledExamples: EncodedExample[];
  readonly supervisedObjective: Objective;

  /** `corpus` holds the unlabeled utterances that the method trains on. */
  constructor(
    private readonly input: RunInput,
    readonly settings: Seq2seqSettings & Pick<Settings, "maxSteps">,
    readonly corpus: readonly Tokens[],
  ) {
    this.tokenizer = fitTokenizer(input, corpus, settings);
    const { dropout, batchTokens, smoothing } = settings;
    this.architecture = createArchitecture(settings, this.tokenizer.embeddings);
    this.encoderGroups = ["0.encoder", `0.${getEmbeddingTableName(this.architecture, "source")}`];
    this.targetEmbeddingGroup = `0.${getEmbeddingTableName(this.architecture, "target")}`;
    this.dropout = { source: dropout, target: 0, state: 0, output: dropout };
    this.labeledExamples = this.tokenizer.pairs.map(({ utterance, form }) => ({
      source: this.tokenizer.encodeSource(utterance),
      target: this.tokenizer.encodeTarget(form, utterance),
    }));
    const lengths = computeMeanLengths(this.labeledExamples);
    this.batchSize = batchTokens
      ? Math.ceil(batchTokens / Math.max(lengths.source, lengths.target))
      : settings.batch;
    this.supervisedObjective = {
      name: "parse",
      member: 0,
      parameterGroups: [...this.encoderGroups, this.targetEmbeddingGroup, PARSING_DECODER_GROUP],
      loss: { ...PARSING_LOSS, smoothing },
      dropout: this.dropout,
      unlabeled: false,
      ...this.createBatchSource(this.labeledExamples, this.batchSize),
      sampleBatches: (count, random) =>
        this.sampleSupervisedBatches(this.labeledExamples, count, random),
    };
  }

  sampleSupervisedBatches(
    examples: EncodedExample[],
    count: number,
    random: Random,
  ): EncodedExample[][] {
    const { batchTokens } = this.settings;
    return batchTokens
      ? sampleTokenBatches(examples, batchTokens, count, random)
      : sampleBatches(examples, this.batchSize, count, random);
  }

  /** The batching fields of an objective over fixed `examples`. */
  createBatchSource(
    examples: EncodedExample[],
    batchSize: number,
  ): Pick<Objective, "batchSize" | "meanLengths" | "sampleBatches"> {
    return {
      batchSize: Math.max(1, Math.min(batchSize, examples.length)),
      meanLengths: computeMeanLengths(examples),
      sampleBatches: (count, random) => sampleBatches(examples, batchSize, count, random),
    };
  }

  /** Pairs the corpus with `labels`, omitting utterances whose pseudo-label is empty. */
  createPseudoLabeledExamples(labels: readonly PseudoLabel[]): EncodedExample[] {
    return this.corpus
      .map((utterance, i) => ({
        source: this.tokenizer.encodeSource(utterance),
        target: labels[i].tokens,
      }))
      .filter(({ target }) => target.length > 0);
  }

  createRecipe(epochs: EpochPlan[], overrides: Partial<Recipe> = {}): Recipe {
    const { unorderedOperators } = this.input;
    const maxTargetLength = maxOrZero(this.labeledExamples.map(({ target }) => target.length));
    return {
      modelConfig: {
        architecture: this.architecture,
        coding: this.tokenizer.config,
        beam: this.settings.beam,
        maxTokens: maxTargetLength + MAX_LENGTH_MARGIN,
        unorderedOperators,
      },
      auxiliaryParameters: [],
      optimizer: OPTIMIZERS[this.settings.optimizer],
      teacherGroups: [],
      exportedRole: "student",
      corpus: epochs.some((epoch) => epoch.pseudoLabels) ? this.corpus : [],
      epochs,
      getWordEmbeddingRow: (word) => this.tokenizer.getWordEmbeddingRow(word),
      ...overrides,
    };
  }
}
