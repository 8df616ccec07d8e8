/** Segments utterance and entity words into subword symbols. */
import { stem } from "porter2";
import { BpeSegmenter, type SymbolSet, type BpeMerge } from "./bpe.js";
import { toWholeTokenSymbol, toWordSymbol } from "./subword-symbols.js";

export class SubwordSegmenter {
  private readonly bpe?: BpeSegmenter;

  /** Without `merges`, no word is split. Nor is an utterance word in `tokens` or `stems`. */
  constructor(
    merges: readonly BpeMerge[] | undefined,
    private readonly tokens: SymbolSet,
    private readonly stems: ReadonlySet<string>,
  ) {
    this.bpe = merges && new BpeSegmenter(merges);
  }

  /** Lossless: the pieces concatenate to `word`. */
  segmentEntityWord(word: string): string[] {
    return this.bpe?.segmentWord(word) ?? [toWordSymbol(word)];
  }

  /** A piece that is not in `known` backs off to its stem or its parts. */
  segmentUtteranceWord(word: string, known?: SymbolSet): string[] {
    if (this.tokens.has(word)) return [toWholeTokenSymbol(word)];
    if (this.stems.size > 0 && this.stems.has(stem(word))) {
      return [toWordSymbol(known?.has(toWordSymbol(word)) === false ? stem(word) : word)];
    }
    const { bpe } = this;
    const pieces = this.segmentEntityWord(word);
    return known && bpe ? pieces.flatMap((p) => bpe.splitIntoKnownPieces(p, known)) : pieces;
  }
}
