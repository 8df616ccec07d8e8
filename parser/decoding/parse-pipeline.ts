/** Delexicalizes a batch of utterances, decodes it, and relexicalizes the n-best lists. */
import { log, sum } from "../../common/math.js";
import {
  estimatePosteriorCorrection,
  type ParseResult,
  UNCERTAINTY_FEATURES,
} from "../confidence.js";
import { createModelLanguage, type ModelConfig } from "../model-config.js";
import type { WeightLookup } from "../models/parameters.js";
import { toCompactForm } from "../notation/compact-form.js";
import { listBranches, ROOT_NAME } from "../notation/form-tree.js";
import type { Language } from "../notation/language.js";
import type { Tokenizer } from "../tokenizers/tokenizer.js";
import type { Tokens } from "../tokens.js";
import { type DelexicalizedUtterance, Delexicalizer } from "../values/delexicalizer.js";
import type { BatchDecoder, RankedHypothesis } from "./batch-decoder.js";

export interface PipelineOptions {
  /** The beam width; 1 is greedy. Defaults to the model's. */
  beam?: number;
  /** Maximum length of the n-best list. */
  best?: number;
}

export interface AttentionMap {
  source: string[];
  target: string[];
  /** [target, source]. Each row sums to 1. */
  weights: number[][];
}

const NO_PARSE: ParseResult = { form: [], score: -1e9, doubts: UNCERTAINTY_FEATURES.map(() => 0) };
const MIN_POSTERIOR = 1e-12;

/**
 * For a model of release 0.1.0, which has no output constraints: rejects an SQL statement or JSON
 * object with fewer items than every labeled one. Only `setnet-plus` stores those arities.
 */
function createLegacyLengthCheck({ surface, coding }: ModelConfig): (form: Tokens) => boolean {
  if (!surface || surface.constraints || coding.kind !== "compact") return () => true;
  const branchName = new Map([
    ["sql", ROOT_NAME],
    ["json", "{"],
  ]).get(surface.notation.family);
  const lengths = coding.evidence?.grammar.arities.find(([name]) => name === branchName)?.[1];
  if (!lengths) return () => true;
  const minLength = Math.min(...lengths);
  return (form) =>
    listBranches(toCompactForm(form, coding.notation)).every(
      ({ name, children }) => name !== branchName || children.length >= minLength,
    );
}

export class ParsePipeline {
  private readonly delexicalizer?: Delexicalizer;
  private readonly language: Language;

  constructor(
    private readonly decoder: BatchDecoder,
    private readonly config: ModelConfig,
    private readonly tokenizer: Tokenizer,
  ) {
    this.delexicalizer = config.surface && new Delexicalizer(config.surface);
    this.language = createModelLanguage(config);
  }

  async parse(
    weights: WeightLookup,
    utterances: readonly Tokens[],
    { beam = this.config.beam, best = 1 }: PipelineOptions = {},
  ): Promise<ParseResult[]> {
    const delexicalized = utterances.map((words) => this.delexicalize(words));
    const sources = delexicalized.map(({ words }) => words);
    const returnNBest = best > 1 || this.delexicalizer !== undefined;
    const ranked = await this.decoder.decodeAndRerank(weights, sources, { beam, returnNBest });
    return ranked.map((hypotheses, i) => {
      const nBest: { hypothesis: RankedHypothesis; form: string[] }[] = [];
      const decodeForm = this.createFormDecoder(delexicalized[i]);
      for (const hypothesis of hypotheses) {
        const form = nBest.length < best && decodeForm(hypothesis);
        if (form && !nBest.some((other) => this.language.treesEqual(other.form, form)))
          nBest.push({ hypothesis, form });
      }
      if (nBest.length === 0) return NO_PARSE;
      const [first, ...others] = nBest.map(({ hypothesis: { score }, form }) => ({ form, score }));
      return {
        ...first,
        doubts: this.computeUncertaintyFeatures(nBest[0].hypothesis, delexicalized[i], beam),
        ...(best > 1 && { alternatives: others }),
      };
    });
  }

  /** For the best hypothesis, labeled with the network's own source and target tokens. */
  async computeAttentionMap(
    weights: WeightLookup,
    utterance: Tokens,
  ): Promise<AttentionMap | undefined> {
    const { tokenizer, decoder } = this;
    const { words } = this.delexicalize(utterance);
    const returnNBest = this.delexicalizer !== undefined;
    const [[best]] = await decoder.decodeAndRerank(weights, [words], { returnNBest });
    if (!best) return undefined;
    const rows = await decoder.computeCrossAttention(weights, {
      source: tokenizer.encodeSource(words),
      target: best.tokens,
    });
    return {
      source: tokenizer.getSourcePieces?.(words) ?? [...words],
      target: best.tokens.map(
        (id) =>
          tokenizer.getTargetLabel?.(id, words) ?? tokenizer.decodeForm([id], words).join(" "),
      ),
      weights: rows.slice(0, -1),
    };
  }

  private delexicalize(words: Tokens): DelexicalizedUtterance {
    if (this.delexicalizer) return this.delexicalizer.delexicalize(words);
    return { words, values: new Map(), taggingNll: 0, unseenValuePenalty: 0 };
  }

  /** The result is stateful: call it with one utterance's hypotheses, best first. */
  private createFormDecoder(
    delexicalized: DelexicalizedUtterance,
  ): (hypothesis: RankedHypothesis) => string[] | undefined {
    const { tokenizer, delexicalizer, language } = this;
    if (delexicalizer) {
      const isAllowed = createLegacyLengthCheck(this.config);
      const relexicalize = delexicalizer.createRelexicalizer(delexicalized, language, isAllowed);
      return ({ tokens, isFinished }) =>
        isFinished ? relexicalize(tokenizer.decodeForm(tokens, delexicalized.words)) : undefined;
    }
    // Closes the brackets of a form truncated at `maxTokens`, as the benchmarks' scoring does.
    return ({ tokens }) => {
      const depth = sum(tokens.map((id) => tokenizer.depthChanges[id]));
      const closers = Array<number>(depth).fill(tokenizer.closeBracketId);
      return tokenizer.decodeForm([...tokens, ...closers], delexicalized.words);
    };
  }

  private computeUncertaintyFeatures(
    { tokens, posterior, searchScore, isValid }: RankedHypothesis,
    { words, values, taggingNll, unseenValuePenalty }: DelexicalizedUtterance,
    beam: number,
  ): number[] {
    const form = this.tokenizer.decodeForm(tokens, words);
    const oovRates = this.delexicalizer?.computeOovRates(words);
    const meanTokenNll = -searchScore / (tokens.length + 1);
    const correction = estimatePosteriorCorrection(meanTokenNll, beam, this.config.beam);
    const features = {
      negativeLogPosterior: correction - log(Math.max(posterior, MIN_POSTERIOR)),
      meanTokenNll,
      isInvalid: Number(!isValid),
      taggingNll,
      unseenValuePenalty,
      unusedValueCount: [...values.keys()].filter((name) => !form.includes(name)).length,
      oovRate: oovRates?.words ?? 0,
      bigramOovRate: oovRates?.pairs ?? 0,
    };
    return UNCERTAINTY_FEATURES.map((name) => features[name]);
  }
}
