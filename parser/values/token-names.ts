/**
 * Maps a user's form tokens to the network's names. The lexicon matches words to names such as
 * `start_time:paper`, so `Paper.startTime`, `_start_time` and `"startTime":` get that format.
 */
import { countOccurrences } from "../../common/collections.js";
import { isStringLiteral } from "../notation/lexer.js";
import type { Notation } from "../notation/notation.js";
import { isVariableToken } from "../notation/variables.js";
import type { Tokens } from "../tokens.js";
import { escapePlaceholderLookalike } from "./words.js";

export function toSnakeCase(text: string): string {
  const parts = text.replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2").match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
  return parts.join("_").toLowerCase();
}

/** Brackets, separators and variables, which are not renamed. */
export function isStructuralToken(token: string, notation: Notation): boolean {
  return /^[^\p{L}\p{N}\s]+$/u.test(token) || isVariableToken(token, notation);
}

/** Gives each token a unique name. */
export function assignTokenNames(
  tokens: Tokens,
  notation: Notation,
): [token: string, name: string][] {
  const splitAtColon = (token: string): string[] =>
    token.match(/^\[?([^:"']+):(.+)$/)?.slice(1) ?? [];
  const partCounts = countOccurrences(tokens.flatMap(splitAtColon));
  const split = (token: string): [base: string, type: string] => {
    if (isStringLiteral(token, notation)) return [token, "string"];
    const [left, right] = splitAtColon(token);
    if (left)
      return partCounts.get(left)! > partCounts.get(right)! || token[0] === "["
        ? [right, left]
        : [left, right];
    const [, scope = "", base = token] = token.match(/^(.*\p{L}.*)\.(\p{L}[^.]*)$/u) ?? [];
    return [base, scope];
  };
  const taken = new Set<string>();
  return tokens.map((token) => {
    if (isStructuralToken(token, notation)) return [token, token];
    const [base, type] = split(token);
    const baseName = escapePlaceholderLookalike(
      (toSnakeCase(base) || "mark") + (type && `:${type.replace(/\s/g, "").toLowerCase()}`),
    );
    let name = baseName;
    for (let suffix = 2; taken.has(name); suffix++) name = baseName.replace(/:|$/, `_${suffix}$&`);
    taken.add(name);
    return [token, name];
  });
}
