/** Parses raw text. An invalid utterance yields a no-parse with a reason, never an exception. */
import type { InferenceModel } from "../parser/inference-model.js";
import type { Tokens } from "../parser/tokens.js";
import { getUtteranceLengthError } from "../parser/values/words.js";
import type { NoParseReason, ParsedUtterance, ParseOptions } from "./public-types.js";

export const MAX_UTTERANCE_CHARACTERS = 100_000;
/** For subword models, whose attention cost is quadratic in the number of subwords. */
const MAX_SUBWORD_CHARACTERS = 5000;

/** Signs of a wrong encoding: the replacement character, NUL (from UTF-16) and lone surrogates. */
const INVALID_TEXT_PATTERN = /[\uFFFD\0\p{Cs}]/u;

/** Returns the tokens of `text`, or the reason for rejecting it. */
export function tokenizeOrReject(
  { language, config: { coding } }: InferenceModel,
  text: string,
): Tokens | NoParseReason {
  const splitsWords = coding.kind === "subword" && coding.merges !== undefined;
  if (text.length > (splitsWords ? MAX_SUBWORD_CHARACTERS : MAX_UTTERANCE_CHARACTERS))
    return "too-long";
  if (INVALID_TEXT_PATTERN.test(text)) return "invalid-text";
  const words = language.tokenizeUtterance(text);
  if (words.length === 0) return "empty";
  return getUtteranceLengthError(words.join(" ")) ? "too-long" : words;
}

export async function parseTexts(
  model: InferenceModel,
  texts: readonly string[],
  { beam, best, minConfidence = model.minConfidence }: ParseOptions,
): Promise<ParsedUtterance[]> {
  const inputs = texts.map((text) => tokenizeOrReject(model, text));
  const utterances = inputs.filter((input) => typeof input !== "string");
  const parses = (await model.parse(utterances, { beam, best })).values();
  const createNoParse = (reason: NoParseReason): ParsedUtterance => ({
    form: null,
    reason,
    confidence: 0,
    ...(best && { best: [] }),
  });
  return inputs.map((input) => {
    if (typeof input === "string") return createNoParse(input);
    const parse = parses.next().value!;
    if (parse.form.length === 0) return createNoParse("no-form");
    const confidence = model.computeConfidence(parse);
    const candidates = [parse, ...(parse.alternatives ?? [])].map(({ form, score }) => ({
      form: model.language.formatForm(form),
      score,
    }));
    const result: ParsedUtterance =
      confidence < minConfidence
        ? { form: null, reason: "low-confidence", confidence }
        : { form: candidates[0].form, confidence };
    if (best) result.best = candidates;
    return result;
  });
}
