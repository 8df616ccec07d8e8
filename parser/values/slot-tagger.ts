/** The slot tagger: finds the value spans in a sentence, seen or unseen, and their slot types. */
import { z } from "zod";
import { extractFeatures, type FeatureResources } from "./tagger-features.js";
import { computeSpanBoundaries } from "./span-boundaries.js";
import type { Entity } from "./gazetteer.js";
import {
  createRow,
  SemiMarkovLattice,
  getWeightRowWidth,
  type WeightRow,
} from "./semi-markov-lattice.js";
import { normalizeDigits, tagCountsSchema, type SlotSpan } from "./tag-counts.js";
import type { Word } from "./words.js";

/** Stored in model.json as: intent count, maximum span length, boundary exceptions, tag counts. */
export const slotTaggerSchema = z.object({
  topics: z.int().positive(),
  longest: z.int().positive(),
  oddities: z.array(z.string()),
  sightings: tagCountsSchema,
  /** Feature hashes. */
  cues: z.array(z.int()),
  /** For each feature, space-separated (column, weight) pairs. Strings load faster than arrays. */
  rows: z.array(z.string()),
});

export type SlotTaggerConfig = z.infer<typeof slotTaggerSchema>;

/** Stored weights are integers, in units of 1 / `WEIGHT_SCALE` perceptron updates. */
export const WEIGHT_SCALE = 4;
/** Converts scores to approximate nats. */
const TEMPERATURE = 8 * WEIGHT_SCALE;

export class SlotTagger {
  private readonly resources: FeatureResources;
  private readonly lattice: SemiMarkovLattice;
  /** Each row is parsed on first use. */
  private readonly rows: Map<number, WeightRow | string>;
  private readonly width: number;

  /** `isNumericSlotType` has one flag per slot type. */
  constructor(
    config: SlotTaggerConfig,
    isNumericSlotType: boolean[],
    gazetteer: Map<string, Entity[]>,
  ) {
    const { topics: intentCount, longest: maxSpanLength, oddities: boundaryExceptions } = config;
    const dimensions = { isNumericSlotType, intentCount, maxSpanLength };
    const tagCounts = new Map(config.sightings);
    this.resources = { tagCounts, gazetteer, maxSpanLength, boundaryExceptions };
    this.rows = new Map(config.cues.map((feature, i) => [feature, config.rows[i]]));
    this.width = getWeightRowWidth(dimensions);
    this.lattice = new SemiMarkovLattice(
      dimensions,
      (feature) => (this.getWeightRow(feature) ?? createRow(this.width)).weights,
    );
  }

  tagWords(words: Word[]): { spans: SlotSpan[]; taggingNll: number } {
    const { lattice } = this;
    lattice.scoreSpans(
      extractFeatures(normalizeDigits(words), this.resources),
      computeSpanBoundaries(words, this.resources),
      (feature) => this.getWeightRow(feature),
    );
    const best = lattice.decodeViterbi();
    const taggingNll = lattice.computeNegativeLogProbability(best, TEMPERATURE);
    return { spans: best.spans, taggingNll };
  }

  private getWeightRow(feature: number): WeightRow | undefined {
    const stored = this.rows.get(feature);
    if (typeof stored !== "string") return stored;
    const numbers = stored.split(" ").map(Number);
    const row = createRow(this.width);
    for (let index = 0; index < numbers.length; index += 2) {
      row.columns.push(numbers[index]);
      row.weights[numbers[index]] = numbers[index + 1];
    }
    this.rows.set(feature, row);
    return row;
  }
}
