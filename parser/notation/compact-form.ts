/**
 * A lossless, compact encoding of forms. A head and its opening bracket become one symbol, commas
 * between arguments are omitted, and variables get de Bruijn-style names, so that a subtree has the
 * same symbols in any position. Markers contain a space, which no token does.
 */
import type { Tokens } from "../tokens.js";

/** `( f a b )`, or `f ( a , b )`. */
export type BracketStyle = "prefix" | "call";

export const CLOSE_BRACKET = ")";
const OPEN_BRACKET_SUFFIX = " (";
/** Marks a symbol that has no comma before it, where one would be implied. */
const NO_COMMA_PREFIX = "~ ";
/**
 * `$ +n` binds the nth unused number, and `$ ^n` refers to the nth enclosing variable, both from 0.
 * `$ -n` rebinds the nth last number, whose scope has closed.
 */
const VARIABLE_PREFIX = "$ ";
/** The decoded token of a reference to a variable that is not in scope. */
export const UNBOUND_VARIABLE = "$?";

export const COMMON_VARIABLES = ["+0", "^0", "^1", "^2"].map((name) => VARIABLE_PREFIX + name);

export function detectBracketStyle(forms: readonly Tokens[]): BracketStyle {
  const bracketed = forms.filter((form) => form.includes("("));
  const prefixed = bracketed.filter((form) => form[0] === "(");
  return 2 * prefixed.length >= bracketed.length ? "prefix" : "call";
}

export function isNumberedVariable(token: string): boolean {
  return /^\$(0|[1-9]\d{0,5})$/.test(token);
}

export function isOpeningSymbol(symbol: string): boolean {
  return symbol === "(" || symbol.endsWith(OPEN_BRACKET_SUFFIX);
}

export function getSymbolDepthChange(symbol: string): number {
  return Number(isOpeningSymbol(symbol)) - Number(symbol === CLOSE_BRACKET);
}

export function toHeadSymbol(name: string): string {
  return name + OPEN_BRACKET_SUFFIX;
}

/** The symbol without its markers. */
export function getSymbolName(symbol: string): string {
  const bare = symbol.startsWith(NO_COMMA_PREFIX) ? symbol.slice(NO_COMMA_PREFIX.length) : symbol;
  return bare.endsWith(OPEN_BRACKET_SUFFIX) ? bare.slice(0, -OPEN_BRACKET_SUFFIX.length) : bare;
}

export function renameSymbol(symbol: string, name: string): string {
  const marker = symbol.startsWith(NO_COMMA_PREFIX) ? NO_COMMA_PREFIX : "";
  return marker + (isOpeningSymbol(symbol) ? toHeadSymbol(name) : name);
}

export function isVariableSymbol(symbol: string): boolean {
  return getSymbolName(symbol).startsWith(VARIABLE_PREFIX);
}

/** Whether `symbols` have no free variable except the nearest enclosing one. */
export function usesOnlyLocalVariables(symbols: Tokens): boolean {
  const numbered = resolveVariableSymbols([COMMON_VARIABLES[0], ...symbols])
    .slice(1)
    .map(getSymbolName);
  return numbered.every(
    (name, index) => name !== UNBOUND_VARIABLE && (name !== "$0" || symbols[index].includes("^")),
  );
}

export function isOperator(token: string): boolean {
  return !/[\p{L}\p{N}]/u.test(token);
}

export function canBeHead(token: string | undefined, style: BracketStyle): token is string {
  if (token === undefined || token === "(" || token === CLOSE_BRACKET || isNumberedVariable(token))
    return false;
  return style === "prefix"
    ? token !== NO_COMMA_PREFIX.trim() && token !== VARIABLE_PREFIX.trim()
    : !isOperator(token);
}

function needsCommaAfter(symbol: string | undefined, style: BracketStyle): boolean {
  if (style !== "call" || symbol === undefined || isOpeningSymbol(symbol)) return false;
  return symbol === CLOSE_BRACKET || !isOperator(symbol);
}

/** Tracks the variables in scope during a left-to-right scan of a form. */
class VariableScope {
  private boundVariables: { number: number; depth: number }[] = [];
  private depth = 0;
  private nextUnusedNumber = 0;

  consumeSymbol(symbol: string): void {
    this.depth += getSymbolDepthChange(symbol);
    if (symbol === CLOSE_BRACKET)
      this.boundVariables = this.boundVariables.filter(({ depth }) => depth <= this.depth);
  }

  encodeVariable(token: string): string {
    const number = Number(token.slice(1));
    const distance = this.boundVariables.findIndex((variable) => variable.number === number);
    if (distance >= 0) return `${VARIABLE_PREFIX}^${distance}`;
    const skipped = number - this.nextUnusedNumber;
    this.bindVariable(number);
    return `${VARIABLE_PREFIX}${skipped < 0 ? "" : "+"}${skipped}`;
  }

  decodeVariable(symbol: string): string {
    const name = symbol.slice(VARIABLE_PREFIX.length);
    if (name.startsWith("^")) {
      const variable = this.boundVariables[Number(name.slice(1))];
      return variable ? `$${variable.number}` : UNBOUND_VARIABLE;
    }
    const number = Math.max(0, this.nextUnusedNumber + Number(name));
    this.bindVariable(number);
    return `$${number}`;
  }

  private bindVariable(number: number): void {
    this.boundVariables.unshift({ number, depth: this.depth });
    this.nextUnusedNumber = Math.max(this.nextUnusedNumber, number + 1);
  }
}

export function toCompactForm(form: Tokens, style: BracketStyle): string[] {
  const symbols: string[] = [];
  const scope = new VariableScope();
  for (let index = 0; index < form.length; index++) {
    let marker = "";
    if (needsCommaAfter(symbols.at(-1), style) && form[index] !== CLOSE_BRACKET) {
      if (form[index] === "," && (form[index + 1] ?? CLOSE_BRACKET) !== CLOSE_BRACKET) index++;
      else marker = NO_COMMA_PREFIX;
    }
    const [head, bracket] =
      style === "prefix" ? [form[index + 1], form[index]] : [form[index], form[index + 1]];
    let symbol = form[index];
    if (bracket === "(" && canBeHead(head, style)) {
      symbol = toHeadSymbol(head);
      index++;
    } else if (isNumberedVariable(symbol)) symbol = scope.encodeVariable(symbol);
    scope.consumeSymbol(symbol);
    symbols.push(marker + symbol);
  }
  return symbols;
}

/** Replaces each scope-relative variable with its absolute name, such as `$2`. */
export function resolveVariableSymbols(symbols: Tokens): string[] {
  const scope = new VariableScope();
  return symbols.map((symbol) => {
    scope.consumeSymbol(symbol);
    return isVariableSymbol(symbol)
      ? renameSymbol(symbol, scope.decodeVariable(getSymbolName(symbol)))
      : symbol;
  });
}

export function fromCompactForm(symbols: Tokens, style: BracketStyle): string[] {
  const form: string[] = [];
  resolveVariableSymbols(symbols).forEach((marked, index) => {
    const symbol = marked.startsWith(NO_COMMA_PREFIX)
      ? marked.slice(NO_COMMA_PREFIX.length)
      : marked;
    const separated = symbol === marked && symbol !== CLOSE_BRACKET;
    if (separated && needsCommaAfter(symbols[index - 1], style)) form.push(",");
    if (symbol.endsWith(OPEN_BRACKET_SUFFIX)) {
      const name = getSymbolName(symbol);
      form.push(...(style === "prefix" ? ["(", name] : [name, "("]));
    } else form.push(symbol);
  });
  return form;
}

/** An utterance and its compact form. */
export interface CompactPair {
  words: Tokens;
  symbols: Tokens;
}
