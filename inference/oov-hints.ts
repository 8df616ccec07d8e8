import { getSourceVocabulary } from "../parser/model-config.js";
import type { InferenceModel } from "../parser/inference-model.js";
import { truncateText } from "../common/format.js";
import { tokenizeOrReject } from "./parse-texts.js";

const MAX_QUOTED_CHARACTERS = 60;

/**
 * Returns a function that reports out-of-vocabulary words. Undefined unless `model` is a word-level
 * benchmark model.
 */
export function createOovHinter(
  model: InferenceModel,
): ((utterances: string[]) => string | undefined) | undefined {
  const { surface, coding } = model.config;
  if (surface || (coding.kind === "subword" && (coding.merges?.length || coding.entityRule)))
    return undefined;
  const vocabulary = new Set(getSourceVocabulary(model.config));
  return (utterances) => {
    const words = utterances
      .map((text) => tokenizeOrReject(model, text))
      .filter((input) => typeof input !== "string")
      .flat();
    const oovWords = [...new Set(words.filter((word) => !vocabulary.has(word)))];
    if (oovWords.length === 0) return undefined;
    return `The model does not know: ${truncateText(oovWords.join(", "), MAX_QUOTED_CHARACTERS)}. It takes words as its dataset has them, with placeholders for names, and for GEO, JOBS and ATIS stems: "capit of s0". For plain sentences, train with --train.`;
  };
}
