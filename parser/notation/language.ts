/** Converts a dataset's utterances and forms between text and tokens, and defines tree equality. */
import { InputError, catchInputError } from "../../common/errors.js";
import { normalizeText } from "../../common/unicode.js";
import {
  MAX_FORM_TOKENS,
  type Tokens,
  splitAtSpaces,
  splitRawUtterance,
  tokenSequencesEqual,
  tokenizeForm,
  tokenizeUtterance,
} from "../tokens.js";
import { bracketTreesEqual } from "./brackets.js";
import { canonicalizeForm } from "./canonicalize.js";
import type { EntityRule } from "./entity-mentions.js";
import { isStringLiteral, lexForm } from "./lexer.js";
import { denormalizeBrackets, normalizeBrackets, validateBrackets } from "./normalize-brackets.js";
import type { Notation } from "./notation.js";
import { createSpacingPredicate } from "./spacing.js";
import { hasMissingOperand } from "./sql-validation.js";
import { getVariableName, isVariableToken, normalizeVariables } from "./variables.js";

export interface Language {
  tokenizeUtterance(utterance: string): string[];
  /** Throws an `InputError` whose message is a clause, such as "its brackets do not balance". */
  parseForm(form: string): string[];
  formatForm(form: Tokens): string;
  /** Whether `form` round-trips through `formatForm` and `parseForm`. */
  isWellFormed(form: Tokens): boolean;
  treesEqual(a: Tokens, b: Tokens): boolean;
}

interface LanguageConfig {
  notation?: Notation;
  unorderedOperators: Tokens;
  entityRule?: EntityRule;
}

type BaseLanguage = Omit<Language, "isWellFormed">;

/** For the benchmarks and the demo. A literal entity may contain punctuation and brackets. */
function createPretokenizedLanguage(
  unorderedOperators: Tokens,
  hasLiteralEntities: boolean,
): BaseLanguage {
  return {
    tokenizeUtterance: hasLiteralEntities
      ? (text) => splitAtSpaces(text.toLowerCase())
      : tokenizeUtterance,
    parseForm: (text) => {
      const form = hasLiteralEntities ? splitAtSpaces(text) : tokenizeForm(text);
      validateBrackets(form.filter((token) => token === "(" || token === ")"));
      return form;
    },
    formatForm: (form) => form.join(" "),
    treesEqual: (a, b) => bracketTreesEqual(a, b, unorderedOperators),
  };
}

function validateJson(text: string): void {
  try {
    JSON.parse(text);
  } catch {
    throw new InputError("it is not valid JSON, as the other forms are");
  }
}

/** Rejects typographic quotes outside strings. In the slots family they are ordinary text. */
function validateQuotes(lexemes: Tokens, notation: Notation): void {
  if (notation.family === "slots") return;
  for (const lexeme of lexemes) {
    const [curly] = /[“”„]|^[‘’‚]/.exec(lexeme) ?? [];
    if (curly && !isStringLiteral(lexeme, notation))
      throw new InputError(`it has a curly quote, ${curly}, where a string needs a straight one`);
  }
}

function createNotationLanguage(notation: Notation, unorderedOperators: Tokens): BaseLanguage {
  const isSpaced = createSpacingPredicate(notation.spacing);
  return {
    tokenizeUtterance: splitRawUtterance,
    parseForm(text) {
      const lexemes = lexForm(normalizeText(text), notation).map((lexeme) => lexeme.text);
      validateQuotes(lexemes, notation);
      if (notation.family === "json") validateJson(text);
      return normalizeBrackets(normalizeVariables(lexemes, notation.variables), notation.family);
    },
    formatForm: (form) =>
      denormalizeBrackets(form, notation.family)
        .map((lexeme, index, all) => {
          const text = isVariableToken(lexeme, notation)
            ? getVariableName(lexeme, notation)
            : lexeme;
          return index > 0 && isSpaced(all[index - 1], lexeme) ? ` ${text}` : text;
        })
        .join(""),
    treesEqual: (a, b) =>
      tokenSequencesEqual(a, b) ||
      canonicalizeForm(a, notation, unorderedOperators) ===
        canonicalizeForm(b, notation, unorderedOperators),
  };
}

export function createLanguage(config: LanguageConfig): Language {
  const { notation, unorderedOperators, entityRule } = config;
  const base = notation
    ? createNotationLanguage(notation, unorderedOperators)
    : createPretokenizedLanguage(unorderedOperators, entityRule !== undefined);
  return {
    ...base,
    parseForm(text) {
      const form = base.parseForm(text);
      if (form.length <= MAX_FORM_TOKENS) return form;
      throw new InputError(`it has ${form.length} tokens, and the limit is ${MAX_FORM_TOKENS}`);
    },
    isWellFormed: (form) =>
      form.length > 0 &&
      !(notation?.refusesLooseEnds && hasMissingOperand(form)) &&
      tokenSequencesEqual(form, catchInputError(() => base.parseForm(base.formatForm(form))) ?? []),
  };
}
