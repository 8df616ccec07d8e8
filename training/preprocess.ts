/** Derives the vocabularies, lexicon, grammar and constraints of `setnet-plus`. */
import { countOccurrences, memoize, sortUnique } from "../common/collections.js";
import {
  type CompactPair,
  type BracketStyle,
  detectBracketStyle,
  toCompactForm,
} from "../parser/notation/compact-form.js";
import { type ConstraintsConfig, learnConstraints } from "../parser/reranking/constraints.js";
import { Grammar, learnGrammar } from "../parser/reranking/grammar.js";
import { inferHeadNames, learnUnits, UnitVocabulary } from "../parser/tokenizers/compact-units.js";
import { Vocabulary } from "../parser/tokenizers/vocabulary.js";
import type { Tokens } from "../parser/tokens.js";
import { type AlignmentLexicon, learnLexicon } from "./alignment-lexicon.js";
import type { RunInput } from "./run-plan.js";

export interface PreprocessedData {
  bracketStyle: BracketStyle;
  pairs: CompactPair[];
  /** Every utterance, labeled or not. */
  allUtterances: Tokens[];
  /** The distinct utterances that have no label. */
  corpus: Tokens[];
  sourceVocabulary: Vocabulary;
  /** The words that occur at least twice in `allUtterances`. */
  frequentWords: Set<string>;
  heads: Set<string>;
  units: UnitVocabulary;
  lexicon: AlignmentLexicon;
  grammar: Grammar;
  constraints: ConstraintsConfig;
}

export function preprocessInput(input: RunInput): PreprocessedData {
  const { labeled, unlabeled, schema, unorderedOperators } = input;
  const bracketStyle = detectBracketStyle(labeled.map((pair) => pair.form));
  // Symbols are interned, because a worker caches many runs.
  const intern = memoize((text: string) => text);
  const pairs = labeled.map(({ utterance, form }) => ({
    words: utterance,
    symbols: toCompactForm(form, bracketStyle).map(intern),
  }));
  const forms = pairs.map((pair) => pair.symbols);
  const allUtterances = [...unlabeled, ...pairs.map((pair) => pair.words)];
  const corpus = new Map(unlabeled.map((words) => [words.join(" "), words]));
  for (const { words } of pairs) corpus.delete(words.join(" "));
  const counts = countOccurrences(allUtterances.flat());
  const sourceVocabulary = new Vocabulary(sortUnique(counts.keys()));
  const heads = inferHeadNames(forms, schema, bracketStyle);
  return {
    bracketStyle,
    pairs,
    allUtterances,
    corpus: [...corpus.values()],
    sourceVocabulary,
    frequentWords: new Set(sourceVocabulary.entries.filter((word) => counts.get(word)! >= 2)),
    heads,
    units: new UnitVocabulary(learnUnits(forms, schema, heads)),
    lexicon: learnLexicon(sourceVocabulary.entries, input, pairs),
    grammar: new Grammar(learnGrammar(forms, unorderedOperators)),
    constraints: learnConstraints(pairs),
  };
}
