/** Fits the word or subword tokenizer of the paper's methods to a run's data. */
import { arange, countOccurrences, sortUnique } from "../../common/collections.js";
import { InputError } from "../../common/errors.js";
import type { ModelConfig } from "../../parser/model-config.js";
import type { EmbeddingConfig } from "../../parser/models/embedding-tables.js";
import {
  buildPredicateEmbeddings,
  collectPredicateStems,
} from "../../parser/tokenizers/predicate-embeddings.js";
import { toWordSymbol } from "../../parser/tokenizers/subword-symbols.js";
import { SubwordTokenizer } from "../../parser/tokenizers/subword-tokenizer.js";
import { Vocabulary } from "../../parser/tokenizers/vocabulary.js";
import { type Pair, type Tokens, isPlaceholder } from "../../parser/tokens.js";
import { generateSyntheticPairs } from "../augmentation/synthetic-pairs.js";
import { buildEntitySequence, matchSchemaNames, type NameMatches } from "../entity-lexicon.js";
import type { MethodContext } from "../recipe.js";
import type { RunInput } from "../run-plan.js";
import type { TokenizerSettings } from "../settings.js";
import { learnSubwordConfig } from "./fit-subword-tokenizer.js";

/** Literal entities need subwords, since a word vocabulary cannot generate unseen entities. */
export function getTokenizerDefaults({ hasLiteralEntities }: MethodContext): TokenizerSettings {
  return {
    merges: hasLiteralEntities ? 1000 : 0,
    shareVocabulary: hasLiteralEntities,
    synthetic: "none",
    copy: false,
    predicateWords: false,
    evidence: false,
  };
}

export interface FittedTokenizer {
  config: ModelConfig["coding"];
  embeddings: EmbeddingConfig;
  /** The labeled pairs, then the synthetic ones. */
  pairs: Pair[];
  encodeSource(utterance: Tokens): number[];
  encodeTarget(form: Tokens, utterance: Tokens): number[];
  /** The target of entity lexicon learning. */
  encodeEntityTarget(utterance: Tokens): number[];
  /** The source embedding row that `word`'s pretrained vector initializes, if it has one. */
  getWordEmbeddingRow(word: string): number | undefined;
}

/** One id for each word and each token, as in the SETNet paper. */
function fitWordTokenizer(input: RunInput, utterances: readonly Tokens[]): FittedTokenizer {
  const counts = countOccurrences(utterances.flat());
  const matches = matchSchemaNames(counts.keys(), input);
  // Rare words map to the unknown token, so that its embedding is trained.
  const frequent = [...counts].filter(([w, n]) => n >= 2 || isPlaceholder(w) || matches.has(w));
  const words = new Vocabulary(sortUnique(frequent.map(([word]) => word)));
  const tokens = new Vocabulary(input.schema);
  return {
    config: { kind: "plain", words: [...words.entries], tokens: [...tokens.entries] },
    embeddings: { sourceSize: words.size, targetSize: tokens.size },
    pairs: input.labeled,
    encodeSource: (utterance) => words.encode(utterance),
    encodeTarget: (form) => tokens.encode(form),
    encodeEntityTarget: (utterance) =>
      tokens.encode(buildEntitySequence(utterance, matches, tokens)),
    getWordEmbeddingRow: (word) => (words.has(word) ? words.getId(word) : undefined),
  };
}

function fitSubwordTokenizer(
  input: RunInput,
  utterances: readonly Tokens[],
  settings: TokenizerSettings,
): FittedTokenizer {
  const { labeled, entityRule, seed } = input;
  const synthetic = entityRule
    ? generateSyntheticPairs(labeled, entityRule, settings.synthetic, seed)
    : [];
  const pairs = [...labeled, ...synthetic];
  const config = learnSubwordConfig(input, pairs, utterances, settings);
  const tokenizer = new SubwordTokenizer(config);
  const { sourceVocabulary, targetVocabulary } = tokenizer;
  const targetSize = targetVocabulary.size + config.pointers;
  const predicateEmbeddings =
    config.predicateWords &&
    buildPredicateEmbeddings(
      sourceVocabulary.mapIds("the unknown word", String),
      [
        "the end",
        "the start",
        ...targetVocabulary.entries,
        ...arange(config.pointers).map((index) => `place ${index}`),
      ],
      collectPredicateStems(config.target),
    );
  const schema = new Set(input.schema);
  // Computed lazily: it is slow on a large schema, and few methods need it.
  let matches: NameMatches | undefined;
  return {
    config,
    embeddings: {
      ...(config.source
        ? { sourceSize: sourceVocabulary.size }
        : { sourceSize: targetSize, tied: true }),
      targetSize,
      ...(predicateEmbeddings && { shared: predicateEmbeddings.shared }),
      ...(settings.copy && { pointers: { first: targetVocabulary.size, count: config.pointers } }),
    },
    pairs,
    encodeSource: (utterance) => tokenizer.encodeSource(utterance),
    encodeTarget: (form, utterance) => tokenizer.encodeTarget(form, utterance),
    encodeEntityTarget(utterance) {
      matches ??= matchSchemaNames(utterances.flat(), input);
      return tokenizer.encodeTarget(buildEntitySequence(utterance, matches, schema), utterance);
    },
    getWordEmbeddingRow(word) {
      const symbol = toWordSymbol(word);
      if (!sourceVocabulary.has(symbol)) return undefined;
      return predicateEmbeddings
        ? predicateEmbeddings.getRow(symbol)
        : sourceVocabulary.getId(symbol);
    },
  };
}

/** `corpus` holds the unlabeled utterances that the method trains on. */
export function fitTokenizer(
  input: RunInput,
  corpus: readonly Tokens[],
  settings: TokenizerSettings,
): FittedTokenizer {
  const { merges, shareVocabulary, synthetic, copy, predicateWords, evidence } = settings;
  const entitySettings = Object.entries({ copy, evidence, synthetic: synthetic !== "none" });
  const [unsupported] =
    entitySettings.find(([, isEnabled]) => isEnabled && !input.entityRule) ?? [];
  if (unsupported) {
    throw new InputError(
      `The setting ${unsupported} needs forms with literal entities, as in mspars. This dataset has placeholders.`,
    );
  }
  const inCorpus = new Set(corpus.map((utterance) => utterance.join(" ")));
  const labeledOnly = input.labeled.filter(({ utterance }) => !inCorpus.has(utterance.join(" ")));
  const utterances = [...corpus, ...labeledOnly.map((pair) => pair.utterance)];
  return input.entityRule || merges > 0 || shareVocabulary || predicateWords
    ? fitSubwordTokenizer(input, utterances, settings)
    : fitWordTokenizer(input, utterances);
}
