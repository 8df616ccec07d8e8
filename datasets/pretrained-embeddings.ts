/** Attaches pretrained word vectors from one file to datasets. */
import { stem } from "porter2";
import { sortByFrequency, sortUnique } from "../common/collections.js";
import type { Dataset } from "../training/dataset.js";
import { InputError } from "../common/errors.js";
import { getWordKeys, toSourceToken, segmentWords } from "../parser/values/words.js";
import { isPlaceholder } from "../parser/tokens.js";
import { normalizeText } from "../common/unicode.js";
import { readVectorFile } from "./formats/word-vector-file.js";

type WordVectors = Map<string, number[]>;

interface VocabularyLookup {
  /** The dataset's source tokens. */
  words: string[];
  /** Returns the source tokens that take the vector of the file's `word`. */
  findMatchingTokens(word: string): string[];
}

/** Rarer words of an unlabeled corpus are mostly out of domain and would only use memory. */
const MAX_UNLABELED_WORDS = 10_000;

/** Bounds the cache: each sweep on custom data may have a different vocabulary. */
const MAX_CACHED_VOCABULARIES = 8;

export class PretrainedEmbeddings {
  /** Keyed by vocabulary, because scanning gigabytes for each sweep is too slow. */
  private readonly vectorCache = new Map<string, WordVectors>();

  private constructor(
    private readonly path: string,
    private readonly notify: (message: string) => void,
  ) {}

  /** Reads the first vector, so that an invalid file is rejected immediately. */
  static async open(
    path: string,
    notify: (message: string) => void,
  ): Promise<PretrainedEmbeddings> {
    const lines = readVectorFile(path);
    await lines.next();
    await lines.return(undefined);
    return new PretrainedEmbeddings(path, notify);
  }

  async attachVectors(dataset: Dataset): Promise<Dataset> {
    const { words, findMatchingTokens } = dataset.notation
      ? createCustomLookup(dataset)
      : createBenchmarkLookup(dataset);
    const key = [Boolean(dataset.notation), ...words].join(" ");
    let vectors = this.vectorCache.get(key);
    if (!vectors) {
      vectors = await this.readVectors(findMatchingTokens);
      if (vectors.size === 0) {
        throw new InputError(`${this.path} has none of the words of ${dataset.name}.`);
      }
      this.vectorCache.set(key, vectors);
      if (this.vectorCache.size > MAX_CACHED_VOCABULARIES)
        this.vectorCache.delete(this.vectorCache.keys().next().value!);
      this.notify(
        `${this.path} has vectors for ${vectors.size} of the ${words.length} words of ${dataset.name}.`,
      );
    }
    return { ...dataset, vectors };
  }

  /** The first, most frequent match wins, so the stem "citi" gets the vector of "city". */
  private async readVectors(
    findMatchingTokens: VocabularyLookup["findMatchingTokens"],
  ): Promise<WordVectors> {
    const vectors: WordVectors = new Map();
    const skippedLines: number[] = [];
    const lines = readVectorFile(this.path, (line) => skippedLines.push(line));
    for await (const { word, parseVector } of lines) {
      for (const token of findMatchingTokens(word)) {
        if (!vectors.has(token)) vectors.set(token, parseVector());
      }
    }
    if (skippedLines.length > 0) {
      this.notify(
        `${this.path}: rows skipped because the word is blank, or has spaces and ends in a number: ${skippedLines.length}. The first is line ${skippedLines[0]}.`,
      );
    }
    return vectors;
  }
}

function createBenchmarkLookup({ train }: Dataset): VocabularyLookup {
  const words = sortUnique(train.flatMap((pair) => pair.utterance)).filter(
    (w) => !isPlaceholder(w),
  );
  const vocabulary = new Set(words);
  const findMatchingTokens = (word: string): string[] => {
    const lower = word.toLowerCase();
    return [vocabulary.has(lower) ? lower : stem(lower)].filter((token) => vocabulary.has(token));
  };
  return { words, findMatchingTokens };
}

/** Stemming is a per-run setting, so this covers both stemmed and unstemmed tokens. */
function createCustomLookup({ train, unlabeled = [] }: Dataset): VocabularyLookup {
  const corpusWords = sortByFrequency(unlabeled.flatMap((text) => getWordKeys(segmentWords(text))));
  const keys = sortUnique([
    ...train.flatMap(({ utterance }) => getWordKeys(segmentWords(utterance.join(" ")))),
    ...corpusWords.slice(0, MAX_UNLABELED_WORDS),
  ]);
  const [unstemmed, stems] = [false, true].map(
    (useStem) => new Set(keys.map((key) => toSourceToken({ key }, useStem))),
  );
  const findMatchingTokens = (word: string): string[] => {
    const key = normalizeText(word, "NFKC").toLowerCase();
    const [token, stemmed] = [toSourceToken({ key }, false), toSourceToken({ key }, true)];
    // A stem that is also a word of the data takes only that word's own vector.
    const tokens = unstemmed.has(token) ? [token] : [];
    return stems.has(stemmed) && !unstemmed.has(stemmed) ? [...tokens, stemmed] : tokens;
  };
  return { words: sortUnique([...unstemmed, ...stems]), findMatchingTokens };
}
