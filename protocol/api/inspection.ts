/** Request and response types of the dashboard's preset and model-inspection routes. */

export const MAX_INSPECTED_UTTERANCE_LENGTH = 500;
/** In characters. YAML parsing takes time quadratic in the number of keys. */
export const MAX_SWEEP_FILE_LENGTH = 100_000;

export interface PresetSummary {
  name: string;
  runs: number;
  datasets: string[];
  methods: string[];
}

export interface Misprediction {
  kind: string;
  utterance: string;
  expected: string;
  /** Empty if there is no parse. */
  parsed: string;
  /** Number of occurrences in the evaluation set. */
  times: number;
}

export interface MispredictionQuery {
  kind?: string;
  /** Zero-based. */
  page: number;
}

export interface MispredictionPage {
  examples: number;
  /** Counts over all pages, in descending order. */
  kinds: [kind: string, count: number][];
  mistakes: Misprediction[];
  pages: number;
  /** Sample utterances from the evaluation set. */
  samples: string[];
}

export interface InspectedParse {
  /** The n-best list. If `reason` is set, no entry is an accepted parse. */
  best: { form: string; score: number }[];
  reason?: string;
  confidence: number;
  /** The model's default threshold. */
  minConfidence: number;
  isCalibrated: boolean;
  /** Lists the utterance's out-of-vocabulary words, for a benchmark model. */
  hint?: string;
  /** Attention of the best form. `weights` has shape [target, source]. */
  attention?: { source: string[]; target: string[]; weights: number[][] };
}
