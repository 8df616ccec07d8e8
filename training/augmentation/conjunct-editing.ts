/** Data augmentation that inserts or removes a conjunct together with its aligned words. */
import type { Random } from "../../common/random.js";
import {
  type CompactPair,
  getSymbolName,
  isOperator,
  usesOnlyLocalVariables,
} from "../../parser/notation/compact-form.js";
import { type FormBranch, listBranches, ROOT_NAME } from "../../parser/notation/form-tree.js";
import type { Grammar } from "../../parser/reranking/grammar.js";
import { isPlaceholder } from "../../parser/tokens.js";
import type { AlignmentLexicon } from "../alignment-lexicon.js";
import type { BigramSet } from "./bigram-set.js";

/** A word index and a symbol index at which a phrase and its conjunct both end. */
interface AlignedBoundary {
  word: number;
  symbol: number;
}

/** The words and symbols between two consecutive boundaries. */
interface AlignedSegment extends CompactPair {
  from: AlignedBoundary;
  list: string;
}

interface Conjunction {
  list: FormBranch;
  boundaries: AlignedBoundary[];
  segments: AlignedSegment[];
}

export class ConjunctEditor {
  private readonly segments: AlignedSegment[];

  constructor(
    pairs: readonly CompactPair[],
    private readonly lexicon: AlignmentLexicon,
    private readonly grammar: Grammar,
    private readonly bigrams: BigramSet,
  ) {
    this.segments = pairs.flatMap((pair) => this.findConjunction(pair)?.segments ?? []);
  }

  insertConjunct(pair: CompactPair, random: Random): CompactPair {
    const conjunction = this.findConjunction(pair);
    if (!conjunction?.boundaries.length || this.segments.length === 0) return pair;
    const boundary = random.choice(conjunction.boundaries);
    const { list, words, symbols } = random.choice(this.segments);
    const isCompatible =
      list === conjunction.list.name &&
      this.bigrams.has(pair.words[boundary.word - 1], words[0]) &&
      !words.some((word) => isPlaceholder(word) && pair.words.includes(word)) &&
      !listBranches(symbols)[0].children.some(
        ({ start, end, children }) =>
          children && pair.symbols.join().includes(symbols.slice(start, end).join()),
      );
    if (!isCompatible) return pair;
    return {
      words: pair.words.toSpliced(boundary.word, 0, ...words),
      symbols: pair.symbols.toSpliced(boundary.symbol, 0, ...symbols),
    };
  }

  removeConjunct(pair: CompactPair, random: Random): CompactPair {
    const conjunction = this.findConjunction(pair);
    if (!conjunction?.segments.length) return pair;
    const { from, words, symbols } = random.choice(conjunction.segments);
    if (!this.bigrams.has(pair.words[from.word - 1], pair.words[from.word + words.length]))
      return pair;
    const { list } = conjunction;
    let remaining = pair.symbols.toSpliced(from.symbol, symbols.length);
    const keptConjuncts = list.children.filter(
      ({ start }) => start < from.symbol || start >= from.symbol + symbols.length,
    );
    // A conjunction with one conjunct left is replaced by that conjunct.
    if (keptConjuncts.length === 1 && list.name !== ROOT_NAME) {
      remaining = remaining.toSpliced(list.end - symbols.length - 1, 1).toSpliced(list.start, 1);
    }
    return { words: pair.words.toSpliced(from.word, words.length), symbols: remaining };
  }

  /** The outermost conjunction, with a boundary after each word aligned to exactly one conjunct. */
  private findConjunction(pair: CompactPair): Conjunction | undefined {
    const { words, symbols } = pair;
    const list = listBranches(symbols).find(
      ({ name, children }) => this.grammar.isList(name) && children.length > 1,
    );
    if (!list || this.grammar.isSequence(list.name)) return undefined;
    const conjunctNames = list.children.map(({ start, end }) =>
      symbols.slice(start, end).map(getSymbolName),
    );
    const boundaries: AlignedBoundary[] = [];
    words.forEach((word, index) => {
      if (!this.lexicon.required.has(word)) return;
      const name = this.lexicon.links.get(word)!.at(-1)!;
      const alignedConjuncts = list.children.filter((_, i) => conjunctNames[i].includes(name));
      if (alignedConjuncts.length !== 1) return;
      if (boundaries.at(-1)?.symbol === alignedConjuncts[0].end) boundaries.pop();
      boundaries.push({ word: index + 1, symbol: alignedConjuncts[0].end });
    });
    const last = { word: words.length, symbol: list.children.at(-1)!.end };
    const segments = boundaries.map((from, i): AlignedSegment => {
      const to = boundaries[i + 1] ?? last;
      return {
        from,
        list: list.name,
        words: words.slice(from.word, to.word),
        symbols: symbols.slice(from.symbol, to.symbol),
      };
    });
    return {
      list,
      boundaries,
      segments: segments.filter((segment) => this.isSelfContained(segment)),
    };
  }

  private isSelfContained({ words, symbols }: CompactPair): boolean {
    const names = symbols.map(getSymbolName);
    return (
      words.length > 0 &&
      symbols.length > 0 &&
      usesOnlyLocalVariables(symbols) &&
      // An infix operator cannot be separated from its operands.
      symbols.every(
        (symbol, index) => !isOperator(symbol) || symbol === names[index] || symbol.endsWith("("),
      ) &&
      names.every((name) => !isPlaceholder(name) || words.includes(name)) &&
      words.every(
        (word) => this.lexicon.required.get(word)?.some((name) => names.includes(name)) ?? true,
      )
    );
  }
}
