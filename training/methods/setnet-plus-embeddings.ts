/**
 * Embeddings as weighted sums of feature rows. A word includes the features of its linked names,
 * and the output layer is tied to them, so a name absent from the labeled forms can be generated.
 */
import { countOccurrences, sortUnique } from "../../common/collections.js";
import type { EmbeddingConfig } from "../../parser/models/embedding-tables.js";
import type { EmbeddingFeatures } from "../../parser/models/sparse-rows.js";
import { getSymbolName, renameSymbol } from "../../parser/notation/compact-form.js";
import { getTypeOrName } from "../../parser/notation/symbol-types.js";
import { type Tokens, isPlaceholder } from "../../parser/tokens.js";
import { sharesStem } from "../entity-lexicon.js";
import type { PreprocessedData } from "../preprocess.js";

/** Minimum number of words that share a suffix feature. */
const MIN_SUFFIX_FREQUENCY = 3;
/** Relative to 1 for a name, so that a word's linked names outweigh its own features. */
const WORD_WEIGHT = 0.5;
const SHAPE_WEIGHT = 0.7;

function getSuffix(word: string): string {
  return /^\p{L}{6,}$/u.test(word) ? word.slice(-3) : "";
}

function splitNameParts(name: string): string[] {
  return /[_:]/.test(name) ? name.split(":")[0].split("_") : [];
}

function listNameFeatures(name: string): string[] {
  return [
    `name ${name}`,
    `type ${getTypeOrName(name)}`,
    ...(isPlaceholder(name) ? ["placeholder"] : splitNameParts(name).map((part) => `part ${part}`)),
  ];
}

interface ComposedEmbeddings {
  shared: NonNullable<EmbeddingConfig["shared"]>;
  getWordEmbeddingRow(word: string): number | undefined;
}

/** For word dropout, source id `sourceVocabulary.size + id` omits word `id`'s identity row. */
export function composeEmbeddings(
  { sourceVocabulary, frequentWords, units, lexicon }: PreprocessedData,
  usesLexicon: boolean,
): ComposedEmbeddings {
  const rows = new Map<string, number>();
  const toRows = (features: Tokens, weight = 1 / Math.sqrt(features.length)): EmbeddingFeatures =>
    features.map((feature) => [rows.get(feature) ?? rows.set(feature, rows.size).size - 1, weight]);

  const target = [
    toRows(["end"]),
    toRows(["start"]),
    ...units.entries.map(([first, ...rest]) => [
      ...toRows(listNameFeatures(getSymbolName(first))),
      ...toRows([`shape ${[renameSymbol(first, ""), ...rest].join(" ")}`], SHAPE_WEIGHT),
    ]),
  ];

  const parts = sortUnique(
    units.entries.flatMap(([first]) => splitNameParts(getSymbolName(first))),
  );
  const getLexiconRows = (word: string): EmbeddingFeatures => {
    const matchedParts = isPlaceholder(word)
      ? []
      : parts.filter((p) => p.length >= 3 && sharesStem(word, p));
    return [
      ...(lexicon.links.get(word) ?? []).flatMap((name) => toRows(listNameFeatures(name))),
      ...toRows(
        matchedParts.map((part) => `part ${part}`),
        WORD_WEIGHT,
      ),
    ];
  };
  const suffixCounts = countOccurrences(sourceVocabulary.entries.map(getSuffix));
  const getWordRows = (word: string, hasIdentityRow: boolean): EmbeddingFeatures => {
    const suffix =
      suffixCounts.get(getSuffix(word))! >= MIN_SUFFIX_FREQUENCY ? getSuffix(word) : "";
    const features = [hasIdentityRow ? `word ${word}` : "some word", `ending ${suffix}`];
    return [...toRows(features, WORD_WEIGHT), ...(usesLexicon ? getLexiconRows(word) : [])];
  };
  const unknown = getWordRows("", false);
  const source = [
    ...sourceVocabulary.mapIds(unknown, (word) => getWordRows(word, frequentWords.has(word))),
    ...sourceVocabulary.mapIds(unknown, (word) => getWordRows(word, false)),
  ];
  return {
    shared: { rows: rows.size, source, target },
    getWordEmbeddingRow: (word) => rows.get(`word ${word}`),
  };
}
