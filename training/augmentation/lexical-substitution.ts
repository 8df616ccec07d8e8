/** Data augmentation that replaces a linked word, and its names in the form, with another. */
import type { Random } from "../../common/random.js";
import {
  type CompactPair,
  getSymbolName,
  renameSymbol,
} from "../../parser/notation/compact-form.js";
import type { Grammar } from "../../parser/reranking/grammar.js";
import { getNameClass } from "../../parser/tokenizers/compact-units.js";
import { findUniqueIndex, isPlaceholder } from "../../parser/tokens.js";
import type { AlignmentLexicon } from "../alignment-lexicon.js";
import type { BigramSet } from "./bigram-set.js";

export class LexicalSubstitution {
  /** For each linked word, the words whose names have the same classes and arities. */
  private readonly substitutesByWord = new Map<string, string[]>();

  constructor(
    private readonly links: AlignmentLexicon["links"],
    private readonly bigrams: BigramSet,
    grammar: Grammar,
    heads: Set<string>,
  ) {
    const linksByClass = Map.groupBy(links, ([, names]) =>
      names.map((n) => `${getNameClass(n)} ${heads.has(n)}`).join(),
    );
    for (const group of linksByClass.values()) {
      for (const [word, names] of group) {
        const substitutes = group
          .filter(
            ([other, otherNames]) =>
              other !== word &&
              otherNames.every((name, i) => grammar.haveSameArity(name, names[i])),
          )
          .map(([other]) => other);
        if (substitutes.length > 0) this.substitutesByWord.set(word, substitutes);
      }
    }
  }

  substituteWord(pair: CompactPair, random: Random): CompactPair {
    const { words } = pair;
    const names = pair.symbols.map(getSymbolName);
    const candidates = words.filter((word) => this.substitutesByWord.has(word));
    for (const word of random.toShuffled(candidates)) {
      const index = findUniqueIndex(words, word);
      const nameIndices = this.links.get(word)!.map((name) => findUniqueIndex(names, name));
      if (index < 0 || nameIndices.includes(-1)) continue;
      const plausible = this.substitutesByWord
        .get(word)!
        .filter(
          (other) =>
            this.bigrams.has(words[index - 1], other) &&
            this.bigrams.has(other, words[index + 1]) &&
            !(isPlaceholder(other) && words.includes(other)),
        );
      if (plausible.length === 0) continue;
      const other = random.choice(plausible);
      const symbols = [...pair.symbols];
      for (const [i, name] of this.links.get(other)!.entries()) {
        symbols[nameIndices[i]] = renameSymbol(symbols[nameIndices[i]], name);
      }
      return { words: words.with(index, other), symbols };
    }
    return pair;
  }
}
