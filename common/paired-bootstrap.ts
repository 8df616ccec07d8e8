/**
 * Paired bootstrap over test examples and seeds. Each resample draws both with replacement and
 * scores the two systems on the same draw. Comparisons on one dataset share their test examples, so
 * they share their draws too and do not count as independent evidence.
 */
import { arange } from "./collections.js";
import { Random } from "./random.js";

const RESAMPLE_COUNT = 2000;
/** Resamples in each tail of a 95% interval. */
const TAIL_RESAMPLE_COUNT = RESAMPLE_COUNT / 40;

export interface PairedComparison {
  dataset: string;
  /** [seed][example]: 1 if only the candidate is correct, -1 if only the baseline is, otherwise 0. */
  differences: readonly (readonly number[])[];
}

/** In percentage points. */
export type ConfidenceInterval = [low: number, high: number];

export class PairedBootstrap {
  private readonly resampleCountCache = new Map<string, Uint8Array[]>();

  /** The 95% percentile interval of the comparisons' mean gain. */
  computeInterval(comparisons: readonly PairedComparison[]): ConfidenceInterval {
    const gains = new Float64Array(RESAMPLE_COUNT);
    for (const { dataset, differences } of comparisons) {
      const seedDraws = this.getResampleCounts(`${dataset} seeds`, differences.length);
      const pairDraws = this.getResampleCounts(`${dataset} pairs`, differences[0].length);
      const points = 100 / (comparisons.length * seedDraws.length * pairDraws.length);
      differences.forEach((row, seed) =>
        row.forEach((difference, pair) => {
          if (difference === 0) return;
          const [seedCounts, pairCounts] = [seedDraws[seed], pairDraws[pair]];
          for (let i = 0; i < RESAMPLE_COUNT; i++) {
            gains[i] += points * difference * seedCounts[i] * pairCounts[i];
          }
        }),
      );
    }
    gains.sort();
    return [gains[TAIL_RESAMPLE_COUNT], gains[RESAMPLE_COUNT - 1 - TAIL_RESAMPLE_COUNT]];
  }

  /** [item][resample]: the number of times that the item is drawn. */
  private getResampleCounts(label: string, itemCount: number): Uint8Array[] {
    const key = `${label} ${itemCount}`;
    let counts = this.resampleCountCache.get(key);
    if (!counts) {
      const random = new Random("bootstrap", key);
      counts = arange(itemCount).map(() => new Uint8Array(RESAMPLE_COUNT));
      for (let resample = 0; resample < RESAMPLE_COUNT; resample++) {
        for (let i = 0; i < itemCount; i++) random.choice(counts)[resample]++;
      }
      this.resampleCountCache.set(key, counts);
    }
    return counts;
  }
}
