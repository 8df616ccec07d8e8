/**
 * A semi-Markov model over all labeled segmentations of a sentence. It jointly predicts the
 * sentence's intent, which biases the slot types.
 */
import { arange } from "../../common/collections.js";
import { exp, log } from "../../common/math.js";
import {
  hashLengthFeature,
  getSpanIndex,
  hashIntentFeature,
  type FeatureSet,
} from "./tagger-features.js";
import type { SpanBoundaries } from "./span-boundaries.js";
import type { SlotSpan } from "./tag-counts.js";

export interface Tagging {
  intent: number;
  spans: SlotSpan[];
}

type ScoredTagging = Tagging & { score: number };

/** One weight per slot type, then a shared one. A sentence feature has one per intent. */
export interface WeightRow {
  weights: Float64Array;
  /** Every index at which `weights` may be nonzero. Most rows are sparse. */
  columns: number[];
}

export interface TaggerDimensions {
  /** For each slot type, whether its values are numbers. */
  isNumericSlotType: boolean[];
  intentCount: number;
  /** In words. */
  maxSpanLength: number;
}

/** In nats. Terms this far below the maximum are skipped. */
const LOG_SUM_EXP_CUTOFF = 8;

export function getWeightRowWidth({ isNumericSlotType, intentCount }: TaggerDimensions): number {
  return Math.max(isNumericSlotType.length + 1, intentCount);
}

export function createRow(width: number): WeightRow {
  return { weights: new Float64Array(width), columns: [] };
}

function findMax(values: Float64Array, start: number, count: number): number {
  let max = -Infinity;
  for (let index = start; index < start + count; index++)
    if (values[index] > max) max = values[index];
  return max;
}

/** The rows of `sums` for one word. `prefix` is the prefix sum of `inside`, including the word. */
const SUM = { first: 0, inside: 1, last: 2, prefix: 3, count: 4 };

/**
 * One instance is reused for all sentences, because allocation would dominate the run time. A span
 * is scored per slot type only if its upper bound can affect the result.
 */
export class SemiMarkovLattice {
  private readonly slotTypeCount: number;
  private readonly maxSpanLength: number;
  private readonly width: number;
  private readonly numericSlotTypes: number[];
  private readonly lengthRows: Float64Array[];
  private readonly intentRows: Float64Array[];
  private readonly intentScores: Float64Array;
  /** The summed weights of one span's whole-span features. */
  private readonly spanFeatureSum: Float64Array;
  private readonly zeros: Float64Array;
  /** [words, SUM.count, width] */
  private sums = new Float64Array(0);
  /** [words, SUM.count]: each row's maximum over slot types, plus the shared weight. */
  private maxSums = new Float64Array(0);
  /** [words, maxSpanLength]: an upper bound on the span's scores. */
  private bounds = new Float64Array(0);
  /** [words, maxSpanLength]: whether `scores` holds the span's scores. */
  private isScored = new Uint8Array(0);
  /** [words, maxSpanLength, slotTypeCount] */
  private scores = new Float64Array(0);
  private isNumericWord: boolean[] = [];
  private length = 0;

  /** `getFixedRow` returns the weights of a length or intent feature. */
  constructor(dimensions: TaggerDimensions, getFixedRow: (feature: number) => Float64Array) {
    this.slotTypeCount = dimensions.isNumericSlotType.length;
    this.maxSpanLength = dimensions.maxSpanLength;
    this.width = getWeightRowWidth(dimensions);
    const { isNumericSlotType } = dimensions;
    this.numericSlotTypes = arange(this.slotTypeCount).filter((type) => isNumericSlotType[type]);
    this.lengthRows = arange(dimensions.maxSpanLength).map((size) =>
      getFixedRow(hashLengthFeature(size + 1)),
    );
    this.intentRows = arange(dimensions.intentCount).map((intent) =>
      getFixedRow(hashIntentFeature(intent)),
    );
    [this.intentScores, this.spanFeatureSum, this.zeros] = arange(3).map(
      () => new Float64Array(this.width),
    );
  }

  scoreSpans<T>(
    features: FeatureSet<T>,
    { canStart, canEnd, isNumeric }: SpanBoundaries,
    getRow: (feature: T) => WeightRow | undefined,
  ): void {
    const { slotTypeCount, maxSpanLength, width, spanFeatureSum } = this;
    const length = (this.length = canStart.length);
    this.isNumericWord = isNumeric;
    this.reserveWords(length);
    const { sums, maxSums, bounds } = this;
    /** Returns the sum's maximum over slot types, plus the shared weight. */
    const sumFeatures = (list: readonly T[], out: Float64Array, offset = 0): number => {
      out.fill(0, offset, offset + width);
      for (const feature of list) {
        const row = getRow(feature);
        if (!row) continue;
        const { columns, weights } = row;
        for (let i = 0; i < columns.length; i++) out[offset + columns[i]] += weights[columns[i]];
      }
      return findMax(out, offset, slotTypeCount) + out[offset + slotTypeCount];
    };
    sumFeatures(features.sentence, this.intentScores);
    for (let word = 0; word < length; word++) {
      const row = word * SUM.count;
      const [inside, prefix] = [(row + SUM.inside) * width, (row + SUM.prefix) * width];
      maxSums[row + SUM.first] = sumFeatures(features.first[word], sums, (row + SUM.first) * width);
      maxSums[row + SUM.inside] = sumFeatures(features.inside[word], sums, inside);
      maxSums[row + SUM.last] = sumFeatures(features.last[word], sums, (row + SUM.last) * width);
      const previous = prefix - SUM.count * width;
      for (let k = 0; k <= slotTypeCount; k++)
        sums[prefix + k] = sums[inside + k] + (word > 0 ? sums[previous + k] : 0);
    }
    const maxLengthWeights = this.lengthRows.map(
      (row) => findMax(row, 0, slotTypeCount) + row[slotTypeCount],
    );
    this.isScored.fill(0, 0, length * maxSpanLength);
    for (let start = 0; start < length; start++) {
      let bound = maxSums[start * SUM.count + SUM.first];
      for (let end = start + 1; end <= Math.min(length, start + maxSpanLength); end++) {
        const span = this.getSpanIndex(start, end);
        const row = (end - 1) * SUM.count;
        bound += maxSums[row + SUM.inside];
        bounds[span] = bound + maxSums[row + SUM.last] + maxLengthWeights[end - start - 1];
        const spanFeatures = features.span.get(getSpanIndex(start, end));
        if (!canStart[start] || !canEnd[end - 1]) bounds[span] = -Infinity;
        else if (spanFeatures) {
          bounds[span] += sumFeatures(spanFeatures, spanFeatureSum);
          this.scoreSpan(start, end, spanFeatureSum);
        }
      }
    }
  }

  /** Viterbi decoding in which every error scores `margin` more, for max-margin training. */
  decodeLossAugmented(gold: Tagging, margin: number): Tagging {
    for (const { start, end, slotType } of gold.spans)
      this.scores[this.scoreSpan(start, end) + slotType] -= 2 * margin;
    this.intentScores[gold.intent] -= 2 * margin;
    return this.decodeViterbi(margin);
  }

  decodeViterbi(bonusPerSpan = 0): ScoredTagging {
    const taggings = this.intentRows.map((_, intent) => this.decodeForIntent(intent, bonusPerSpan));
    return taggings.reduce((a, b) => (b.score > a.score ? b : a));
  }

  /** -log P(tagging | its intent), with scores divided by `temperature`. */
  computeNegativeLogProbability({ intent, score }: ScoredTagging, temperature: number): number {
    const intentBias = this.intentRows[intent];
    const maxIntentBias = findMax(intentBias, 0, this.slotTypeCount);
    const totals = [0];
    for (let end = 1; end <= this.length; end++) {
      const terms = [totals[end - 1]];
      for (let start = Math.max(0, end - this.maxSpanLength); start < end; start++) {
        const bound = this.bounds[this.getSpanIndex(start, end)] + maxIntentBias;
        if (totals[start] + bound / temperature <= terms[0] - LOG_SUM_EXP_CUTOFF) continue;
        const offset = this.scoreSpan(start, end);
        for (let k = 0; k < this.slotTypeCount; k++) {
          const term = totals[start] + (this.scores[offset + k] + intentBias[k]) / temperature;
          if (term > terms[0] - LOG_SUM_EXP_CUTOFF) terms.push(term);
        }
      }
      const maxTerm = terms.reduce((a, b) => Math.max(a, b));
      const significant = terms.filter((term) => term > maxTerm - LOG_SUM_EXP_CUTOFF);
      totals.push(
        significant.length === 1
          ? maxTerm
          : maxTerm + log(significant.reduce((sum, term) => sum + exp(term - maxTerm), 0)),
      );
    }
    return Math.max(0, totals[this.length] - (score - this.intentScores[intent]) / temperature);
  }

  private reserveWords(wordCount: number): void {
    if (this.maxSums.length >= wordCount * SUM.count) return;
    this.maxSums = new Float64Array(wordCount * SUM.count);
    this.sums = new Float64Array(wordCount * SUM.count * this.width);
    this.bounds = new Float64Array(wordCount * this.maxSpanLength);
    this.isScored = new Uint8Array(wordCount * this.maxSpanLength);
    this.scores = new Float64Array(wordCount * this.maxSpanLength * this.slotTypeCount);
  }

  private getSpanIndex(start: number, end: number): number {
    return start * this.maxSpanLength + end - start - 1;
  }

  /** Scores the span once, and returns its offset in `scores`. Integer weights keep sums exact. */
  private scoreSpan(start: number, end: number, spanFeatureSum = this.zeros): number {
    const { slotTypeCount, width, sums, scores } = this;
    const span = this.getSpanIndex(start, end);
    const offset = span * slotTypeCount;
    if (this.isScored[span]) return offset;
    this.isScored[span] = 1;
    const firstWord = start * SUM.count * width;
    const lastWord = (end - 1) * SUM.count * width;
    const lengthRow = this.lengthRows[end - start - 1];
    const sumColumn = (k: number): number =>
      sums[firstWord + SUM.first * width + k] +
      sums[firstWord + SUM.inside * width + k] -
      sums[firstWord + SUM.prefix * width + k] +
      sums[lastWord + SUM.prefix * width + k] +
      sums[lastWord + SUM.last * width + k] +
      lengthRow[k] +
      spanFeatureSum[k];
    const shared = sumColumn(slotTypeCount);
    for (let k = 0; k < slotTypeCount; k++) scores[offset + k] = shared + sumColumn(k);
    if (end > start + 1 || !this.isNumericWord[start])
      for (const slotType of this.numericSlotTypes) scores[offset + slotType] = -Infinity;
    return offset;
  }

  private decodeForIntent(intent: number, bonusPerSpan: number): ScoredTagging {
    const { scores, slotTypeCount } = this;
    const intentBias = this.intentRows[intent];
    const maxIntentBias = findMax(intentBias, 0, slotTypeCount);
    const totals = [this.intentScores[intent]];
    const lastSpans: (SlotSpan | undefined)[] = [undefined];
    for (let end = 1; end <= this.length; end++) {
      let best = totals[end - 1];
      let span: SlotSpan | undefined;
      for (let start = Math.max(0, end - this.maxSpanLength); start < end; start++) {
        const before = totals[start] + bonusPerSpan;
        if (before + this.bounds[this.getSpanIndex(start, end)] + maxIntentBias <= best) continue;
        const offset = this.scoreSpan(start, end);
        for (let slotType = 0; slotType < slotTypeCount; slotType++) {
          const score = before + scores[offset + slotType] + intentBias[slotType];
          if (score <= best) continue;
          best = score;
          span = { start, end, slotType };
        }
      }
      totals.push(best);
      lastSpans.push(span);
    }
    const spans: SlotSpan[] = [];
    for (let end = this.length; end > 0; end = lastSpans[end]?.start ?? end - 1) {
      if (lastSpans[end]) spans.unshift(lastSpans[end]!);
    }
    return { intent, spans, score: totals[this.length] };
  }
}
