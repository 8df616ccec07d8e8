/** The `Parser` that `loadParser` returns, in Node and in a browser. */
import { z } from "zod";
import { InputError } from "../common/errors.js";
import type { InferenceModel } from "../parser/inference-model.js";
import { formInputSchema, stringifyForm } from "../parser/notation/form-input.js";
import type { Pair } from "../parser/tokens.js";
import { evaluateModel } from "./evaluate.js";
import { parseOptionsSchema, searchOptionsSchema, validateArgument } from "./option-schemas.js";
import { parseTexts, tokenizeOrReject } from "./parse-texts.js";
import type { LabeledUtterance, ParsedUtterance, ParseOptions, Parser } from "./public-types.js";

const textsSchema = z.array(z.string("give a string"), "give a string or a list of strings");
const pairSchema = z.object(
  { utterance: z.string("give a string"), form: formInputSchema },
  "give an object with `utterance` and `form`",
);
const pairsSchema = z.array(pairSchema, "give a list of pairs").min(1, "give at least one pair");

export function createParser(model: InferenceModel): Parser {
  function parse(utterance: string, options?: ParseOptions): Promise<ParsedUtterance>;
  function parse(utterances: readonly string[], options?: ParseOptions): Promise<ParsedUtterance[]>;
  async function parse(
    input: string | readonly string[],
    options: ParseOptions = {},
  ): Promise<ParsedUtterance | ParsedUtterance[]> {
    const isSingle = typeof input === "string";
    const texts = isSingle ? [input] : validateArgument(textsSchema, input, "utterances");
    const validOptions = validateArgument(parseOptionsSchema, options, "options");
    const results = await parseTexts(model, texts, validOptions);
    return isSingle ? results[0] : results;
  }

  function tokenizePair(pair: LabeledUtterance, index: number): Pair {
    try {
      const utterance = tokenizeOrReject(model, pair.utterance);
      if (typeof utterance === "string") throw new InputError(`its utterance is ${utterance}`);
      return { utterance, form: model.language.parseForm(stringifyForm(pair.form)) };
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      throw new InputError(`The pair at index ${index} cannot be read: ${error.message}.`);
    }
  }

  return {
    parse,
    evaluate: async (pairs, options = {}) =>
      evaluateModel(
        model,
        validateArgument(pairsSchema, pairs, "pairs").map(tokenizePair),
        validateArgument(searchOptionsSchema, options, "options"),
      ),
  };
}
