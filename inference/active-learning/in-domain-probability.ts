/**
 * Estimates the probability that each unlabeled utterance is in-domain, for any in-domain fraction.
 *
 * A word's score is its log-likelihood ratio between the labeled utterances and the log.
 * Leave-one-out scores of the labeled words give the in-domain mean and variance, which turn a
 * line's score into a z-score. Half of the in-domain lines, and almost no others, have z > 0, which
 * estimates their number. In each lower bin, the lines in excess of the expected in-domain count are
 * out-of-domain.
 */
import { countOccurrences } from "../../common/collections.js";
import { sum } from "../../common/math.js";
import type { Tokens } from "../../parser/tokens.js";

const Z_SCORE_BIN_WIDTH = 0.5;
/** Allowance for the wording of an in-domain log differing from that of the labeled pairs. */
const DOMAIN_SHIFT_NATS_PER_WORD = 0.25;
/** A floor, so that the lines of a small log with unreliable counts are still ranked. */
const MIN_PROBABILITY = 0.05;

const normalPdf = (z: number): number => Math.exp((-z * z) / 2) / Math.sqrt(2 * Math.PI);

/** `labeledCounts` has the word frequencies of the labeled utterances. */
export function estimateInDomainProbability(
  labeledCounts: ReadonlyMap<string, number>,
  lines: Tokens[],
): number[] {
  // A model whose forms have no values stores no word counts.
  if (labeledCounts.size === 0) return lines.map(() => 1);
  const logCounts = countOccurrences(lines.flat());
  const labeledTotal = sum(labeledCounts.values());
  const total = labeledTotal + sum(logCounts.values());
  // Witten-Bell smoothing: the mass of unseen words is proportional to the number of word types.
  const scoreWord = (word: string, count = labeledCounts.get(word) ?? 0): number => {
    const backgroundProbability = (count + (logCounts.get(word) ?? 0) + 1) / total;
    return Math.log(
      (count / backgroundProbability + labeledCounts.size) / (labeledTotal + labeledCounts.size),
    );
  };
  const computeMoment = (power: number): number =>
    sum([...labeledCounts].map(([word, count]) => count * scoreWord(word, count - 1) ** power)) /
    labeledTotal;
  const mean = computeMoment(1);
  const variance = Math.max(computeMoment(2) - mean ** 2, Number.EPSILON);

  const centeredScores = lines.map((words) => sum(words.map((word) => scoreWord(word) - mean)));
  const bins = centeredScores.map((score, i) =>
    Math.min(0, Math.floor(score / Math.sqrt(variance * lines[i].length) / Z_SCORE_BIN_WIDTH)),
  );
  const binCounts = countOccurrences(bins);
  const inDomainCount = 2 * (binCounts.get(0) ?? 0);
  // If most lines are near the domain, a low z more likely indicates new wording, which is worth
  // labeling.
  const nearDomainCount =
    2 *
    centeredScores.filter((score, i) => score >= -DOMAIN_SHIFT_NATS_PER_WORD * lines[i].length)
      .length;
  const minProbability = Math.max(MIN_PROBABILITY, (nearDomainCount / lines.length) ** 2);
  return bins.map((bin) => {
    const expected = inDomainCount * Z_SCORE_BIN_WIDTH * normalPdf((bin + 0.5) * Z_SCORE_BIN_WIDTH);
    return bin === 0 ? 1 : Math.min(1, Math.max(minProbability, expected / binCounts.get(bin)!));
  });
}
