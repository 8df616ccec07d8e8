/** The report of `setnet data check`. Its keys are the command's JSON output. */
import { sortBy } from "../../common/collections.js";
import type { Language } from "../../parser/notation/language.js";
import type { Notation } from "../../parser/notation/notation.js";
import type { RowError } from "../formats/table.js";
import { normalizeUtterance } from "../../parser/values/words.js";
import { inferPairNotation } from "./create-dataset.js";
import { previewLexicon, type LexiconPreview } from "./lexicon-preview.js";
import type { LocatedPair, LoadedCustomData } from "./read-files.js";

export interface Locations {
  lines: number[];
  /** The file of each line, if the pairs come from several. */
  files?: string[];
}

interface DuplicatePair extends Locations {
  utterance: string;
}

interface LabelConflict {
  utterance: string;
  forms: ({ form: string } & Locations)[];
}

export interface TrainOverlap {
  pairs: number;
  /** The pairs whose utterance also occurs in the training set. */
  overlap: {
    utterance: string;
    file?: string;
    line: number;
    trainFile?: string;
    trainLine: number;
    sameForm: boolean;
  }[];
}

export interface DataReport extends LexiconPreview {
  pairs: number;
  distinctUtterances: number;
  distinctForms: number;
  longest: { words: number; tokens: number };
  notation: Notation["family"];
  /** The invalid rows of all files. */
  problems: RowError[];
  /** Pairs that occur on several lines. */
  repeats: DuplicatePair[];
  /** Utterances with forms that differ as trees. */
  conflicts: LabelConflict[];
  dev?: TrainOverlap;
  test?: TrainOverlap;
  unlabeled?: { rows: number; distinct: number; isSampled: boolean };
  entities?: number;
  schema?: number;
}

/** Bounds the quadratic tree comparison. An utterance's further forms are compared as text. */
const MAX_TREE_COMPARISONS = 20;

const getUtteranceKey = ({ text }: LocatedPair): string => normalizeUtterance(text.utterance);

function locatePairs(pairs: LocatedPair[]): Locations {
  const sorted = [...Map.groupBy(pairs, ({ file }) => file).values()].flatMap((group) =>
    sortBy(group, ({ line }) => line),
  );
  const files = sorted.flatMap(({ file }) => file ?? []);
  return { lines: sorted.map(({ line }) => line), ...(files.length > 0 && { files }) };
}

function groupByTree(pairs: LocatedPair[], language: Language): LocatedPair[][] {
  const trees: LocatedPair[][] = [];
  for (const identical of Map.groupBy(pairs, ({ form }) => form.join(" ")).values()) {
    const index = trees
      .slice(0, MAX_TREE_COMPARISONS)
      .findIndex(([{ form }]) => language.treesEqual(form, identical[0].form));
    if (index < 0) trees.push(identical);
    else trees[index] = trees[index].concat(identical);
  }
  return trees;
}

export function createDataReport(loaded: LoadedCustomData): DataReport {
  const { data, language, train, dev, test, unlabeledCorpus, rowErrors } = loaded;
  const groups = new Map(
    [...Map.groupBy(train, getUtteranceKey)].map(([key, pairs]) => [
      key,
      groupByTree(pairs, language),
    ]),
  );
  const findOverlap = (pairs: LocatedPair[]): TrainOverlap => ({
    pairs: pairs.length,
    overlap: pairs.flatMap((pair) => {
      const trainPairs = groups.get(getUtteranceKey(pair))?.map(([first]) => first);
      if (!trainPairs) return [];
      const match = trainPairs.find(({ form }) => language.treesEqual(form, pair.form));
      const { file: trainFile, line: trainLine } = match ?? trainPairs[0];
      return {
        utterance: pair.text.utterance,
        file: pair.file,
        line: pair.line,
        trainFile,
        trainLine,
        sameForm: Boolean(match),
      };
    }),
  });
  const getMaxLength = (getLength: (pair: LocatedPair) => number): number =>
    train.reduce((longest, pair) => Math.max(longest, getLength(pair)), 0);
  return {
    pairs: train.length,
    distinctUtterances: groups.size,
    distinctForms: new Set(train.map(({ form }) => form.join(" "))).size,
    longest: {
      words: getMaxLength((pair) => pair.utterance.length),
      tokens: getMaxLength((pair) => pair.form.length),
    },
    notation: inferPairNotation(data.train).family,
    problems: rowErrors,
    repeats: [...groups.values()]
      .flat()
      .filter((pairs) => pairs.length > 1)
      .map((pairs) => ({ utterance: pairs[0].text.utterance, ...locatePairs(pairs) })),
    conflicts: [...groups.values()]
      .filter((trees) => trees.length > 1)
      .map((trees) => ({
        utterance: trees[0][0].text.utterance,
        forms: trees.map((pairs) => ({ form: pairs[0].text.form, ...locatePairs(pairs) })),
      })),
    dev: dev && findOverlap(dev),
    test: test && findOverlap(test),
    unlabeled: unlabeledCorpus && {
      rows: unlabeledCorpus.rows,
      distinct: unlabeledCorpus.counts.size,
      isSampled: unlabeledCorpus.isSampled,
    },
    entities: data.entities?.length,
    schema: data.schema?.length,
    ...previewLexicon(data),
  };
}
