/**
 * Trains the slot tagger as a max-margin averaged perceptron. Integer sums make it deterministic.
 */
import { memoize } from "../../common/collections.js";
import { clamp, sum } from "../../common/math.js";
import { Random, randomBits } from "../../common/random.js";
import type { Entity } from "./gazetteer.js";
import {
  type TaggerDimensions,
  type Tagging,
  type WeightRow,
  createRow,
  getWeightRowWidth,
  SemiMarkovLattice,
} from "./semi-markov-lattice.js";
import { type SlotTaggerConfig, WEIGHT_SCALE } from "./slot-tagger.js";
import { computeSpanBoundaries, findBoundaryExceptions } from "./span-boundaries.js";
import { countTags, type TaggedSentence } from "./tag-counts.js";
import {
  extractFeatures,
  type FeatureSet,
  getSpanIndex,
  hashIntentFeature,
  hashLengthFeature,
  mapFeatures,
  MAX_SPAN_LENGTH,
} from "./tagger-features.js";

type TaggerExample = TaggedSentence & Tagging;

const MARGIN = 10;
/** Feature dropout rates, for datasets below and from `LARGE_DATASET_SIZE`. */
const FEATURE_DROPOUT = { small: 0.5, large: 0.3 };
const LARGE_DATASET_SIZE = 3000;
/** Every nth sentence is lower-cased, as input often is. */
const LOWER_CASE_INTERVAL = 5;
/** In words. A predicted span may be this much longer than any labeled one. */
const SPAN_LENGTH_MARGIN = 6;
const MAX_EPOCHS = 30;
const MIN_EPOCHS = 3;
/** These bound the training time on a large dataset. */
const TARGET_UPDATE_COUNT = 90_000;
/** If the mean sentence is longer than this, a sentence counts as several updates. */
const WORDS_PER_UPDATE = 32;
const MAX_SENTENCES = 15_000;

/** A feature's weights, and the sum of update × time, from which the averaged weights follow. */
interface FeatureWeights {
  id: number;
  current?: WeightRow;
  timeWeightedUpdates?: Float64Array;
}

class AveragedPerceptron {
  private readonly table = new Map<number, FeatureWeights>();
  readonly getEntry = memoize(
    (): FeatureWeights => ({
      id: this.table.size,
      current: undefined,
      timeWeightedUpdates: undefined,
    }),
    this.table,
  );
  time = 0;

  constructor(
    private readonly dimensions: TaggerDimensions,
    private readonly dropout: number,
  ) {}

  /** Allocates lazily: most features are never updated. */
  ensureAllocated(entry: FeatureWeights): Required<FeatureWeights> {
    entry.current ??= createRow(getWeightRowWidth(this.dimensions));
    entry.timeWeightedUpdates ??= new Float64Array(getWeightRowWidth(this.dimensions));
    return entry as Required<FeatureWeights>;
  }

  survivesDropout({ id }: FeatureWeights): boolean {
    return randomBits(this.time, id) >= this.dropout * 0x100000000;
  }

  /** Adds `change` to the features that `tagging` has and `other` lacks. */
  updateWeights(
    features: FeatureSet<FeatureWeights>,
    tagging: Tagging,
    other: Tagging,
    change: number,
  ): void {
    const { intent } = tagging;
    const applyDropout = (lists: FeatureWeights[][]): FeatureWeights[] =>
      ([] as FeatureWeights[]).concat(...lists).filter((entry) => this.survivesDropout(entry));
    const otherSpans = new Map(other.spans.map((span) => [span.start, span]));
    if (intent !== other.intent)
      this.addToWeights(applyDropout([features.sentence]), [intent], change);
    for (const { start, end, slotType } of tagging.spans) {
      const otherSpan = otherSpans.get(start);
      const isShared = otherSpan?.end === end && otherSpan.slotType === slotType;
      if (!isShared || intent !== other.intent)
        this.addToWeights([this.getEntry(hashIntentFeature(intent))], [slotType], change);
      if (isShared) continue;
      const spanFeatures = features.span.get(getSpanIndex(start, end)) ?? [];
      const inside = features.inside.slice(start, end);
      const [first, last] = [features.first[start], features.last[end - 1]];
      const entries = applyDropout([first, ...inside, last, spanFeatures]);
      entries.push(this.getEntry(hashLengthFeature(end - start)));
      this.addToWeights(entries, [slotType, this.dimensions.isNumericSlotType.length], change);
    }
  }

  exportAveragedWeights(): Pick<SlotTaggerConfig, "cues" | "rows"> {
    const features: number[] = [];
    const rows: string[] = [];
    for (const [feature, { current, timeWeightedUpdates }] of this.table) {
      const row: number[] = [];
      current?.weights.forEach((weight, column) => {
        const mean = Math.round(WEIGHT_SCALE * (weight - timeWeightedUpdates![column] / this.time));
        if (mean) row.push(column, mean);
      });
      if (row.length === 0) continue;
      features.push(feature);
      rows.push(row.join(" "));
    }
    return { cues: features, rows };
  }

  private addToWeights(entries: FeatureWeights[], columns: number[], change: number): void {
    for (const entry of entries) {
      const { current, timeWeightedUpdates } = this.ensureAllocated(entry);
      for (const column of columns) {
        if (current.weights[column] === 0 && !current.columns.includes(column))
          current.columns.push(column);
        current.weights[column] += change;
        timeWeightedUpdates[column] += change * this.time;
      }
    }
  }
}

export function trainSlotTagger(
  examples: readonly TaggerExample[],
  isNumericSlotType: boolean[],
  gazetteer: Map<string, Entity[]>,
): SlotTaggerConfig {
  const nameLengths = [...gazetteer.keys()].map((name) => name.split(" ").length);
  const spanLengths = examples.flatMap(({ spans }) =>
    spans.map(({ start, end }) => end - start + SPAN_LENGTH_MARGIN),
  );
  const maxLength = [...nameLengths, ...spanLengths].reduce((a, b) => Math.max(a, b), 1);
  const maxSpanLength = Math.min(MAX_SPAN_LENGTH, maxLength);
  const intentCount = examples.reduce((max, { intent }) => Math.max(max, intent + 1), 1);
  const tagCounts = countTags(examples);
  const boundaryExceptions = findBoundaryExceptions(examples);
  const resources = { tagCounts, gazetteer, maxSpanLength, boundaryExceptions };
  const dimensions = { isNumericSlotType, intentCount, maxSpanLength };
  const dropout = FEATURE_DROPOUT[examples.length < LARGE_DATASET_SIZE ? "small" : "large"];
  const perceptron = new AveragedPerceptron(dimensions, dropout);
  const lattice = new SemiMarkovLattice(
    dimensions,
    (feature) => perceptron.ensureAllocated(perceptron.getEntry(feature)).current.weights,
  );
  const prepared = examples
    .slice(0, isNumericSlotType.length > 0 ? MAX_SENTENCES : 0)
    .map((example, i) => {
      const isLowered = (i + 1) % LOWER_CASE_INTERVAL === 0;
      const words = example.words.map((word) => (isLowered ? { ...word, text: word.key } : word));
      const features = extractFeatures(words, resources, countTags([example]));
      const boundaries = computeSpanBoundaries(words, resources);
      // Labeled spans are always allowed, whatever they split.
      for (const { start, end } of example.spans)
        boundaries.canStart[start] = boundaries.canEnd[end - 1] = true;
      const entries = mapFeatures(features, (feature) => perceptron.getEntry(feature));
      return { example, features: entries, boundaries };
    });

  const random = new Random("tagger");
  const wordCount = sum(prepared.map(({ example }) => example.words.length));
  const updatesPerEpoch = Math.max(prepared.length, wordCount / WORDS_PER_UPDATE);
  const epochs = clamp(Math.round(TARGET_UPDATE_COUNT / updatesPerEpoch), MIN_EPOCHS, MAX_EPOCHS);
  for (let epoch = 0; epoch < epochs; epoch++) {
    for (const { example, features, boundaries } of random.toShuffled(prepared)) {
      lattice.scoreSpans(features, boundaries, (entry) =>
        entry.current && perceptron.survivesDropout(entry) ? entry.current : undefined,
      );
      const predicted = lattice.decodeLossAugmented(example, MARGIN);
      perceptron.updateWeights(features, example, predicted, 1);
      perceptron.updateWeights(features, predicted, example, -1);
      perceptron.time++;
    }
  }
  return {
    topics: intentCount,
    longest: maxSpanLength,
    oddities: boundaryExceptions,
    sightings: [...tagCounts],
    ...perceptron.exportAveragedWeights(),
  };
}
