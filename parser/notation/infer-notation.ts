/** Infers a `Notation` from example forms by majority vote, which tolerates a few invalid ones. */
import { countOccurrences, findMostFrequent, sortBy, subsample } from "../../common/collections.js";
import { catchInputError } from "../../common/errors.js";
import { normalizeText } from "../../common/unicode.js";
import type { Tokens } from "../tokens.js";
import { type LexerConfig, lexForm } from "./lexer.js";
import type { Notation } from "./notation.js";
import { inferSpacing } from "./spacing.js";
import { hasMissingOperand } from "./sql-validation.js";
import { findVariables, normalizeVariables } from "./variables.js";

const MAX_SAMPLE_SIZE = 5000;

function detectFamily(form: string): Notation["family"] | undefined {
  if (/^(\{\s*["}]|\[\s*["{[\]])/.test(form) && /[}\]]$/.test(form)) return "json";
  const hasSqlVerb = /^\(?\s*(select|insert|update|delete|with)\s(?!\s*\(.*\)$)/i.test(form);
  if (hasSqlVerb && /\s(from|into|set)\s/i.test(form)) return "sql";
  if (form.startsWith("[")) return "slots";
  if (form.startsWith("(")) return "prefix";
  return /[([{]/.test(form) ? "call" : undefined;
}

function inferLexerConfig(forms: Tokens): LexerConfig {
  const family = findMostFrequent(forms.flatMap((form) => detectFamily(form) ?? [])) ?? "call";
  if (family === "slots") return { family, quotes: [], doublesQuotes: false };
  if (family === "json") return { family, quotes: ['"'], doublesQuotes: false };
  const countMatches = (pattern: RegExp): number =>
    forms.filter((form) => pattern.test(form)).length;
  const doublingVotes = countMatches(/\p{L}''\p{L}|\p{L} ?""\p{L}/u) - countMatches(/\\["']/);
  const doublesQuotes = doublingVotes > 0 || (doublingVotes === 0 && family === "sql");
  const findOpeningForms = (quote: string): Tokens =>
    forms.filter((form) => new RegExp(`(?<![\\p{L}\\p{N}])${quote}`, "u").test(form));
  // Lisp's quote operator has no closing quote.
  const isClosed = (quote: string): boolean =>
    2 * findOpeningForms(quote).filter((form) => form.split(quote).length > 2).length >=
    findOpeningForms(quote).length;
  const defaultQuotes = family === "prefix" ? ['"', "'"] : ["'", '"'];
  const candidates = defaultQuotes.filter((q) => family !== "prefix" || q === '"' || isClosed(q));
  const quotes = sortBy(candidates, (q) => -findOpeningForms(q).length);
  return { family, quotes, doublesQuotes };
}

/** Unlike a constant, a variable usually occurs more than once in its form. */
function inferVariableStyle(forms: Tokens[], family: Notation["family"]): Notation["variables"] {
  const styles = { prefix: ["bound"], call: ["bound", "capital"] } as const;
  if (family !== "prefix" && family !== "call") return "none";
  const found = styles[family].find((style) => {
    const uses = forms.flatMap((form) => {
      const counts = countOccurrences(form);
      return findVariables(form, style).map((name) => counts.get(name)!);
    });
    const isCommon = style === "bound" || 4 * uses.length > forms.length;
    return isCommon && 2 * uses.filter((n) => n > 1).length > uses.length;
  });
  return found ?? "none";
}

function inferVariableNames(forms: Tokens[], style: Notation["variables"]): string[] {
  const variablesByForm = forms.map((form) => findVariables(form, style));
  const names: string[] = [];
  for (;;) {
    const candidates = variablesByForm.flatMap((variables) => variables[names.length] ?? []);
    const name = findMostFrequent(candidates.filter((candidate) => !names.includes(candidate)));
    if (name === undefined) return names;
    names.push(name);
  }
}

export function inferNotation(texts: Tokens): Notation {
  const sample = subsample(texts, MAX_SAMPLE_SIZE).map((text) => normalizeText(text).trim());
  const config = inferLexerConfig(sample);
  const lexed = sample.map((text) => catchInputError(() => lexForm(text, config)) ?? []);
  const forms = lexed.map((form) => form.map(({ text }) => text));
  const variables = inferVariableStyle(forms, config.family);
  const numbered = lexed.map((form, i) =>
    normalizeVariables(forms[i], variables).map((text, index) => ({ ...form[index], text })),
  );
  return {
    ...config,
    refusesLooseEnds: config.family === "sql" && !forms.some(hasMissingOperand),
    variables,
    variableNames: inferVariableNames(forms, variables),
    spacing: inferSpacing(numbered),
  };
}
