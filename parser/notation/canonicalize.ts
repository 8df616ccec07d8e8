/** A canonical string for forms that differ only in variable names or in unordered arguments. */
import { sortUnique } from "../../common/collections.js";
import { hashKey } from "../../common/random.js";
import type { Tokens } from "../tokens.js";
import { type NestedTokens, parseBrackets } from "./brackets.js";
import { isNumberLiteral, stripTrailingZeros } from "./lexer.js";
import type { Notation } from "./notation.js";
import { isVariableToken } from "./variables.js";

type CanonicalNode = string | { head: string; items: CanonicalNode[]; unordered: boolean };

/** The keywords that delimit the operands of SQL's AND and OR. */
const SQL_CLAUSE_PATTERN =
  /^(select|from|where|group|having|order|limit|on|join|inner|left|right|union|intersect|except|set|when|then|else|end|;)$/i;
/** Weisfeiler-Leman rounds: each distinguishes more variables by their context. */
const LABEL_REFINEMENT_ROUNDS = 2;

/** Whether `token` is in `operators`, ignoring case and a type suffix. */
export function matchesOperator(token: string, operators: Tokens): boolean {
  const lower = token.toLowerCase();
  const variants = [
    lower,
    lower.replace(/^[_[]|(?<=.):.*/g, ""),
    lower.replace(/^\[|^"(.*)":$/, "$1"),
  ];
  return token === "{" || operators.some((operator) => variants.includes(operator.toLowerCase()));
}

function splitNodes(
  nodes: NestedTokens[],
  isSeparator: (token: string, index: number) => boolean,
): NestedTokens[][] {
  const groups: NestedTokens[][] = [[]];
  nodes.forEach((node, index) => {
    if (typeof node === "string" && isSeparator(node, index)) groups.push([]);
    else groups[groups.length - 1].push(node);
  });
  return groups;
}

function buildCanonicalTree(form: Tokens, { family }: Notation, operators: Tokens): CanonicalNode {
  const createBranch = (
    head: string,
    items: CanonicalNode[],
    unordered = matchesOperator(head, operators),
  ): CanonicalNode => ({ head, items, unordered });
  const parsePrefix = (node: NestedTokens): CanonicalNode => {
    if (typeof node === "string") return node;
    const [head] = node;
    const isNamed = typeof head === "string" && !head.startsWith("$");
    return createBranch(isNamed ? head : "", node.slice(Number(isNamed)).map(parsePrefix));
  };
  const parseInfix = (nodes: NestedTokens[], [operator, ...tighter]: Tokens): CanonicalNode => {
    if (!operator) {
      const parseOperand = (node: NestedTokens, index: number): CanonicalNode =>
        typeof node === "string" ? node : parseList(node, nodes[index - 1]);
      return createBranch("", nodes.map(parseOperand));
    }
    const isOperatorToken = (token: string, index: number): boolean =>
      index > 0 && token.toLowerCase() === operator && !/^between$/i.test(String(nodes[index - 2]));
    const operands = splitNodes(nodes, isOperatorToken).map((group) => parseInfix(group, tighter));
    return createBranch(operator, operands);
  };
  const parseClauses = (nodes: NestedTokens[]): CanonicalNode => {
    const isClause = (token: NestedTokens): boolean =>
      family === "sql" && typeof token === "string" && SQL_CLAUSE_PATTERN.test(token);
    const bodies = splitNodes(nodes, isClause).map((group) =>
      parseInfix(group, family === "sql" ? ["or", "and"] : []),
    );
    return createBranch(nodes.filter(isClause).join(" "), bodies, false);
  };
  const parseList = (nodes: NestedTokens[], before?: NestedTokens): CanonicalNode => {
    const items = splitNodes(nodes, (token) => token === ",");
    const name = typeof before === "string" && /[\p{L}\p{N}]/u.test(before) ? before : ",";
    // Commas in unnamed brackets are a Prolog conjunction, unless they separate plain values.
    const isConjunction = name !== "," || items.every((item) => item.some(Array.isArray));
    const unordered =
      family === "call" && isConjunction && nodes[0] !== "[" && matchesOperator(name, operators);
    return createBranch("", items.map(parseClauses), unordered);
  };
  return family === "call" || family === "sql"
    ? parseList(parseBrackets(form))
    : createBranch("", parseBrackets(form).map(parsePrefix));
}

export function canonicalizeForm(
  form: Tokens,
  notation: Notation,
  unorderedOperators: Tokens,
): string {
  const variables = form.filter((token) => isVariableToken(token, notation));
  let labels = new Map(variables.map((name) => [name, "$"]));
  const serialize = (node: CanonicalNode): string => {
    if (typeof node === "string")
      return labels.get(node) ?? (isNumberLiteral(node) ? stripTrailingZeros(node) : node);
    const items = node.items.map(serialize);
    return `(${node.head}\n${(node.unordered ? sortUnique(items) : items).join("\n")})`;
  };
  const root = buildCanonicalTree(form, notation, unorderedOperators);
  if (labels.size === 0) return serialize(root);

  /** Visits each variable with a hash of its ancestors. Unordered items are visited sorted. */
  const walk = (
    node: CanonicalNode,
    path: number,
    visit: (name: string, path: number) => void,
  ): void => {
    if (typeof node === "string") return labels.has(node) ? visit(node, path) : undefined;
    const nodeHash = hashKey(path, serialize(node));
    const items = node.items.map((item) => ({ item, text: serialize(item) }));
    if (node.unordered) items.sort((a, b) => Number(a.text > b.text) - Number(a.text < b.text));
    items.forEach(({ item }, index) =>
      walk(item, node.unordered ? nodeHash : hashKey(nodeHash, index), visit),
    );
  };
  for (let round = 0; round < LABEL_REFINEMENT_ROUNDS; round++) {
    const paths = new Map<string, string[]>();
    walk(root, 0, (name, path) => paths.set(name, [...(paths.get(name) ?? []), String(path)]));
    labels = new Map(
      [...paths].map(([name, hashes]) => [name, `$${hashKey(...sortUnique(hashes))}`]),
    );
  }
  const numbered = new Map<string, string>();
  walk(root, 0, (name) => numbered.has(name) || numbered.set(name, `$${numbered.size}`));
  labels = numbered;
  return serialize(root);
}
