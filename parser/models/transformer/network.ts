/** The Transformer forward pass. Training and decoding differ only in their `SelfAttention`. */
import { arange } from "../../../common/collections.js";
import { maxOrZero } from "../../../common/math.js";
import type { LinearArgs, MultiHeadArgs } from "../../../kernels/engine.js";
import { sliceRows, type Tensor } from "../../../kernels/tensor.js";
import {
  type IdSequences,
  type LogitsFn,
  type OutputHeadSpec,
  type QueryGroups,
  type StepDecoderFactory,
  type TeacherForcingInputs,
  Network,
} from "../network.js";
import { addNamePrefix } from "../parameters.js";
import {
  arangeInt32,
  computeOffsets,
  createLookupRows,
  createWeightedRows,
  type EmbeddingFeatures,
} from "../sparse-rows.js";
import { KvCache } from "./kv-cache.js";
import { listDecoderBodyParameters, listOutputHeadParameters } from "./parameters.js";
import { getPositionalEncoding } from "./positional-encoding.js";

/** All are [rows, width]. */
type SelfAttention = (layer: number, queries: Tensor, keys: Tensor, values: Tensor) => Tensor;

/** A decoder layer's cross-attention and feed-forward sublayers, bound to one source batch. */
type CrossAttentionBlock = (hidden: Tensor, groups: QueryGroups) => Tensor;

interface EncoderOutput {
  /** [positions, width] */
  memory: Tensor;
  memoryOffsets: Int32Array;
}

export class TransformerNetwork extends Network {
  private readonly width = this.architecture.embedding;
  private readonly heads: MultiHeadArgs = {
    heads: this.architecture.heads,
    scale: Math.sqrt(this.architecture.heads / this.width),
  };
  private readonly embeddingScale = Math.sqrt(this.width);
  private readonly dropoutRate = this.dropoutConfig?.source;
  private readonly prepackedWeights = new Map<string, Tensor>();

  createDecoder(): StepDecoderFactory {
    const { tape, width } = this;
    const table = this.getEmbeddingTable("target");
    const output = this.prepackWeight(table);
    this.prepackDecoderWeights();
    return (sources, capacity) => {
      const encoding = this.encode(sources);
      const blocks = this.createCrossAttentionBlocks("parser", encoding);
      const computeLogits = this.createOutputHead({ name: "parser" }, encoding, output);
      const positions = this.loadPositionalEncoding(capacity.steps);
      const cache = new KvCache(tape.engine, this.architecture, capacity);
      const attend: SelfAttention = (...operands) => cache.appendAndAttend(...operands, this.heads);
      return (beams, groups) => {
        const step = cache.beginStep(beams);
        const position = sliceRows(positions, step, step + 1);
        const embedded = tape.engine.allocateScratch(beams.rows, width);
        tape.engine.embedStep({ table, beams, scale: this.embeddingScale, position }, embedded);
        const states = this.forwardDecoderBody("parser", embedded, attend, blocks, groups);
        return computeLogits(states, groups);
      };
    };
  }

  protected forwardTeacherForced(batch: TeacherForcingInputs): LogitsFn {
    const { sources, inputs, groups, decoder, table } = batch;
    const encoding = this.encode(sources);
    const tokens = this.tape.gather(table, createLookupRows(inputs.flat(), this.embeddingScale));
    const embedded = this.addPositionalEncoding(tokens, inputs);
    const blocks = this.createCrossAttentionBlocks(decoder, encoding);
    const attend = this.createFullSelfAttention(groups, true);
    const states = this.forwardDecoderBody(decoder, embedded, attend, blocks, groups);
    return (head) => this.createOutputHead(head, encoding, table)(states, groups);
  }

  private encode(sources: IdSequences): EncoderOutput {
    const memoryOffsets = computeOffsets(sources.map((source) => source.length));
    const groups = { queryOffsets: memoryOffsets, sequences: arangeInt32(sources.length) };
    const attend = this.createFullSelfAttention(groups, false);
    const embedded = this.embedSource(sources.flat(), this.embeddingScale);
    const words = this.addPointerEmbeddings(embedded, sources);
    let hidden = this.applyDropout(this.addPositionalEncoding(words, sources), this.dropoutRate);
    for (const layer of arange(this.architecture.layers)) {
      hidden = this.selfAttention("encoder", layer, hidden, attend);
      hidden = this.feedForward(`encoder.${layer}`, hidden);
    }
    return { memory: this.layerNorm("encoder", hidden), memoryOffsets };
  }

  private forwardDecoderBody(
    decoder: string,
    embedded: Tensor,
    attend: SelfAttention,
    blocks: CrossAttentionBlock[],
    groups: QueryGroups,
  ): Tensor {
    let hidden = this.applyDropout(embedded, this.dropoutRate);
    for (const layer of arange(this.architecture.layers)) {
      hidden = this.selfAttention(`${decoder}.trunk`, layer, hidden, attend);
      hidden = blocks[layer]?.(hidden, groups) ?? hidden;
    }
    return hidden;
  }

  /** Excludes the last layer's block, which belongs to the output head. */
  private createCrossAttentionBlocks(
    decoder: string,
    encoding: EncoderOutput,
  ): CrossAttentionBlock[] {
    return arange(this.architecture.layers - 1).map((layer) =>
      this.createCrossAttentionBlock(`${decoder}.trunk.${layer}`, encoding),
    );
  }

  /** The returned function computes the logits. */
  private createOutputHead(
    head: OutputHeadSpec,
    encoding: EncoderOutput,
    table: Tensor,
  ): CrossAttentionBlock {
    const name = `${head.name}.readout`;
    const attended = this.createCrossAttentionBlock(name, encoding, head.attentionDropout);
    return (hidden, groups) =>
      this.tape.linear({
        terms: [{ input: this.layerNorm(name, attended(hidden, groups)), weight: table }],
        bias: this.getWeight(`${name}.outputBias`),
      });
  }

  /** Projects the source keys and values once, for all decoding steps. */
  private createCrossAttentionBlock(
    layer: string,
    { memory, memoryOffsets }: EncoderOutput,
    rate = this.dropoutRate,
  ): CrossAttentionBlock {
    const name = `${layer}.source`;
    const [keys, values] = this.projectKeysAndValues(name, memory);
    return (hidden, groups) => {
      const attended = this.applyResidualSublayer(name, hidden, (normed) =>
        this.crossAttention({
          queries: this.linear(`${name}.query`, normed),
          keys,
          values,
          memoryOffsets,
          ...groups,
          ...this.heads,
          dropout: this.sampleDropout(rate),
        }),
      );
      return this.feedForward(layer, attended);
    };
  }

  private selfAttention(
    stack: string,
    layer: number,
    hidden: Tensor,
    attend: SelfAttention,
  ): Tensor {
    const name = `${stack}.${layer}.self`;
    return this.applyResidualSublayer(name, hidden, (normed) => {
      const queries = this.linear(`${name}.query`, normed);
      return attend(layer, queries, ...this.projectKeysAndValues(name, normed));
    });
  }

  /** Self-attention over whole sequences, without a KV cache. */
  private createFullSelfAttention(groups: QueryGroups, causal: boolean): SelfAttention {
    const args = { ...groups, ...this.heads, memoryOffsets: groups.queryOffsets, causal };
    return (_, queries, keys, values) => {
      const dropout = this.sampleDropout(this.dropoutRate);
      return this.tape.attention({ queries, keys, values, ...args, dropout });
    };
  }

  private feedForward(layer: string, hidden: Tensor): Tensor {
    const name = `${layer}.feed`;
    return this.applyResidualSublayer(name, hidden, (normed) =>
      this.applyDropout(this.linear(`${name}.in`, normed, "relu"), this.dropoutRate),
    );
  }

  private applyResidualSublayer(
    name: string,
    hidden: Tensor,
    inner: (normed: Tensor) => Tensor,
  ): Tensor {
    const branch = this.linear(`${name}.out`, inner(this.layerNorm(name, hidden)));
    return this.tape.add(hidden, branch, this.sampleDropout(this.dropoutRate));
  }

  private projectKeysAndValues(name: string, input: Tensor): [Tensor, Tensor] {
    const keys = this.tape.linear({ terms: [{ input, weight: this.getMatrix(`${name}.key`) }] });
    return [keys, this.linear(`${name}.value`, input)];
  }

  private linear(name: string, input: Tensor, activation?: LinearArgs["activation"]): Tensor {
    const terms = [{ input, weight: this.getMatrix(name) }];
    return this.tape.linear({ terms, bias: this.getWeight(`${name}Bias`), activation });
  }

  private getMatrix(name: string): Tensor {
    return this.prepackedWeights.get(name) ?? this.getWeight(name);
  }

  /** Must run before decoding, because the arena is rewound after each step. */
  private prepackDecoderWeights(): void {
    const { architecture } = this;
    const headParameters = listOutputHeadParameters(architecture, architecture.targetSize);
    const parameters = [
      ...addNamePrefix("parser.trunk", listDecoderBodyParameters(architecture)),
      ...addNamePrefix("parser.readout", headParameters),
    ];
    for (const { name, rows } of parameters)
      if (rows > 1) this.prepackedWeights.set(name, this.prepackWeight(this.getWeight(name)));
  }

  private layerNorm(name: string, input: Tensor): Tensor {
    const [gain, bias] = [this.getWeight(`${name}.gain`), this.getWeight(`${name}.shift`)];
    return this.tape.layerNorm({ input, gain, bias });
  }

  /** Adds to each source position the embedding of its pointer id, tied to the output layer. */
  private addPointerEmbeddings(words: Tensor, sources: IdSequences): Tensor {
    const { pointers } = this.architecture;
    if (!pointers) return words;
    const rows = sources.flatMap((source) =>
      source.map((_, i): EmbeddingFeatures =>
        i < pointers.count ? [[pointers.first + i, this.embeddingScale]] : [],
      ),
    );
    const table = this.getEmbeddingTable("target");
    return this.tape.add(words, this.tape.gather(table, createWeightedRows(rows)));
  }

  private addPositionalEncoding(embedded: Tensor, sequences: IdSequences): Tensor {
    const maxLength = maxOrZero(sequences.map(({ length }) => length));
    const positions = createLookupRows(sequences.flatMap(({ length }) => arange(length)));
    const table = this.loadPositionalEncoding(maxLength);
    return this.tape.add(embedded, this.tape.gather(table, positions));
  }

  private loadPositionalEncoding(count: number): Tensor {
    return this.tape.constant(getPositionalEncoding(count, this.width), count, this.width);
  }
}
