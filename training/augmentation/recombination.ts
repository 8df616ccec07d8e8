/** On-the-fly data recombination: random edits of a pair that add no constraint violation. */
import { arange } from "../../common/collections.js";
import { getContentNames } from "../../parser/notation/symbol-types.js";
import { ROOT_NAME } from "../../parser/notation/form-tree.js";
import type { Random } from "../../common/random.js";
import { isPlaceholder } from "../../parser/tokens.js";
import { BigramSet } from "./bigram-set.js";
import { ConjunctEditor } from "./conjunct-editing.js";
import { createViolationCounter } from "../../parser/reranking/constraints.js";
import type { PreprocessedData } from "../preprocess.js";
import { SubtreeSubstitution } from "./subtree-substitution.js";
import type { CompactPair } from "../../parser/notation/compact-form.js";
import { LexicalSubstitution } from "./lexical-substitution.js";

/** Per-pair probabilities of attempting each edit. An inapplicable edit is a no-op. */
const SUBTREE_SUBSTITUTION_PROBABILITY = 0.2;
const CONJUNCT_REMOVAL_PROBABILITY = 0.2;
const CONJUNCT_INSERTION_PROBABILITY = 0.4;
const LEXICAL_SUBSTITUTION_PROBABILITY = 0.4;
const EDIT_ROUNDS = 2;

export type RecombineFn = (pair: CompactPair, random: Random) => CompactPair;

export function createRecombiner(data: PreprocessedData): RecombineFn {
  const { pairs, allUtterances, lexicon, grammar, constraints, heads } = data;
  // A flat token sequence such as SQL has no tree that shows what depends on an edited name.
  if (grammar.isSequence(ROOT_NAME)) return (pair) => pair;
  const bigrams = new BigramSet(allUtterances);
  const subtrees = new SubtreeSubstitution(pairs, allUtterances, grammar, bigrams);
  const conjuncts = new ConjunctEditor(pairs, lexicon, grammar, bigrams);
  const lexical = new LexicalSubstitution(lexicon.links, bigrams, grammar, heads);
  const edits: [probability: number, edit: RecombineFn][] = [
    [CONJUNCT_REMOVAL_PROBABILITY, (pair, random) => conjuncts.removeConjunct(pair, random)],
    [SUBTREE_SUBSTITUTION_PROBABILITY, (pair, random) => subtrees.substituteSubtree(pair, random)],
    ...arange(EDIT_ROUNDS).flatMap((): [number, RecombineFn][] => [
      [CONJUNCT_INSERTION_PROBABILITY, (pair, random) => conjuncts.insertConjunct(pair, random)],
      [LEXICAL_SUBSTITUTION_PROBABILITY, (pair, random) => lexical.substituteWord(pair, random)],
    ]),
  ];
  const countConstraintViolations = createViolationCounter(constraints);
  const countViolations = ({ words, symbols }: CompactPair): number => {
    const names = getContentNames(symbols);
    const unaligned = names.filter((name) => isPlaceholder(name) && !words.includes(name));
    const constraintViolations = countConstraintViolations(words, names);
    return grammar.countViolations(symbols) + unaligned.length + constraintViolations;
  };
  return (original, random) =>
    edits.reduce((pair, [probability, edit]) => {
      const edited = random.nextBernoulli(probability) ? edit(pair, random) : pair;
      if (edited === pair) return pair;
      const violationCount = countViolations(edited);
      return violationCount === 0 || violationCount <= countViolations(pair) ? edited : pair;
    }, original);
}
