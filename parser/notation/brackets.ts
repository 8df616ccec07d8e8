import { sortUnique } from "../../common/collections.js";
import type { Tokens } from "../tokens.js";

export type NestedTokens = string | NestedTokens[];

/** Parses `form` into nested lists. Adds missing closing brackets, and drops extra ones. */
export function parseBrackets(form: Tokens): NestedTokens[] {
  const stack: NestedTokens[][] = [[]];
  for (const token of form) {
    if (token === "(") {
      const list: NestedTokens[] = [];
      stack[stack.length - 1].push(list);
      stack.push(list);
    } else if (token !== ")") stack[stack.length - 1].push(token);
    else if (stack.length > 1) stack.pop();
  }
  return stack[0];
}

export function getBracketDepthChange(token: string): number {
  return Number(token === "(") - Number(token === ")");
}

function canonicalizeBracketTree(node: NestedTokens, unordered: Tokens): string {
  if (typeof node === "string") return node;
  const [head, ...rest] = node.map((child) => canonicalizeBracketTree(child, unordered));
  return `( ${[head, ...(unordered.includes(head) ? sortUnique(rest) : rest)].join(" ")} )`;
}

/** Dong and Lapata's tree equality: repairs brackets, and compares unordered arguments as sets. */
export function bracketTreesEqual(a: Tokens, b: Tokens, unorderedOperators: Tokens): boolean {
  const canonicalize = (form: Tokens): string =>
    canonicalizeBracketTree(parseBrackets(form), unorderedOperators);
  return canonicalize(a) === canonicalize(b);
}
