/**
 * Byte pair encoding (Sennrich et al., 2016), with the merges that subword-nmt learns.
 *
 * A word's last piece ends in a space. No word contains one, so segmentation is lossless, which it
 * would not be with "@@" or "</w>" as the marker.
 */
export type BpeMerge = [left: string, right: string];

export type SymbolSet = Pick<Set<string>, "has">;

export const MAX_MERGES = 100_000;
export const WORD_END = " ";
/** `WORD_END` as subword-nmt writes it. */
export const SERIALIZED_WORD_END = "</w>";
const MIN_PAIR_FREQUENCY = 2;

export function formatMerge([left, right]: BpeMerge): string {
  return `${left} ${right.replace(WORD_END, SERIALIZED_WORD_END)}`;
}

function splitCharacters(word: string): string[] {
  const characters = [...word];
  characters[characters.length - 1] += WORD_END;
  return characters;
}

function applyMerge(pieces: readonly string[], [left, right]: BpeMerge): string[] {
  const result = [];
  for (let index = 0; index < pieces.length; index++) {
    const matches = pieces[index] === left && pieces[index + 1] === right;
    result.push(matches ? left + pieces[++index] : pieces[index]);
  }
  return result;
}

/** A map keyed by (left piece, right piece). */
class PairMap<Value> {
  private readonly rows = new Map<string, Map<string, Value>>();

  get(left: string, right: string): Value | undefined {
    return this.rows.get(left)?.get(right);
  }

  set(left: string, right: string, value: Value): Value {
    this.rows.set(left, (this.rows.get(left) ?? new Map<string, Value>()).set(right, value));
    return value;
  }
}

interface BpeWord {
  pieces: string[];
  count: number;
}

interface MergeCandidate {
  merge: BpeMerge;
  /** Breaks ties in `count`: the greater text wins. */
  text: string;
  count: number;
  /** Its current key in `MergeCandidateIndex.byCount`. */
  indexedCount: number;
  /** Every word that has ever contained the pair. */
  words: Set<BpeWord>;
}

/** A bucket queue of adjacent piece pairs, by count. */
class MergeCandidateIndex {
  private readonly all = new PairMap<MergeCandidate>();
  private readonly byCount = new Map<number, Set<MergeCandidate>>();
  private readonly changed = new Set<MergeCandidate>();

  updateCounts(word: BpeWord, sign: 1 | -1): void {
    const { pieces } = word;
    for (let index = 1; index < pieces.length; index++) {
      const candidate =
        this.all.get(pieces[index - 1], pieces[index]) ??
        this.addCandidate([pieces[index - 1], pieces[index]]);
      candidate.count += sign * word.count;
      if (sign > 0) candidate.words.add(word);
      this.changed.add(candidate);
    }
  }

  findMostFrequent(): MergeCandidate | undefined {
    for (const candidate of this.changed) this.reindexCandidate(candidate);
    this.changed.clear();
    let best: MergeCandidate | undefined;
    for (const candidate of this.byCount.get(Math.max(...this.byCount.keys())) ?? []) {
      if (!best || candidate.text > best.text) best = candidate;
    }
    return best;
  }

  private addCandidate(merge: BpeMerge): MergeCandidate {
    const words = new Set<BpeWord>();
    const candidate = { merge, text: formatMerge(merge), count: 0, indexedCount: 0, words };
    return this.all.set(...merge, candidate);
  }

  private reindexCandidate(candidate: MergeCandidate): void {
    const { count, indexedCount } = candidate;
    if (count === indexedCount) return;
    const old = this.byCount.get(indexedCount);
    if (old?.delete(candidate) && old.size === 0) this.byCount.delete(indexedCount);
    candidate.indexedCount = count;
    if (count < MIN_PAIR_FREQUENCY) return;
    this.byCount.set(count, (this.byCount.get(count) ?? new Set<MergeCandidate>()).add(candidate));
  }
}

/** Returns at most `limit` merges, in order of application. `counts` are word frequencies. */
export function learnBpeMerges(counts: ReadonlyMap<string, number>, limit: number): BpeMerge[] {
  if (limit === 0) return [];
  const candidates = new MergeCandidateIndex();
  for (const [word, count] of counts)
    candidates.updateCounts({ pieces: splitCharacters(word), count }, 1);
  const merges: BpeMerge[] = [];
  while (merges.length < limit) {
    const best = candidates.findMostFrequent();
    if (!best) break;
    merges.push(best.merge);
    for (const word of [...best.words]) {
      const pieces = applyMerge(word.pieces, best.merge);
      if (pieces.length === word.pieces.length) continue;
      candidates.updateCounts(word, -1);
      word.pieces = pieces;
      candidates.updateCounts(word, 1);
    }
  }
  return merges;
}

export class BpeSegmenter {
  private readonly ranks = new PairMap<number>();
  private readonly mergesByResult: Map<string, BpeMerge>;

  constructor(private readonly merges: readonly BpeMerge[]) {
    merges.forEach((merge, rank) => this.ranks.get(...merge) ?? this.ranks.set(...merge, rank));
    this.mergesByResult = new Map(merges.toReversed().map((merge) => [merge.join(""), merge]));
  }

  segmentWord(word: string): string[] {
    let pieces = splitCharacters(word);
    for (;;) {
      let minRank = Infinity;
      for (let index = 1; index < pieces.length; index++) {
        minRank = Math.min(minRank, this.ranks.get(pieces[index - 1], pieces[index]) ?? Infinity);
      }
      if (minRank === Infinity) return pieces;
      pieces = applyMerge(pieces, this.merges[minRank]);
    }
  }

  /** Undoes merges until every part is in `known` or is a single character. */
  splitIntoKnownPieces(piece: string, known: SymbolSet): string[] {
    const parts = known.has(piece) ? undefined : this.mergesByResult.get(piece);
    return parts?.flatMap((part) => this.splitIntoKnownPieces(part, known)) ?? [piece];
  }
}
