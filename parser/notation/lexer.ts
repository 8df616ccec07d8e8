/** Splits a form's text into brackets, string literals, separators and words. */
import { memoize } from "../../common/collections.js";
import { InputError } from "../../common/errors.js";
import type { Notation } from "./notation.js";

export type LexerConfig = Pick<Notation, "family" | "quotes" | "doublesQuotes">;

export interface Lexeme {
  text: string;
  hasLeadingSpace: boolean;
}

/** Regex character class bodies. In the slots family, only square brackets are delimiters. */
const DELIMITERS_BY_FAMILY: Record<Notation["family"], { single: string; run?: string }> = {
  prefix: { single: "()[\\]{}" },
  call: { single: "()[\\]{},;", run: "=<>!" },
  sql: { single: "()[\\]{},;", run: "=<>!" },
  slots: { single: "[\\]" },
  json: { single: "[\\]{},:" },
};

const getLexerPattern = memoize(compileLexerPattern, new WeakMap<LexerConfig, RegExp>());

function compileLexerPattern({ family, quotes, doublesQuotes }: LexerConfig): RegExp {
  const { single, run = "" } = DELIMITERS_BY_FAMILY[family];
  const strings = quotes.map((q) =>
    doublesQuotes ? `${q}(?:[^${q}]|${q}${q})*${q}(?!${q})` : `${q}(?:[^${q}\\\\]|\\\\[^])*${q}`,
  );
  const delimiters = `\\s${single}${run}${quotes.join("")}`;
  // After a letter, a quote is an apostrophe.
  const apostrophe = quotes.includes("'") ? "|(?<=[\\p{L}\\p{N}])'" : "";
  const escapedBracket = family === "slots" ? "\\\\[\\\\[\\]]|" : "";
  const source = [
    ...strings,
    // A variable is a separate lexeme from its type, as in `$0:e`.
    ...(family === "prefix" || family === "call" ? ["[$?]\\w+(?=:)"] : []),
    `(?:${escapedBracket}[^${delimiters}]${apostrophe})+`,
    ...(run ? [`[${run}]+`] : []),
    "\\S",
  ].join("|");
  return new RegExp(source, "gu");
}

export function lexForm(text: string, config: LexerConfig): Lexeme[] {
  let end = 0;
  return [...text.matchAll(getLexerPattern(config))].map(({ 0: lexeme, index }) => {
    if (config.quotes.includes(lexeme)) throw new InputError(`a string's ${lexeme} is not closed`);
    if (/[\r\n]/.test(lexeme)) throw new InputError("a string holds a line break");
    const hasLeadingSpace = index > end;
    end = index + lexeme.length;
    return { text: lexeme, hasLeadingSpace };
  });
}

export function isStringLiteral(token: string, { quotes }: LexerConfig): boolean {
  return token.length >= 2 && quotes.includes(token[0]) && token.endsWith(token[0]);
}

export function unquoteString(token: string, { family, doublesQuotes }: LexerConfig): string {
  if (family === "json") return JSON.parse(token);
  const [quote, inner] = [token[0], token.slice(1, -1)];
  return doublesQuotes ? inner.replaceAll(quote + quote, quote) : inner.replace(/\\([^])/g, "$1");
}

/** Undefined if `text` has a backslash and quotes are doubled: SQL dialects disagree on it. */
export function quoteString(text: string, quote: string, config: LexerConfig): string | undefined {
  if (config.family === "json") return JSON.stringify(text);
  if (config.doublesQuotes && text.includes("\\")) return undefined;
  const escape = config.doublesQuotes ? quote : "\\";
  return quote + text.replaceAll("\\", "\\\\").replaceAll(quote, escape + quote) + quote;
}

export function isNumberLiteral(text: string): boolean {
  return /^-?(0|[1-9]\d*)(\.\d+)?$/.test(text);
}

export function stripTrailingZeros(number: string): string {
  return number.replace(/(\.\d*[1-9])0+$|\.0+$/, "$1");
}
