/** Custom data as serializable text (`CustomData`), and its conversion to a `Dataset`. */
import { InputError } from "../../common/errors.js";
import { clamp } from "../../common/math.js";
import { inferNotation } from "../../parser/notation/infer-notation.js";
import { createLanguage } from "../../parser/notation/language.js";
import type { Notation } from "../../parser/notation/notation.js";
import type { Pair } from "../../parser/tokens.js";
import { normalizeUtterance } from "../../parser/values/words.js";
import type { Dataset } from "../../training/dataset.js";
import { type TextPair, tokenizePair } from "../formats/pair-file.js";
import { getCellError } from "../formats/record-reader.js";

/** The comma is Prolog's conjunction. */
export const DEFAULT_UNORDERED_OPERATORS = ["and", "or", ","];

export interface CustomData extends Pick<
  Dataset,
  "name" | "unorderedOperators" | "unlabeled" | "entities" | "schema" | "lexicon"
> {
  train: TextPair[];
  dev?: TextPair[];
  test?: TextPair[];
}

/** Scales the paper's 90 epochs on GEO's 600 pairs by the inverse square root of `labeled`. */
export function getPaperSettings(labeled: number): Dataset["paperSettings"] {
  const epochs = clamp(Math.round(90 * Math.sqrt(600 / labeled)), 5, 150);
  return { hidden: 150, dropout: 0.4, epochs };
}

export function inferPairNotation(train: readonly TextPair[]): Notation {
  return inferNotation(train.map(({ form }) => form));
}

export function createCustomDataset(data: CustomData): Dataset {
  const { train, dev, test = [], unlabeled = [], ...rest } = data;
  // A submitted sweep bypasses the file readers' limits, and a huge form would stall inference.
  const [cellError] = [train, dev ?? [], test]
    .flat()
    .flatMap(({ form }) => getCellError(form, "form") ?? []);
  if (cellError) throw new InputError(`A pair cannot be used: ${cellError}.`);
  const notation = inferPairNotation(train);
  const language = createLanguage({ ...rest, notation });
  const tokenizeSplit = (pairs: TextPair[], split: string): Pair[] =>
    pairs.map((pair, index) => {
      try {
        return tokenizePair(pair, language);
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        throw new InputError(`Pair ${index + 1} of ${split}: ${error.message}.`);
      }
    });
  // Pairs are often labeled from the corpus, through which a held-out pair would otherwise leak.
  const labeled = new Set(
    unlabeled.length > 0 ? train.map((p) => normalizeUtterance(p.utterance)) : [],
  );
  return {
    ...rest,
    notation,
    train: tokenizeSplit(train, "train"),
    dev: dev && tokenizeSplit(dev, "dev"),
    test: tokenizeSplit(test, "test"),
    unlabeled: unlabeled.filter((utterance) => !labeled.has(normalizeUtterance(utterance))),
    paperSettings: getPaperSettings(train.length),
  };
}
