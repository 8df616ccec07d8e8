/** Fits a subword tokenizer: the BPE merges, then the source and target vocabularies. */
import { countOccurrences, memoize, sortUnique } from "../../common/collections.js";
import { maxOrZero } from "../../common/math.js";
import {
  findEntitySpan,
  isEntity,
  splitEntityWords,
} from "../../parser/notation/entity-mentions.js";
import { learnBpeMerges } from "../../parser/tokenizers/bpe.js";
import { collectPredicateStems } from "../../parser/tokenizers/predicate-embeddings.js";
import {
  getWholeToken,
  segmentEntity,
  toWholeTokenSymbol,
  toWordSymbol,
} from "../../parser/tokenizers/subword-symbols.js";
import {
  createSegmenter,
  type SubwordTokenizerConfig,
} from "../../parser/tokenizers/subword-tokenizer.js";
import type { Pair, Tokens } from "../../parser/tokens.js";
import type { RunInput } from "../run-plan.js";
import type { TokenizerSettings } from "../settings.js";

/** Pointer positions beyond the longest labeled source. */
const POINTER_COUNT_MARGIN = 20;

/** `pairs`: labeled and synthetic pairs. `utterances`: labeled and unlabeled utterances. */
export function learnSubwordConfig(
  { labeled, schema, entityRule, codes }: RunInput,
  pairs: readonly Pair[],
  utterances: readonly Tokens[],
  settings: TokenizerSettings,
): SubwordTokenizerConfig {
  const { shareVocabulary, copy, predicateWords } = settings;
  const listGeneratedEntities = ({ utterance, form }: Pair): string[] =>
    form.filter(
      (token) => isEntity(token, entityRule) && !(copy && findEntitySpan(token, utterance)),
    );
  const words = utterances.flat();
  const counts = countOccurrences([
    ...words,
    ...labeled.flatMap(listGeneratedEntities).flatMap(splitEntityWords),
  ]);
  const merges =
    settings.merges > 0 ? (codes ?? learnBpeMerges(counts, settings.merges)) : undefined;

  const tokens = schema.map(toWholeTokenSymbol);
  const segmenter = createSegmenter({ merges, target: tokens, predicateWords, entityRule });
  const entities = sortUnique(pairs.flatMap(listGeneratedEntities));
  const target = [
    ...tokens,
    ...entities.flatMap((e) => segmentEntity(e, (w) => segmenter.segmentEntityWord(w))),
  ];

  const segmentWord = memoize((word: string) => segmenter.segmentUtteranceWord(word));
  const [corpusCounts, labeledCounts] = [words, labeled.flatMap(({ utterance }) => utterance)].map(
    (text) => countOccurrences(text.flatMap(segmentWord)),
  );
  // Rare whole words map to the unknown token, so that its embedding is trained.
  const isInVocabulary = (symbol: string): boolean =>
    merges !== undefined ||
    getWholeToken(symbol) !== undefined ||
    (labeledCounts.get(symbol) ?? 0) >= 2 ||
    corpusCounts.get(symbol)! >= (2 * utterances.length) / labeled.length;
  const stems = [...collectPredicateStems(predicateWords ? tokens : [])];
  const source = [...[...corpusCounts.keys()].filter(isInVocabulary), ...stems.map(toWordSymbol)];

  const getSourceLength = ({ utterance }: Pair): number => utterance.flatMap(segmentWord).length;
  return {
    kind: "subword",
    merges,
    // `predicateWords` already shares rows, so the output layer can omit the source symbols.
    ...(shareVocabulary && !predicateWords
      ? { target: sortUnique([...source, ...target]) }
      : { source: sortUnique(source), target: sortUnique(target) }),
    pointers: copy ? maxOrZero(pairs.map(getSourceLength)) + POINTER_COUNT_MARGIN : 0,
    predicateWords,
    entityRule,
    evidence: settings.evidence
      ? labeled.map(({ utterance, form }) => [utterance.join(" "), form.join(" ")])
      : undefined,
  };
}
