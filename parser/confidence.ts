/** Calibrated confidence: a logistic model of a parse's correctness over uncertainty features. */
import { z } from "zod";
import { log, sigmoid, sum } from "../common/math.js";

export interface ScoredForm {
  form: string[];
  /** Higher is better. A log-probability, unless the method reranks. */
  score: number;
}
/** Each is 0 at best. Calibration weights are stored by position, so the order is fixed. */
export const UNCERTAINTY_FEATURES = [
  /** Of the hypothesis among the beam's. */
  "negativeLogPosterior",
  "meanTokenNll",
  /** 1 if the form violates the lexicon or the grammar. */
  "isInvalid",
  /** Negative log-probability of the slot tagger's output. */
  "taggingNll",
  /** Negative log-probability of values that are new to a closed slot type. */
  "unseenValuePenalty",
  /** Tagged values that the form omits. */
  "unusedValueCount",
  /** Fractions of the utterance's words and bigrams that occur in no labeled utterance. */
  "oovRate",
  "bigramOovRate",
] as const;

/** An empty `form` means that there is no parse. */
export interface ParseResult extends ScoredForm {
  /** Uncertainty features, in the order of `UNCERTAINTY_FEATURES`. The key is stored. */
  doubts: number[];
  /** The rest of the n-best list, if it was requested. */
  alternatives?: ScoredForm[];
}

/** logit = bias - dot(weights, uncertainty features) */
export const calibrationSchema = z.object({
  bias: z.number(),
  weights: z.array(z.number()).length(UNCERTAINTY_FEATURES.length),
});

export type Calibration = z.infer<typeof calibrationSchema>;

/** For a model that was not calibrated on held-out pairs. */
export const DEFAULT_CALIBRATION: Calibration = { bias: 3.5, weights: [3, 3, 1, 1.5, 4, 4, 4, 2] };

/** The confidence threshold of a custom-data model that stores none. */
export const FALLBACK_MIN_CONFIDENCE = 0.05;

/** The `meanTokenNll` that the default label smoothing leaves in an unambiguous parse. */
const BASELINE_TOKEN_NLL = 0.1;
/** Fitted to the development sets of GEO, JOBS, SNIPS and TOPv2's weather domain. */
const CORRECTION_PER_TOKEN_NLL = 4;

/**
 * Estimates the `negativeLogPosterior` that a `beam` narrower than the calibrated `modelBeam`
 * misses. It is linear in `meanTokenNll`, and each doubling of `beam` recovers an equal part.
 */
export function estimatePosteriorCorrection(
  meanTokenNll: number,
  beam: number,
  modelBeam: number,
): number {
  if (beam >= modelBeam) return 0;
  const missedFraction = 1 - log(beam) / log(modelBeam);
  return missedFraction * CORRECTION_PER_TOKEN_NLL * Math.max(0, meanTokenNll - BASELINE_TOKEN_NLL);
}

export function computeConfidence(
  { form, doubts }: Pick<ParseResult, "form" | "doubts">,
  { bias, weights }: Calibration,
): number {
  if (form.length === 0) return 0;
  return sigmoid(bias - sum(doubts.map((feature, i) => weights[i] * feature)));
}
