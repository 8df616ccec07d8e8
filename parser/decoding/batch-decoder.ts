/** Beam search and reranking for a batch of utterances. */
import { arange, sortBy, splitEvenly } from "../../common/collections.js";
import { exp, sum } from "../../common/math.js";
import { ArenaScope } from "../../kernels/arena-scope.js";
import { Tape } from "../../kernels/autograd-tape.js";
import type { Engine } from "../../kernels/engine.js";
import type { ModelConfig } from "../model-config.js";
import { computeAttentionWeights } from "../models/attention-weights.js";
import type {
  DropoutConfig,
  EncodedExample,
  Network,
  StepDecoder,
  StepDecoderFactory,
} from "../models/network.js";
import type { WeightLookup } from "../models/parameters.js";
import { getModelDefinition } from "../models/registry.js";
import type { Hypothesis, RerankResult } from "../reranking/reranker.js";
import type { Tokenizer } from "../tokenizers/tokenizer.js";
import { type Tokens, UNKNOWN_ID } from "../tokens.js";
import { beamSearch } from "./beam-search.js";

/** In nats. Wider with a reranker, which can promote a hypothesis of much lower probability. */
export const PRUNING_MARGINS = { best: 5, reranked: 12 };

/** A batch is split into chunks whose KV caches stay under this, even at `maxTokens`. */
const MAX_KV_CACHE_FLOATS = 2 ** 28;

export interface RankedHypothesis extends Hypothesis, RerankResult {
  /** The beam search score, before reranking. */
  searchScore: number;
  /** Softmax of `score` over the utterance's hypotheses. */
  posterior: number;
}

interface DecodeOptions {
  /** Defaults to the model's beam width. */
  beam?: number;
  /** Whether to finish the whole beam, even if only the best hypothesis is used. */
  returnNBest?: boolean;
  dropoutConfig?: DropoutConfig;
}

/** Averages the ensemble members' logits. */
function ensembleDecoders(engine: Engine, decoders: StepDecoder[]): StepDecoder {
  return (beams, groups) => {
    const logits = decoders[0](beams, groups);
    for (let i = 1; i < decoders.length; i++)
      engine.axpby(logits, decoders[i](beams, groups), i / (i + 1), 1 / (i + 1));
    return logits;
  };
}

export class BatchDecoder {
  private readonly decoderCache = new Map<WeightLookup, StepDecoderFactory[]>();
  private readonly depthChanges: Float32Array;

  constructor(
    private readonly engine: Engine,
    private readonly config: ModelConfig,
    private readonly tokenizer: Tokenizer,
  ) {
    this.depthChanges = Float32Array.from(tokenizer.depthChanges);
  }

  /** For frozen `weights`: builds the decoders once, and keeps their tensors in the arena. */
  cacheDecoders(weights: WeightLookup): void {
    this.decoderCache.set(weights, this.createDecoders(weights));
  }

  /** Returns each utterance's hypotheses, best first. An empty utterance has none. */
  async decodeAndRerank(
    weights: WeightLookup,
    utterances: readonly Tokens[],
    options: DecodeOptions,
  ): Promise<RankedHypothesis[][]> {
    const { architecture, maxTokens } = this.config;
    const { beam = this.config.beam, returnNBest = false, dropoutConfig } = options;
    const floatsPerToken =
      architecture.members *
      getModelDefinition(architecture).getKvCacheFloatsPerToken(architecture);
    const maxChunkSize = Math.floor(
      MAX_KV_CACHE_FLOATS / (beam * (maxTokens + 1) * floatsPerToken),
    );
    const chunkCount = Math.max(1, Math.ceil(utterances.length / Math.max(1, maxChunkSize)));
    using _scope = new ArenaScope(this.engine);
    const decoders = this.decoderCache.get(weights) ?? this.createDecoders(weights, dropoutConfig);
    const hypotheses: Hypothesis[][] = [];
    for (const chunk of splitEvenly(utterances, chunkCount)) {
      using _searchScope = new ArenaScope(this.engine);
      hypotheses.push(...(await this.runBeamSearch(decoders, chunk, beam, returnNBest)));
    }
    return utterances.map((words, i) =>
      words.length > 0 ? this.rerankHypotheses(words, hypotheses[i]) : [],
    );
  }

  /** Cross-attention weights of ensemble member 0. [target length + 1, source length] */
  async computeCrossAttention(weights: WeightLookup, example: EncodedExample): Promise<number[][]> {
    using _scope = new ArenaScope(this.engine);
    const args = this.createNetwork(weights, 0).getCrossAttentionArgs(example);
    return await computeAttentionWeights(this.engine, args);
  }

  private runBeamSearch(
    decoders: StepDecoderFactory[],
    utterances: readonly Tokens[],
    beam: number,
    returnNBest: boolean,
  ): Promise<Hypothesis[][]> {
    const { engine, tokenizer } = this;
    const { architecture, maxTokens } = this.config;
    const vocabularySize = architecture.targetSize;
    const penalties = new Float32Array(utterances.length * vocabularySize);
    utterances.forEach((words, i) =>
      tokenizer.writeTokenPenalties(words, penalties.subarray(i * vocabularySize)),
    );
    const sources = utterances.map((words) =>
      words.length ? tokenizer.encodeSource(words) : [UNKNOWN_ID],
    );
    const capacity = { rows: sources.length * beam, steps: maxTokens + 1 };
    const stepDecoders = decoders.map((decoder) => decoder(sources, capacity));
    const tape = new Tape(engine);
    return beamSearch(tape, ensembleDecoders(engine, stepDecoders), {
      width: beam,
      nBest: tokenizer.hasReranker || returnNBest ? beam : 1,
      margin: tokenizer.hasReranker ? PRUNING_MARGINS.reranked : PRUNING_MARGINS.best,
      maxTokens,
      penalties: tape.constant(penalties, utterances.length, vocabularySize),
      depthChanges: tape.constant(this.depthChanges, 1, vocabularySize),
    });
  }

  private createNetwork(
    weights: WeightLookup,
    member: number,
    dropoutConfig?: DropoutConfig,
  ): Network {
    const { architecture } = this.config;
    const tape = new Tape(this.engine);
    const context = { tape, architecture, weights, member, dropoutConfig };
    return getModelDefinition(architecture).createNetwork(context);
  }

  private createDecoders(
    weights: WeightLookup,
    dropoutConfig?: DropoutConfig,
  ): StepDecoderFactory[] {
    return arange(this.config.architecture.members).map((member) =>
      this.createNetwork(weights, member, dropoutConfig).createDecoder(),
    );
  }

  private rerankHypotheses(utterance: Tokens, hypotheses: Hypothesis[]): RankedHypothesis[] {
    // No object spread: it took 4% of the time of greedy decoding.
    const rescored = hypotheses.map((hypothesis): RankedHypothesis => {
      const { score, isValid } = this.tokenizer.rescore(utterance, hypothesis);
      const { tokens, isFinished } = hypothesis;
      return { tokens, isFinished, score, isValid, searchScore: hypothesis.score, posterior: 0 };
    });
    const sorted = sortBy(rescored, ({ score }) => -score);
    const weights = sorted.map(({ score }) => exp(score - sorted[0].score));
    const total = sum(weights);
    sorted.forEach((hypothesis, i) => (hypothesis.posterior = weights[i] / total));
    return sorted;
  }
}
