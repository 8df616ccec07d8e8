/** Groups a log's utterances into templates: those that differ only in their values. */
import { sortBy } from "../../common/collections.js";
import { sum } from "../../common/math.js";
import type { InferenceModel } from "../../parser/inference-model.js";
import type { Tokens } from "../../parser/tokens.js";
import { Delexicalizer, type DelexicalizerConfig } from "../../parser/values/delexicalizer.js";
import { listBigrams, segmentWords } from "../../parser/values/words.js";
import { tokenizeOrReject } from "../parse-texts.js";
import { estimateInDomainProbability } from "./in-domain-probability.js";

/** How often each utterance occurs. */
export type UtteranceCounts = ReadonlyMap<string, number>;

interface UtteranceTemplate {
  /** The first utterance with this template. */
  utterance: string;
  count: number;
  /** Distinct unigrams and bigrams, with placeholders for values. */
  ngrams: string[];
  /** From 0 to 1. */
  inDomainScore: number;
}

/** Limits on distinct lines and on templates. Those with the highest in-domain scores are kept. */
const MAX_LINES = 10_000;
const MAX_TEMPLATES = 3000;
/**
 * Fractions of known unigrams (`words`) and bigrams (`pairs`) at which the coverage score reaches 1.
 */
const FULL_SCORE_COVERAGE = { words: 0.7, pairs: 0.4 };

const getContentWordKeys = (text: string): string[] =>
  segmentWords(text)
    .map(({ key }) => key)
    .filter(isWord);
const isWord = (key: string): boolean => /^[\p{L}\p{N}]/u.test(key);

function countLabeledWords({ tagger }: DelexicalizerConfig): Map<string, number> {
  const words = tagger.sightings.filter(([key]) => isWord(key));
  return new Map(words.map(([key, tagCounts]) => [key, sum(tagCounts.map(([, count]) => count))]));
}

function computeCoverageScore(delexicalizer: Delexicalizer, template: Tokens): number {
  const oovRates = delexicalizer.computeOovRates(template);
  const getCoverage = (kind: keyof typeof FULL_SCORE_COVERAGE): number =>
    Math.min(1, (1 - oovRates[kind]) / FULL_SCORE_COVERAGE[kind]);
  return (getCoverage("words") * getCoverage("pairs")) ** 3;
}

/** A benchmark or demo model has no delexicalizer, so each line is its own in-domain template. */
export function extractTemplates(model: InferenceModel, log: UtteranceCounts): UtteranceTemplate[] {
  const { surface: delexicalizerConfig } = model.config;
  const delexicalizer = delexicalizerConfig && new Delexicalizer(delexicalizerConfig);
  const lines = [...log]
    .filter(([utterance]) => typeof tokenizeOrReject(model, utterance) !== "string")
    .map(([utterance, count]) => ({ utterance, count, keys: getContentWordKeys(utterance) }))
    .filter(({ keys }) => keys.length > 0);
  const probabilities =
    delexicalizerConfig &&
    estimateInDomainProbability(
      countLabeledWords(delexicalizerConfig),
      lines.map(({ keys }) => keys),
    );
  const rankedLines = sortBy(
    lines.map((line, i) => ({ ...line, probability: probabilities?.[i] ?? 1 })),
    ({ probability }) => -probability,
  );

  const templates = new Map<string, UtteranceTemplate>();
  for (const { utterance, count, probability } of rankedLines.slice(0, MAX_LINES)) {
    const words = model.language.tokenizeUtterance(utterance);
    const template = delexicalizer?.delexicalize(words).words ?? words;
    const key = template.join(" ");
    if (!templates.has(key)) {
      const ngrams = [...new Set([...template, ...listBigrams(template)])];
      const inDomainScore =
        probability * (delexicalizer ? computeCoverageScore(delexicalizer, template) : 1);
      templates.set(key, { utterance, count: 0, ngrams, inDomainScore });
    }
    templates.get(key)!.count += count;
  }
  const ranked = sortBy([...templates.values()], ({ inDomainScore }) => -inDomainScore);
  return ranked.slice(0, MAX_TEMPLATES);
}
