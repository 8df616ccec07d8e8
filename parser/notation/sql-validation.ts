/** SQL checks beyond balanced brackets. */
import type { Tokens } from "../tokens.js";
import { getBracketDepthChange } from "./brackets.js";

const REQUIRES_OPERAND_PATTERN =
  /^(select|from|where|by|having|limit|on|join|and|or|not|like|in|between|set|as|,|[=<>!]+)$/i;
const EXPRESSION_END_PATTERN = /^(from|where|group|order|having|limit|on|and|or|[,;)]|[=<>!]+|)$/i;

/** Whether a keyword, comma or comparison lacks its right operand, or BETWEEN lacks its AND. */
export function hasMissingOperand(form: Tokens): boolean {
  return form.some(
    (token, index) =>
      (REQUIRES_OPERAND_PATTERN.test(token) &&
        EXPRESSION_END_PATTERN.test(form[index + 1] ?? "")) ||
      (/^between$/i.test(token) && !hasUpperBound(form, index)),
  );
}

function hasUpperBound(form: Tokens, between: number): boolean {
  let index = between + 1;
  let depth = 0;
  while (index < form.length && (depth > 0 || !EXPRESSION_END_PATTERN.test(form[index])))
    depth += getBracketDepthChange(form[index++]);
  return /^and$/i.test(form[index] ?? "");
}

/** Whether a column is compared with itself, which is true or false for every row. */
export function hasSelfComparison(form: Tokens): boolean {
  const isOperandBoundary = (token = ""): boolean =>
    /^(where|on|having|and|or|not|[();]|)$/i.test(token);
  return form.some(
    (token, index) =>
      /^([=<>!]+|like)$/i.test(token) &&
      /^\p{L}/u.test(form[index + 1] ?? "") &&
      form[index - 1] === form[index + 1] &&
      isOperandBoundary(form[index - 2]) &&
      isOperandBoundary(form[index + 2]),
  );
}
