/** Previews the lexicon and slot types that training would derive from custom data. */
import { countOccurrences, findMostFrequent, sortBy } from "../../common/collections.js";
import { preprocessInput } from "../../training/preprocess.js";
import { shuffleForSubset, prepareRunInput } from "../../training/prepare-run-input.js";
import { toSourceToken, segmentWords } from "../../parser/values/words.js";
import { normalizeText } from "../../common/unicode.js";
import { createCustomDataset, type CustomData } from "./create-dataset.js";

export interface LexiconPreview {
  /** The form tokens aligned to each word, most frequent word first. */
  lexicon: { word: string; tokens: string[] }[];
  /** The slot types whose values are copied from the utterance into the form. */
  valueKinds: string[];
  /** The number of pairs that both were derived from. */
  derivedFrom: number;
}

/** Limits `setnet data check` to a few seconds. */
const MAX_PAIRS = 1000;
const SEED = 1;

export function previewLexicon(data: CustomData): LexiconPreview {
  const train = shuffleForSubset(data.train, SEED).slice(0, MAX_PAIRS);
  if (train.length === 0) return { lexicon: [], valueKinds: [], derivedFrom: 0 };
  const dataset = createCustomDataset({
    ...data,
    train,
    dev: undefined,
    test: undefined,
    unlabeled: [],
  });
  const input = prepareRunInput(dataset, {
    labeled: train.length,
    method: "setnet-plus",
    seed: SEED,
    set: {},
  });
  const { names, kinds, stems } = input.surface!;
  const tokensByName = new Map(names.map(([token, name]) => [name, token]));
  const words = train.flatMap(({ utterance }) => segmentWords(normalizeText(utterance)));
  const surfaceForms = Map.groupBy(
    words.map(({ key }) => key),
    (key) => toSourceToken({ key }, stems),
  );
  const counts = countOccurrences(input.labeled.flatMap(({ utterance }) => utterance));
  const links = sortBy(
    [...preprocessInput(input).lexicon.links],
    ([word]) => -(counts.get(word) ?? 0),
  );
  return {
    lexicon: links.flatMap(([sourceToken, linkedNames]) => {
      const word = findMostFrequent(surfaceForms.get(sourceToken) ?? []);
      const tokens = linkedNames.flatMap((name) => tokensByName.get(name) ?? []);
      return word && tokens.length > 0 ? { word, tokens } : [];
    }),
    valueKinds: kinds.map(
      ({ label, isNumeric }) =>
        (isNumeric ? label.replace(/ number$/, " (a number)") : label).trim() || "a value",
    ),
    derivedFrom: train.length,
  };
}
