/** Renames variables to `$0`, `$1`, ... by first occurrence, and restores the user's names. */
import { countOccurrences } from "../../common/collections.js";
import type { Tokens } from "../tokens.js";
import type { Notation } from "./notation.js";

const BINDER_PATTERN = /^_?(lambda|λ|exists|forall)$/;

/** The distinct variables in `lexemes`, by first occurrence. */
export function findVariables(lexemes: Tokens, style: Notation["variables"]): string[] {
  if (style === "none") return [];
  const counts = countOccurrences(lexemes);
  const isVariable = (lexeme: string, index: number): boolean => {
    if (style === "bound") {
      const before = lexemes[index - (lexemes[index - 1] === "(" ? 2 : 1)] ?? "";
      if (/^[$?]\w+$/.test(lexeme)) return true;
      return BINDER_PATTERN.test(before) && /^\p{L}\d*$/u.test(lexeme);
    }
    if (lexemes[index + 1] === "(") return false;
    // A capitalized word that occurs once is more likely a constant.
    const isRepeatedCapital = /^[A-Z]\w+$/.test(lexeme) && counts.get(lexeme)! > 1;
    return isRepeatedCapital || /^([A-Z]\d?|_[A-Z\d]\w*)$/.test(lexeme);
  };
  return [...new Set(lexemes.filter(isVariable))];
}

/** Replaces each of the distinct `names` with `$` and its index. */
export function numberVariables(tokens: Tokens, names: Iterable<string>): string[] {
  const numbers = new Map([...names].map((name, number) => [name, `$${number}`]));
  return tokens.map((token) => numbers.get(token) ?? token);
}

export function normalizeVariables(lexemes: Tokens, style: Notation["variables"]): string[] {
  return numberVariables(lexemes, findVariables(lexemes, style));
}

export function isVariableToken(token: string, notation: Pick<Notation, "variables">): boolean {
  return notation.variables !== "none" && /^\$\d+$/.test(token);
}

export function getVariableName(token: string, { variableNames, variables }: Notation): string {
  const number = Number(token.slice(1));
  return variableNames[number] ?? (variables === "capital" ? `_V${number}` : `$v${number}`);
}
