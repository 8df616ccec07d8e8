/**
 * Normalizes every notation to round brackets, the only kind that the rest of the parser handles.
 *
 * `[` becomes the tokens `(` and `[`, and likewise `{`; every closing bracket becomes `)`. A slot
 * keeps its label, as `[SL:city`. A JSON member becomes `( "key": value )`, without commas.
 */
import { InputError } from "../../common/errors.js";
import { MAX_FORM_DEPTH, type Tokens } from "../tokens.js";
import { type NestedTokens, parseBrackets } from "./brackets.js";
import type { Notation } from "./notation.js";

type NotationFamily = Notation["family"];

const CLOSING_BRACKET_BY_OPENING = new Map([
  ["(", ")"],
  ["[", "]"],
  ["{", "}"],
]);
const CLOSING_BRACKETS = new Set(CLOSING_BRACKET_BY_OPENING.values());

/** In the slots family a round bracket is text, so it is escaped with a leading space. */
export function escapeSlotWord(word: string): string {
  return word === "(" || word === ")" ? ` ${word}` : word;
}

/** Throws an `InputError` if brackets are unbalanced or nest deeper than `MAX_FORM_DEPTH`. */
export function validateBrackets(lexemes: Tokens): void {
  const expectedClosers: string[] = [];
  for (const lexeme of lexemes) {
    const closer = CLOSING_BRACKET_BY_OPENING.get(lexeme);
    if (closer && expectedClosers.push(closer) > MAX_FORM_DEPTH) {
      throw new InputError(`its brackets nest deeper than the limit of ${MAX_FORM_DEPTH}`);
    }
    if (CLOSING_BRACKETS.has(lexeme) && expectedClosers.pop() !== lexeme) {
      throw new InputError(`its brackets do not balance: a ${lexeme} closes nothing`);
    }
  }
  if (expectedClosers.length > 0) {
    throw new InputError(`its brackets do not balance: a ${expectedClosers.at(-1)} is missing`);
  }
}

export function normalizeBrackets(lexemes: Tokens, family: NotationFamily): string[] {
  const isSlotWord = (lexeme: string): boolean =>
    family === "slots" && lexeme !== "[" && lexeme !== "]";
  validateBrackets(lexemes.filter((lexeme) => !isSlotWord(lexeme)));
  const tokens: string[] = [];
  for (let index = 0; index < lexemes.length; index++) {
    const lexeme = lexemes[index];
    if (isSlotWord(lexeme)) tokens.push(escapeSlotWord(lexeme));
    else if (CLOSING_BRACKET_BY_OPENING.has(lexeme)) {
      const label = isSlotWord(lexemes[index + 1]) ? lexemes[++index] : "";
      tokens.push("(", ...(lexeme === "(" ? [] : [lexeme + label]));
    } else tokens.push(CLOSING_BRACKETS.has(lexeme) ? ")" : lexeme);
  }
  return family === "json" ? parseBrackets(tokens).flatMap(normalizeJsonMembers) : tokens;
}

function normalizeJsonMembers(node: NestedTokens): string[] {
  if (typeof node === "string") return node === "," ? [] : [node];
  const [opener, ...rest] = node;
  if (opener !== "{") return ["(", ...node.flatMap(normalizeJsonMembers), ")"];
  const members = rest.flatMap((item, index) =>
    item === ":" ? ["(", `${rest[index - 1]}:`, ...normalizeJsonMembers(rest[index + 1]), ")"] : [],
  );
  return ["(", "{", ...members, ")"];
}

/** The inverse of `normalizeBrackets`. Tokens that it cannot produce do not round-trip. */
export function denormalizeBrackets(tokens: Tokens, family: NotationFamily): string[] {
  const toLexemes = (node: NestedTokens): string[] => {
    if (typeof node === "string") return [node.trim()];
    const [head, ...rest] = node;
    const opener = typeof head === "string" && /^[[{]/.test(head) ? head : undefined;
    if (!opener) {
      if (family !== "json") return ["(", ...node.flatMap(toLexemes), ")"];
      return [String(head).slice(0, -1), ":", ...rest.flatMap(toLexemes)];
    }
    const getSeparator = (index: number): string[] => (family === "json" && index > 0 ? [","] : []);
    const items = rest.flatMap((item, index) => [...getSeparator(index), ...toLexemes(item)]);
    const closer = CLOSING_BRACKET_BY_OPENING.get(opener[0])!;
    return [opener[0], opener.slice(1), ...items, closer].filter(Boolean);
  };
  return parseBrackets(tokens).flatMap(toLexemes);
}

/** Whether `tokens[index]` is the head of a branch. */
export function isHeadToken(tokens: Tokens, index: number, family: NotationFamily): boolean {
  return family === "call" || family === "sql"
    ? tokens[index + 1] === "("
    : tokens[index - 1] === "(";
}
