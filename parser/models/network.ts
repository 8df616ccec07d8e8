/**
 * The base class of one ensemble member's forward pass: an encoder, and decoders of a body and a
 * tied output head. Stored parameter names call these `trunk` and `readout`.
 */
import { memoize } from "../../common/collections.js";
import type { Random } from "../../common/random.js";
import type { Tape } from "../../kernels/autograd-tape.js";
import type { AttentionArgs, DropoutArgs } from "../../kernels/engine.js";
import type { Tensor } from "../../kernels/tensor.js";
import { END_ID, START_ID } from "../tokens.js";
import type { Architecture } from "./architecture.js";
import { getEmbeddingTableName, type SequenceSide } from "./embedding-tables.js";
import type { WeightLookup } from "./parameters.js";
import {
  arangeInt32,
  computeOffsets,
  createLookupRows,
  createWeightedRows,
  type EmbeddingFeatures,
} from "./sparse-rows.js";

export type IdSequences = readonly (readonly number[])[];

/** Token ids. `target` excludes `END_ID`. */
export interface EncodedExample {
  source: readonly number[];
  target: readonly number[];
}

/** Dropout rates. A Transformer uses `source` for all of its dropout. */
export interface DropoutConfig {
  random: Random;
  /** On the source embeddings, with one mask per distinct id. */
  source: number;
  /** Likewise, on the decoder's input embeddings. */
  target: number;
  /** On the decoder state and the attention context. */
  state: number;
  /** Before the output layer. */
  output: number;
}

/** One output head over a decoder's states. */
export interface OutputHeadSpec {
  /** The parameters are those under `${name}.readout`. */
  name: string;
  attentionDropout?: number;
  /** Predicts the token this many positions after the next one. */
  lookAhead?: number;
}

export interface LossSpec {
  decoder: string;
  side: SequenceSide;
  heads: OutputHeadSpec[];
  smoothing: number;
}

export const PARSING_LOSS: LossSpec = {
  decoder: "parser",
  side: "target",
  heads: [{ name: "parser" }],
  smoothing: 0,
};

/** Query rows `queryOffsets[g]` to `queryOffsets[g + 1]` attend to source `sequences[g]`. */
export interface QueryGroups {
  queryOffsets: Int32Array;
  sequences: Int32Array;
}

/**
 * Returns next-token logits for each row of `beams`. A row's parent is a row of the previous call
 * or, in the first call, its sequence index. The arena may be rewound between calls.
 */
export type StepDecoder = (beams: Tensor, groups: QueryGroups) => Tensor;

/** The maximum rows per `StepDecoder` call, and the maximum number of calls. */
export interface DecodeCapacity {
  rows: number;
  steps: number;
}

export type StepDecoderFactory = (sources: IdSequences, capacity: DecodeCapacity) => StepDecoder;

export interface TeacherForcingInputs {
  sources: IdSequences;
  /** The targets, each prefixed with `START_ID`. */
  inputs: IdSequences;
  groups: QueryGroups;
  decoder: string;
  /** The embedding table of the decoder's side. [vocabulary, embedding] */
  table: Tensor;
}

/** Computes an output head's logits: [tokens, vocabulary]. */
export type LogitsFn = (head: OutputHeadSpec) => Tensor;

const getFullTableRows = memoize(
  (rows: EmbeddingFeatures[]) => createWeightedRows(rows),
  new WeakMap(),
);

export abstract class Network {
  readonly tape: Tape;
  protected readonly architecture: Architecture;
  protected readonly dropoutConfig?: DropoutConfig;
  private lastCrossAttentionArgs?: AttentionArgs;

  constructor(private readonly context: ForwardContext) {
    this.tape = context.tape;
    this.architecture = context.architecture;
    this.dropoutConfig = context.dropoutConfig;
  }

  /** Precomputes the input-independent tensors in the arena. */
  abstract createDecoder(): StepDecoderFactory;

  /** Runs the encoder and the decoder body. */
  protected abstract forwardTeacherForced(batch: TeacherForcingInputs): LogitsFn;

  /** Teacher-forced cross-entropy for each head: [target tokens including `END_ID`, 1]. */
  computeLosses(
    examples: readonly EncodedExample[],
    { decoder, side, heads, smoothing }: LossSpec,
  ): Tensor[] {
    const sources = examples.map(({ source }) => source);
    const inputs = examples.map(({ target }) => [START_ID, ...target]);
    const offsets = computeOffsets(inputs.map((input) => input.length));
    const groups = { queryOffsets: offsets, sequences: arangeInt32(examples.length) };
    const table = this.getEmbeddingTable(side);
    const computeLogits = this.forwardTeacherForced({ sources, inputs, groups, decoder, table });
    return heads.map((head) => {
      const logits = computeLogits(head);
      const targets = new Int32Array(logits.rows).fill(END_ID);
      examples.forEach(({ target }, i) => targets.set(target.slice(head.lookAhead), offsets[i]));
      return this.tape.crossEntropy({ logits, targets, smoothing });
    });
  }

  /** The operands of the last cross-attention layer, with `example` teacher-forced. */
  getCrossAttentionArgs(example: EncodedExample): AttentionArgs {
    this.computeLosses([example], PARSING_LOSS);
    return this.lastCrossAttentionArgs!;
  }

  protected crossAttention(args: AttentionArgs): Tensor {
    this.lastCrossAttentionArgs = args;
    return this.tape.attention(args);
  }

  protected getWeight(name: string): Tensor {
    return this.context.weights(`${this.context.member}.${name}`);
  }

  /** [vocabulary, embedding] */
  protected readonly getEmbeddingTable = memoize((side: SequenceSide): Tensor => {
    const stored = this.getWeight(getEmbeddingTableName(this.architecture, side));
    const features = this.architecture.shared?.[side];
    return features ? this.tape.gather(stored, getFullTableRows(features)) : stored;
  });

  /** Embeds `ids` without materializing the whole table. [ids, embedding] */
  protected embedSource(ids: readonly number[], scale = 1): Tensor {
    const { shared } = this.architecture;
    const features = shared && ids.map((id) => shared.source[id]);
    const rows = features ? createWeightedRows(features, scale) : createLookupRows(ids, scale);
    const table = this.getWeight(getEmbeddingTableName(this.architecture, "source"));
    return this.tape.gather(table, rows);
  }

  /** Repacks a weight that every decoding step reuses, if the engine supports that. */
  protected prepackWeight(weight: Tensor): Tensor {
    return this.tape.engine.prepackWeight?.(weight) ?? weight;
  }

  protected sampleDropout(rate: number | undefined): DropoutArgs | undefined {
    return rate && this.dropoutConfig
      ? { rate, key: this.dropoutConfig.random.nextUint32() }
      : undefined;
  }

  protected applyDropout(input: Tensor, rate: number | undefined): Tensor {
    return this.tape.dropout(input, this.sampleDropout(rate));
  }
}

export interface ForwardContext {
  tape: Tape;
  architecture: Architecture;
  weights: WeightLookup;
  member: number;
  dropoutConfig?: DropoutConfig;
}
