/** Classifies a symbol by its name. */
import { type Tokens, isPlaceholder } from "../tokens.js";
import { getSymbolName, isNumberedVariable, isVariableSymbol } from "./compact-form.js";

/** `:t` for `river:t`, `city` for `city0`, and empty for an untyped name. */
export function getNameType(name: string): string {
  if (isPlaceholder(name)) return name.replace(/\d+$/, "");
  const colon = name.indexOf(":");
  return colon < 0 ? "" : name.slice(colon);
}

export function getTypeOrName(name: string): string {
  return getNameType(name) || name;
}

/** False for brackets, separators and variables. */
export function isContentName(name: string): boolean {
  return !/^([(),]$|\p{Lu})/u.test(name) && !isVariableSymbol(name) && !isNumberedVariable(name);
}

export function getContentNames(symbols: Tokens): string[] {
  return symbols.map(getSymbolName).filter(isContentName);
}
