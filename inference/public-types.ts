/** Public types of the parser API. This module has no imports, so its declarations are standalone. */

export interface SearchOptions {
  /** Beam width, from 1 (greedy, fastest) to 32. By default the model's own. */
  beam?: number;
  /**
   * From 0 to 1. A parse of lower confidence becomes a no-parse, so 0 always gives the best form.
   * By default the model's own threshold, which is 0 for a benchmark's model.
   */
  minConfidence?: number;
}

export interface ParseOptions extends SearchOptions {
  /** Size of the n-best list in `best`, which has at most `beam` entries. */
  best?: number;
}

export type NoParseReason =
  /** The utterance has no words. */
  | "empty"
  /** The utterance exceeds 1,000 words or 100,000 characters. */
  | "too-long"
  /** The utterance appears to have been decoded with the wrong encoding. */
  | "invalid-text"
  /** Beam search found no well-formed form. */
  | "no-form"
  /** The best form's confidence is below `minConfidence`. */
  | "low-confidence";

export interface Candidate {
  form: string;
  /** Higher is better. Comparable only among the candidates of one utterance. */
  score: number;
}

export type ParsedUtterance = {
  /** Estimated probability that the best form is correct, from 0 to 1. */
  confidence: number;
  /** The n-best list, if `best` was requested. Also present for a low-confidence no-parse. */
  best?: Candidate[];
} & ({ form: string; reason?: undefined } | { form: null; reason: NoParseReason });

export interface LabeledUtterance {
  utterance: string;
  /** For a model of JSON forms, it may be the object or list itself. */
  form: string | object;
}

export type MistakeKind =
  | "no parse"
  | "wrong value"
  | "wrong predicate"
  | "missing predicate"
  | "extra predicate"
  | "structure";

export interface Mistake {
  kind: MistakeKind;
  utterance: string;
  expected: string;
  parsed: string | null;
  confidence: number;
  /** The predicates, or else the values, that only `expected` has. */
  missing: string[];
  /** The predicates, or else the values, that only `parsed` has. */
  extra: string[];
}

export interface Evaluation {
  examples: number;
  /** The threshold that was applied. */
  minConfidence: number;
  /**
   * In percent of all examples. `tree` ignores variable names and the order of unordered operands.
   */
  accuracy: { exact: number; tree: number };
  /** Present if the pairs have question types, as in MSParS. */
  accuracyByType?: { type: string; examples: number; exact: number; tree: number }[];
  /** The percentage of examples that got a form. */
  coverage: number;
  /** The percentage of those forms that are correct by `tree`; null if there are none. */
  precision: number | null;
  /** Each example that is wrong by `tree`, in order. */
  mistakes: Mistake[];
}

export interface Parser {
  parse(utterance: string, options?: ParseOptions): Promise<ParsedUtterance>;
  /** One result for each utterance, in order. This is faster than a call for each. */
  parse(utterances: readonly string[], options?: ParseOptions): Promise<ParsedUtterance[]>;
  evaluate(pairs: readonly LabeledUtterance[], options?: SearchOptions): Promise<Evaluation>;
}
