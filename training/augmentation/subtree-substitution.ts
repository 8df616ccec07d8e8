/** Data augmentation that replaces a placeholder with another pair's phrase and form. */
import { countOccurrences } from "../../common/collections.js";
import type { Random } from "../../common/random.js";
import type { CompactPair } from "../../parser/notation/compact-form.js";
import { listBranches } from "../../parser/notation/form-tree.js";
import type { Grammar } from "../../parser/reranking/grammar.js";
import { type Tokens, findUniqueIndex, isPlaceholder } from "../../parser/tokens.js";
import type { BigramSet } from "./bigram-set.js";

const MAX_PHRASE_WORDS = 10;
/** A word with this fraction of its occurrences in the first two positions is a question prefix. */
const MIN_QUESTION_PREFIX_RATE = 0.6;

/** The predicates that occur in an argument slot which elsewhere holds a placeholder. */
function findEntityValuedHeads(pairs: readonly CompactPair[], grammar: Grammar): Set<string> {
  const slots = pairs
    .flatMap(({ symbols }) => listBranches(symbols))
    .filter((parent) => !grammar.isList(parent.name))
    .flatMap((parent) =>
      parent.children.map((child, slot) => ({ child, slot: `${parent.name} ${slot}` })),
    );
  const entitySlots = new Set(
    slots.filter(({ child }) => isPlaceholder(child.name)).map(({ slot }) => slot),
  );
  return new Set(
    slots
      .filter(({ child, slot }) => child.children && entitySlots.has(slot))
      .map(({ child }) => child.name),
  );
}

export class SubtreeSubstitution {
  private readonly phrases: CompactPair[];

  constructor(
    pairs: readonly CompactPair[],
    utterances: readonly Tokens[],
    grammar: Grammar,
    private readonly bigrams: BigramSet,
  ) {
    const heads = findEntityValuedHeads(pairs, grammar);
    const wordCounts = countOccurrences(utterances.flat());
    const prefixCounts = countOccurrences(utterances.flatMap((words) => words.slice(0, 2)));
    const isQuestionPrefix = (word: string): boolean =>
      (prefixCounts.get(word) ?? 0) >= MIN_QUESTION_PREFIX_RATE * wordCounts.get(word)!;
    this.phrases = pairs
      .filter(({ words, symbols }) => {
        const [{ children }] = listBranches(symbols);
        return (
          words.length <= MAX_PHRASE_WORDS && children.length === 1 && heads.has(children[0].name)
        );
      })
      .map(({ words, symbols }) => ({
        words: words.slice(words.findIndex((word) => !isQuestionPrefix(word))),
        symbols,
      }));
  }

  substituteSubtree(pair: CompactPair, random: Random): CompactPair {
    const { words, symbols } = pair;
    const placeholders = words.filter(
      (word) =>
        isPlaceholder(word) &&
        findUniqueIndex(words, word) >= 0 &&
        findUniqueIndex(symbols, word) >= 0,
    );
    if (placeholders.length === 0 || this.phrases.length === 0) return pair;
    const placeholder = random.choice(placeholders);
    const phrase = random.choice(this.phrases);
    const index = words.indexOf(placeholder);
    const hasCollision = phrase.words.some(
      (word) => isPlaceholder(word) && word !== placeholder && words.includes(word),
    );
    if (hasCollision || !this.bigrams.has(words[index - 1], phrase.words[0])) return pair;
    return {
      words: words.toSpliced(index, 1, ...phrase.words),
      symbols: symbols.toSpliced(symbols.indexOf(placeholder), 1, ...phrase.symbols),
    };
  }
}
