/** Converts custom data to the benchmarks' representation: tokens with placeholders for values. */
import { sortBy, sortUnique } from "../common/collections.js";
import { matchesOperator } from "../parser/notation/canonicalize.js";
import type { Notation } from "../parser/notation/notation.js";
import { type Pair, type Tokens, isPlaceholder, splitRawUtterance } from "../parser/tokens.js";
import { Delexicalizer } from "../parser/values/delexicalizer.js";
import { fitDelexicalizer } from "../parser/values/fit-delexicalizer.js";
import { getWordKeys, segmentWords, toSourceToken } from "../parser/values/words.js";
import type { Dataset } from "./dataset.js";
import type { VisibleData } from "./run-plan.js";

/** More in-domain utterances cost time without improving accuracy. */
const MAX_UNLABELED_UTTERANCES = 3000;
/** Only this many utterances, those with the lowest OOV rate, are run through the slot tagger. */
const MAX_CANDIDATES = 15_000;
/** An utterance with a higher unigram (`words`) or bigram (`pairs`) OOV rate is out of domain. */
const MAX_OOV_RATES = { words: 0.25, pairs: 0.5 };

/** Returns the distinct in-domain utterances, delexicalized, by ascending tagging NLL. */
function selectInDomainUtterances(
  corpus: readonly string[],
  labeled: readonly Pair[],
  delexicalizer: Delexicalizer,
): Tokens[] {
  const vocabulary = new Set(
    labeled.flatMap(({ utterance }) => getWordKeys(segmentWords(utterance.join(" ")))),
  );
  const computeOovRate = (utterance: string): number => {
    const keys = getWordKeys(segmentWords(utterance));
    return keys.filter((key) => !vocabulary.has(key)).length / (keys.length + 1);
  };
  const candidates =
    corpus.length > MAX_CANDIDATES
      ? sortBy(corpus, computeOovRate).slice(0, MAX_CANDIDATES)
      : corpus;
  const inDomain = candidates
    .map((text) => delexicalizer.delexicalize(splitRawUtterance(text)))
    .filter(({ words }) => {
      const rates = delexicalizer.computeOovRates(words);
      return rates.words <= MAX_OOV_RATES.words && rates.pairs <= MAX_OOV_RATES.pairs;
    });
  const distinct = new Map(
    sortBy(inDomain, ({ taggingNll }) => taggingNll).map(({ words }) => [words.join(" "), words]),
  );
  return [...distinct.values()].slice(0, MAX_UNLABELED_UTTERANCES);
}

/** `unlabeledTrain` holds the utterances of the training pairs outside the labeled subset. */
export function delexicalizeDataset(
  dataset: Dataset,
  notation: Notation,
  pairs: readonly Pair[],
  unlabeledTrain: readonly Tokens[],
  stems: boolean,
): VisibleData {
  const { unorderedOperators, entities = [], lexicon = [], schema = [], unlabeled = [] } = dataset;
  const userTokens = [...schema, ...lexicon.map(([, token]) => token)];
  const { data, labeled } = fitDelexicalizer(pairs, {
    notation,
    unorderedOperators,
    stems,
    entities,
    schema: userTokens,
  });
  const delexicalizer = new Delexicalizer(data);
  const corpus = [
    ...unlabeledTrain
      .slice(-MAX_UNLABELED_UTTERANCES)
      .map((utterance) => delexicalizer.delexicalize(utterance).words),
    ...selectInDomainUtterances(unlabeled, pairs, delexicalizer),
  ].filter((words) => words.length > 0);
  const placeholders = [...labeled.map((pair) => pair.utterance), ...corpus]
    .flat()
    .filter(isPlaceholder);
  const namesByToken = new Map(data.names);
  const isVariadic = (token: string): boolean =>
    matchesOperator(token, unorderedOperators) || token === "[";
  return {
    labeled,
    unlabeled: corpus,
    schema: sortUnique([...namesByToken.values(), ...placeholders]),
    unorderedOperators: data.names.flatMap(([token, name]) =>
      token !== "," && isVariadic(token) ? name : [],
    ),
    // A phrase is represented by its longest word.
    lexicon: lexicon.flatMap(([phrase, token]) =>
      sortBy(segmentWords(phrase), ({ key }) => -key.length)
        .slice(0, 1)
        .map((word): [string, string] => [toSourceToken(word, stems), namesByToken.get(token)!]),
    ),
    surface: data,
  };
}
