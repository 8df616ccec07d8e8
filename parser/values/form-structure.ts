/** A notation-independent view of a form: its records, and the location of each name and value. */
import type { Range } from "../../common/range.js";
import { isNumberLiteral, isStringLiteral } from "../notation/lexer.js";
import type { Notation } from "../notation/notation.js";
import type { Tokens } from "../tokens.js";
import { isStructuralToken } from "./token-names.js";

/**
 * A template is a form in which each copied value is one token: this prefix and its placeholder.
 */
export const COPIED_VALUE_PREFIX = "\n";

/** The locations of a head and of a leaf outside all brackets. */
export const ROOT_HEAD = "root head";
export const ROOT_LEAF = "root leaf";

/** A JSON member, argument, slot or SQL clause. The range is in tokens. */
export interface RecordField extends Range {
  name: string;
  /** The token index of its value, if it is a key with a one-token value. */
  valueIndex?: number;
}

/** A JSON object, a call, an S-expression, an intent, a slot or an SQL statement. */
export interface FormRecord {
  /** Its key path, head, or verb and table. The most general comes first. */
  types: string[];
  fields: RecordField[];
  /** The token index at which its first field starts, or would start. */
  bodyStart: number;
  /** True for an SQL statement other than a query. */
  modifiesData?: boolean;
}

export interface TokenOccurrence {
  token: string;
  /** A key path, or a class of position such as `ROOT_HEAD`. */
  location: string;
  isHead: boolean;
  /** Whether it is the value of a JSON key or of a keyword argument. */
  isKeyed: boolean;
}

export interface FormStructure {
  records: FormRecord[];
  occurrences: TokenOccurrence[];
}

/** A token, or a bracketed group, whose `token` is empty. */
interface SyntaxNode extends Range {
  token: string;
  children?: SyntaxNode[];
}

const SQL_CLAUSE_PATTERN = /^(from|into|set|values|where|group|having|order|limit|returning)$/;
const SQL_VERB_PATTERN = /^(select|insert|update|delete)$/;
const SQL_START_PATTERN = /^(select|insert|update|delete|with)$/i;
const SQL_COMPARISON_PATTERN = /^([=<>!]+|like|ilike|in|between|is)$/;

export function isCopiedValue(token: string): boolean {
  return token.startsWith(COPIED_VALUE_PREFIX);
}

function parseNodes(tokens: Tokens): SyntaxNode[] {
  const stack: SyntaxNode[] = [{ token: "", start: 0, end: tokens.length, children: [] }];
  tokens.forEach((token, start) => {
    const siblings = stack.at(-1)!.children!;
    if (token === "(") {
      stack.push({ token: "", start, end: tokens.length, children: [] });
      siblings.push(stack.at(-1)!);
    } else if (token !== ")") siblings.push({ token, start, end: start + 1 });
    else if (stack.length > 1) stack.pop()!.end = start + 1;
  });
  return stack[0].children!;
}

function splitNodes(
  nodes: SyntaxNode[],
  startsGroup: (node: SyntaxNode, index: number) => boolean,
): SyntaxNode[][] {
  const groups: SyntaxNode[][] = [];
  nodes.forEach((node, index) => {
    if (index === 0 || startsGroup(node, index)) groups.push([]);
    groups.at(-1)!.push(node);
  });
  return groups;
}

/** `value` is the nodes after the key. */
function createField(name: string, nodes: SyntaxNode[], value: SyntaxNode[] = []): RecordField {
  const isScalar = value.length === 1 && !value[0].children;
  const valueIndex = isScalar ? value[0].start : undefined;
  return { name, start: nodes[0].start, end: nodes.at(-1)!.end, valueIndex };
}

class StructureParser implements FormStructure {
  readonly records: FormRecord[] = [];
  readonly occurrences: TokenOccurrence[] = [];

  constructor(private readonly notation: Notation) {}

  parseJson({ token, start, children }: SyntaxNode, path: string): void {
    if (!children) return this.addLeaf(token, path, true);
    const [opener, ...items] = children;
    if (opener?.token !== "{") return items.forEach((item) => this.parseJson(item, path));
    const fields: RecordField[] = [];
    this.records.push({ types: [path], fields, bodyStart: start + 2 });
    for (const member of items) {
      const [key = member, ...value] = member.children ?? [];
      fields.push(createField(key.token, [member], value));
      for (const node of value) this.parseJson(node, path + key.token);
    }
  }

  /** An S-expression, an intent or a slot. */
  parsePrefix({ token, start, children }: SyntaxNode, depth: number, key?: string): void {
    if (!children) return this.addLeaf(token, key ?? (depth > 0 ? "leaf" : ROOT_LEAF), !!key);
    const [head, ...items] = children;
    if (!head || !this.isName(head))
      return children.forEach((child) => this.parsePrefix(child, depth + Number(depth > 0)));
    const hasSlots = this.notation.family === "slots";
    // Intents and slots alternate with the depth.
    this.addHead(head.token, depth, hasSlots && depth % 2 === 1 ? "slot head" : "nested head");
    const isKeyword = (node: SyntaxNode): boolean => !hasSlots && /^:./.test(node.token);
    const fields: RecordField[] = [];
    this.records.push({ types: [head.token], fields, bodyStart: start + 2 });
    let position = 0;
    for (const nodes of splitNodes(items, (_, index) => !isKeyword(items[index - 1]))) {
      const [first, ...rest] = nodes;
      if (isKeyword(first)) {
        fields.push(createField(first.token, nodes, rest));
        for (const node of rest) this.parsePrefix(node, depth + 1, first.token);
        continue;
      }
      const [name, ...value] = first.children ?? [];
      if (name && this.isName(name)) fields.push(createField(name.token, nodes, value));
      // A slot has one argument, whatever its word count, and an intent has only slots.
      if (!hasSlots || (depth % 2 === 1 && position === 0))
        fields.push(createField(`#${position++}`, nodes));
      this.parsePrefix(first, depth + 1);
    }
  }

  /** Reads the arguments of a call, or the top level of a form, and returns their fields. */
  parseArguments(items: SyntaxNode[], depth: number): RecordField[] {
    let position = 0;
    return splitNodes(items, ({ token }) => token === ",").flatMap((group) => {
      const nodes = group.filter(({ token }) => token !== ",");
      if (nodes.length === 0) return [];
      const [first, second] = nodes;
      const keyLength = /.:$/.test(first.token) ? 1 : /^[=:]$/.test(second?.token ?? "") ? 2 : 0;
      const key = keyLength > 0 && depth > 0 ? `${first.token}=` : undefined;
      const value = nodes.slice(key ? keyLength : 0);
      value.forEach((_, index) => this.parseCallNode(value, index, depth, key));
      if (key) return [createField(key, nodes, value)];
      const isCall = this.isName(first) && second?.children;
      return [
        ...(isCall ? [createField(first.token, nodes, second.children)] : []),
        createField(`#${position++}`, nodes),
      ];
    });
  }

  /** The root record has a field only if the form starts with a statement. */
  parseSqlForm(nodes: SyntaxNode[]): void {
    const [first] = nodes;
    const isStatement = first && (first.children || SQL_START_PATTERN.test(first.token));
    const fields = isStatement ? [createField("statement", nodes)] : [];
    this.records.push({ types: ["form"], fields, bodyStart: 0 });
    this.parseSql(nodes, "root");
  }

  /** A statement has a field for each clause, and for each comparison and literal in it. */
  private parseSql(nodes: SyntaxNode[], scope: string): void {
    const getWord = (node?: SyntaxNode): string => node?.token.toLowerCase() ?? "";
    for (const statement of splitNodes(nodes, (node) => SQL_VERB_PATTERN.test(getWord(node)))) {
      const verb = getWord(statement[0]);
      if (!SQL_VERB_PATTERN.test(verb)) continue;
      const clauses = splitNodes(statement, (node) => SQL_CLAUSE_PATTERN.test(getWord(node)));
      const source = clauses.find(([first]) => /^(update|from|into)$/.test(getWord(first)));
      const fields = clauses.slice(1).flatMap((clause) => {
        const keyword = getWord(clause[0]);
        const details = clause.flatMap((node, index) => {
          if (SQL_COMPARISON_PATTERN.test(getWord(node))) return `${keyword} comparison`;
          return index > 0 && this.hasLiteral(node) ? `${keyword} literal` : [];
        });
        return [keyword, ...details].map((name) => createField(name, clause));
      });
      const type = `${scope} ${verb}`;
      const types = [type, `${type} ${getWord(source?.[1])}`];
      const modifiesData = verb !== "select";
      this.records.push({ types, fields, bodyStart: statement[0].end, modifiesData });
    }
    for (const { children } of nodes) if (children) this.parseSql(children, "nested");
  }

  private parseCallNode(nodes: SyntaxNode[], index: number, depth: number, key?: string): void {
    const [previous, node, next] = [nodes[index - 1], nodes[index], nodes[index + 1]];
    if (!node.children) {
      if (!this.isName(node)) return;
      if (next?.children) return this.addHead(node.token, depth, "nested head");
      return this.addLeaf(node.token, key ?? (depth > 0 ? "leaf" : ROOT_LEAF), !!key);
    }
    const isList = /^[[{]$/.test(node.children[0]?.token ?? "");
    const isCall = previous !== undefined && this.isName(previous);
    const fields = this.parseArguments(node.children.slice(Number(isList)), depth + Number(isCall));
    if (isCall) this.records.push({ types: [previous.token], fields, bodyStart: node.start + 1 });
  }

  private isName({ token, children }: SyntaxNode): boolean {
    return !children && !isStructuralToken(token, this.notation);
  }

  private hasLiteral({ token, children }: SyntaxNode): boolean {
    if (children) return children.some((child) => this.hasLiteral(child));
    return isCopiedValue(token) || isNumberLiteral(token) || isStringLiteral(token, this.notation);
  }

  private addHead(token: string, depth: number, nestedLocation: string): void {
    const location = depth > 0 ? nestedLocation : ROOT_HEAD;
    this.occurrences.push({ token, location, isHead: true, isKeyed: false });
  }

  private addLeaf(token: string, location: string, isKeyed: boolean): void {
    if (!isStructuralToken(token, this.notation))
      this.occurrences.push({ token, location, isHead: false, isKeyed });
  }
}

/** `template` need not be well formed. */
export function parseFormStructure(template: Tokens, notation: Notation): FormStructure {
  const parser = new StructureParser(notation);
  const nodes = parseNodes(template);
  if (notation.family === "sql") parser.parseSqlForm(nodes);
  else if (notation.family === "call") parser.parseArguments(nodes, 0);
  else if (notation.family === "json") for (const node of nodes) parser.parseJson(node, "");
  else for (const node of nodes) parser.parsePrefix(node, 0);
  return parser;
}
