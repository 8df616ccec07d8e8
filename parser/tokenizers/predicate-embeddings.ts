/**
 * Compositional predicate embeddings. `mso:film.film.art_director` sums its own row, those of its
 * domain `film` and type `film.film`, and those of its word stems, which utterance words share. A
 * predicate can thus be predicted from one labeled pair, or none.
 */
import { stem } from "porter2";
import { sum } from "../../common/math.js";
import type { Architecture } from "../models/architecture.js";
import type { EmbeddingFeatures } from "../models/sparse-rows.js";
import {
  extractStems,
  getPredicateStems,
  parsePredicateName,
} from "../notation/predicate-names.js";
import type { Tokens } from "../tokens.js";
import { WORD_END } from "./bpe.js";
import { getWholeToken } from "./subword-symbols.js";

/** Each weight is divided by the square root of its group's row count. */
const FEATURE_WEIGHTS = { own: 0.7, property: 1, path: 0.7, pathWords: 0.5, namespace: 0.3 };

/** The word stems of every whole-token symbol. */
export function collectPredicateStems(symbols: Tokens): Set<string> {
  return new Set(symbols.flatMap((symbol) => getPredicateStems(getWholeToken(symbol) ?? "")));
}

type WeightedFeatureNames = [weight: number, groups: string[]][];

const toStemFeatures = (stems: string[]): string[] => stems.map((text) => `stem ${text}`);

function listSymbolFeatures(symbol: string, stems: ReadonlySet<string>): WeightedFeatureNames {
  const token = getWholeToken(symbol);
  if (token === undefined) {
    const word = symbol.endsWith(WORD_END) ? symbol.trim() : "";
    const matches = [stem(word), word].filter((text) => stems.has(text)).slice(0, 1);
    return [[FEATURE_WEIGHTS.property, toStemFeatures(matches)]];
  }
  const { namespace, path, property } = parsePredicateName(token);
  return [
    [FEATURE_WEIGHTS.property, toStemFeatures(extractStems(property))],
    [FEATURE_WEIGHTS.path, path.map((_, index) => `path ${path.slice(0, index + 1).join(".")}`)],
    [FEATURE_WEIGHTS.pathWords, toStemFeatures(extractStems(path.join(" ")))],
    [FEATURE_WEIGHTS.namespace, namespace ? [`namespace ${namespace}`] : []],
  ];
}

interface PredicateEmbeddings {
  shared: NonNullable<Architecture["shared"]>;
  getRow(symbol: string): number | undefined;
}

/** `source` and `target` have one symbol per id. Each embedding's weights have unit L2 norm. */
export function buildPredicateEmbeddings(
  source: Tokens,
  target: Tokens,
  stems: ReadonlySet<string>,
): PredicateEmbeddings {
  const rows = new Map<string, number>();
  const getFeatures = (symbol: string): EmbeddingFeatures => {
    const groups: WeightedFeatureNames = [
      [FEATURE_WEIGHTS.own, [`own ${symbol}`]],
      ...listSymbolFeatures(symbol, stems),
    ];
    const weights = new Map<number, number>();
    for (const [weight, names] of groups) {
      for (const name of names) {
        const row = rows.get(name) ?? rows.set(name, rows.size).size - 1;
        weights.set(row, (weights.get(row) ?? 0) + weight / Math.sqrt(names.length));
      }
    }
    const norm = Math.sqrt(sum([...weights.values()].map((weight) => weight * weight)));
    // Rounded, because model.json stores them as text.
    return [...weights].map(([row, weight]) => [row, Math.round((1000 * weight) / norm) / 1000]);
  };
  const sides = { source: source.map(getFeatures), target: target.map(getFeatures) };
  return { shared: { rows: rows.size, ...sides }, getRow: (symbol) => rows.get(`own ${symbol}`) };
}
