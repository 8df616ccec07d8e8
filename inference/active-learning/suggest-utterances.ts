/**
 * Active learning: selects the unlabeled utterances that are most useful to label.
 *
 * A template's score is uncertainty × in-domain score × coverage gain, where the gain sums its
 * unigrams and bigrams, weighted by their frequency in the log. Selection is greedy, and each
 * selected template decays the weights of its n-grams.
 */
import { sortBy } from "../../common/collections.js";
import { getSourceVocabulary } from "../../parser/model-config.js";
import { sum } from "../../common/math.js";
import type { InferenceModel } from "../../parser/inference-model.js";
import { extractTemplates, type UtteranceCounts } from "./utterance-templates.js";

interface Suggestion {
  utterance: string;
  /** The predicted form, or null for a no-parse. */
  guess: string | null;
  confidence: number;
  /** Number of log lines with the same delexicalized template. */
  count: number;
}

/**
 * Factor applied to an n-gram's weight if it is already labeled, and each time that it is selected.
 */
const COVERAGE_DECAY = 0.25;
/** A high-confidence parse may still be wrong. */
const MIN_UNCERTAINTY = 0.1;

/** Returns suggestions in descending order of usefulness. */
export async function suggestUtterances(
  model: InferenceModel,
  log: UtteranceCounts,
  requestedCount: number,
): Promise<Suggestion[]> {
  const { config } = model;
  const seenNgrams = new Set(config.surface?.familiar ?? getSourceVocabulary(config));
  const templates = extractTemplates(model, log);
  const parses = await model.parse(
    templates.map(({ utterance }) => model.language.tokenizeUtterance(utterance)),
  );
  const candidates = new Set(
    templates.map((template, i) => {
      const confidence = model.computeConfidence(parses[i]);
      const priority = template.inDomainScore * (MIN_UNCERTAINTY + 1 - confidence);
      return { ...template, form: parses[i].form, confidence, priority };
    }),
  );

  const ngramPriorities = new Map<string, number>();
  for (const { ngrams, count, priority } of candidates) {
    for (const ngram of ngrams)
      ngramPriorities.set(ngram, (ngramPriorities.get(ngram) ?? 0) + count * priority);
  }
  const weights = new Map(
    [...ngramPriorities].map(([ngram, total]) => [
      ngram,
      Math.log1p(total) * (seenNgrams.has(ngram) ? COVERAGE_DECAY : 1),
    ]),
  );

  const suggestions: Suggestion[] = [];
  while (suggestions.length < requestedCount && candidates.size > 0) {
    const [next] = sortBy(
      [...candidates],
      // The square root normalizes for length, since long utterances cost more to label.
      ({ ngrams, priority }) =>
        (-priority * sum(ngrams.map((ngram) => weights.get(ngram)!))) / Math.sqrt(ngrams.length),
    );
    candidates.delete(next);
    for (const ngram of next.ngrams) weights.set(ngram, weights.get(ngram)! * COVERAGE_DECAY);
    const { utterance, form, confidence, count } = next;
    const guess = form.length > 0 ? model.language.formatForm(form) : null;
    suggestions.push({ utterance, guess, confidence, count });
  }
  return suggestions;
}
