/** IBM model 1 (Brown et al., 1993). */
import { sum } from "../../common/math.js";
import type { Tokens } from "../tokens.js";

/** The NULL word, to which unaligned tokens align. */
export const NULL_TOKEN = "";

/** Expected counts, by `given` token and then by `produced` token. */
export type AlignmentCounts = Map<string, Map<string, number>>;

export interface AlignmentPrior {
  given: string;
  produced: string;
  /** A pseudo-count. */
  prior: number;
}

const EM_ITERATIONS = 10;

/** Smaller expected counts are pruned: most token pairs co-occur only by chance. */
const MIN_EXPECTED_COUNT = 0.002;

/** Runs EM, and returns the expected alignment counts. */
export function fitIbmModel1(
  pairs: { given: Tokens; produced: Tokens }[],
  alignmentPriors: AlignmentPrior[],
): AlignmentCounts {
  const table = new Map<string, Map<string, number>>();
  const priors: number[] = [];
  const getRow = (given: string): Map<string, number> =>
    table.get(given) ?? table.set(given, new Map()).get(given)!;
  const getCell = (row: Map<string, number>, produced: string, prior = 0): number =>
    row.get(produced) ?? row.set(produced, priors.push(prior) - 1).get(produced)!;
  for (const { given, produced, prior } of alignmentPriors) getCell(getRow(given), produced, prior);

  // For each produced token, the table cells of its alignment candidates, delimited by `ends`.
  const candidateCells = new Int32Array(
    sum(pairs.map(({ given, produced }) => (given.length + 1) * produced.length)),
  );
  const ends: number[] = [];
  for (const { given, produced } of pairs) {
    const rows = [NULL_TOKEN, ...given].map(getRow);
    for (const item of produced) {
      let index = ends.at(-1) ?? 0;
      for (const row of rows) candidateCells[index++] = getCell(row, item);
      ends.push(index);
    }
  }

  const probabilities = Float64Array.from(priors, (prior) => 1 + prior);
  const counts = new Float64Array(priors.length);
  for (let iteration = 0; iteration < EM_ITERATIONS; iteration++) {
    counts.set(priors);
    ends.forEach((end, i) => {
      const start = i > 0 ? ends[i - 1] : 0;
      let total = 0;
      for (let index = start; index < end; index++) total += probabilities[candidateCells[index]];
      for (let index = start; index < end; index++)
        counts[candidateCells[index]] += probabilities[candidateCells[index]] / total;
    });
    for (const row of table.values()) {
      // Smoothing, so that a rare token does not align to everything that co-occurs with it.
      let total = 1;
      for (const cell of row.values()) total += counts[cell];
      for (const cell of row.values()) probabilities[cell] = counts[cell] / total;
    }
  }
  const getRowCounts = (row: Map<string, number>): Map<string, number> =>
    new Map(
      [...row]
        .filter(([, cell]) => counts[cell] >= MIN_EXPECTED_COUNT)
        .map(([item, cell]) => [item, counts[cell]]),
    );
  return new Map([...table].map(([given, row]) => [given, getRowCounts(row)]));
}
