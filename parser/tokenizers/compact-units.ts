/**
 * The decoder's output units. A head absorbs the variables after it, and a name absorbs the next
 * closing bracket, so `( from $0 city0 )` is two units. That halves the decoding steps.
 */
import { countOccurrences, sortUnique } from "../../common/collections.js";
import { sum } from "../../common/math.js";
import {
  type BracketStyle,
  canBeHead,
  CLOSE_BRACKET,
  COMMON_VARIABLES,
  getSymbolName,
  isOpeningSymbol,
  isVariableSymbol,
  renameSymbol,
  toHeadSymbol,
} from "../notation/compact-form.js";
import { getNameType, isContentName } from "../notation/symbol-types.js";
import { type Tokens, isPlaceholder, UNKNOWN_ID } from "../tokens.js";
import { RESERVED_ID_COUNT } from "./vocabulary.js";

type CompactUnit = string[];

/** A head with this many labeled uses gets no unit patterns from other names of its class. */
const MIN_USES_FOR_FIXED_PATTERNS = 5;

function canExtendUnit(unit: CompactUnit, symbol: string): boolean {
  if (unit.at(-1) === CLOSE_BRACKET) return false;
  return (
    symbol === CLOSE_BRACKET ||
    (isOpeningSymbol(unit[0]) &&
      symbol === getSymbolName(symbol) &&
      !isOpeningSymbol(symbol) &&
      !isContentName(symbol))
  );
}

function splitIntoUnits(symbols: Tokens): CompactUnit[] {
  const units: CompactUnit[] = [];
  for (const symbol of symbols) {
    const last = units.at(-1);
    if (last && canExtendUnit(last, symbol)) last.push(symbol);
    else units.push([symbol]);
  }
  return units;
}

/** An equivalence class of names, from their text alone. */
export function getNameClass(name: string): string {
  return isPlaceholder(name) ? "a placeholder" : isContentName(name) ? getNameType(name) : name;
}

/** The `schema` names that are heads: by their use in `forms`, or else by their class's. */
export function inferHeadNames(
  forms: readonly Tokens[],
  schema: Tokens,
  style: BracketStyle,
): Set<string> {
  const symbols = [...countOccurrences(forms.flat())];
  const createVoteCounter = (getKey: (name: string) => string): ((name: string) => number) => {
    const groups = Map.groupBy(symbols, ([symbol]) => getKey(getSymbolName(symbol)));
    return (name) =>
      sum(
        (groups.get(getKey(name)) ?? []).map(([symbol, count]) =>
          isOpeningSymbol(symbol) ? count : -count,
        ),
      );
  };
  const countNameVotes = createVoteCounter((name) => name);
  const countClassVotes = createVoteCounter(getNameClass);
  const candidates = schema.filter((name) => canBeHead(name, style) && isContentName(name));
  return new Set(candidates.filter((name) => (countNameVotes(name) || countClassVotes(name)) > 0));
}

/** The units of `forms`, every single symbol, and each name in the unit patterns of its class. */
export function learnUnits(
  forms: readonly Tokens[],
  schema: Tokens,
  heads: Set<string>,
): CompactUnit[] {
  const seen = forms.flatMap(splitIntoUnits);
  const deduplicate = (units: CompactUnit[]): CompactUnit[] =>
    sortUnique(units.map((u) => u.join("\n"))).map((text) => text.split("\n"));
  const getSymbolClass = (symbol: string): string =>
    `${isOpeningSymbol(symbol)} ${getNameClass(getSymbolName(symbol))}`;
  const uses = countOccurrences(seen.map((unit) => getSymbolName(unit[0])));
  const patterns = Map.groupBy(deduplicate(seen), (unit) => getSymbolClass(unit[0]));
  const symbols = schema
    .filter((name) => isContentName(name))
    .map((name) => (heads.has(name) ? toHeadSymbol(name) : name));
  const inherited = symbols
    .filter(
      (symbol) =>
        !isOpeningSymbol(symbol) ||
        (uses.get(getSymbolName(symbol)) ?? 0) < MIN_USES_FOR_FIXED_PATTERNS,
    )
    .flatMap((symbol) =>
      (patterns.get(getSymbolClass(symbol)) ?? []).map(([first, ...rest]) => [
        renameSymbol(first, getSymbolName(symbol)),
        ...rest,
      ]),
    );
  const used = sortUnique(forms.flat());
  const variables = used.some(isVariableSymbol) ? COMMON_VARIABLES : [];
  const singletons = [CLOSE_BRACKET, ...symbols, ...variables, ...used].map((symbol) => [symbol]);
  return deduplicate([...seen, ...inherited, ...singletons]);
}

interface TrieNode {
  id?: number;
  children: Map<string, TrieNode>;
}

export class UnitVocabulary {
  private readonly trie: TrieNode = { children: new Map() };

  constructor(readonly entries: CompactUnit[]) {
    entries.forEach((unit, index) => {
      let prefix = this.trie;
      for (const symbol of unit) {
        if (!prefix.children.has(symbol)) prefix.children.set(symbol, { children: new Map() });
        prefix = prefix.children.get(symbol)!;
      }
      prefix.id = RESERVED_ID_COUNT + index;
    });
  }

  /** Greedy longest match. */
  encode(symbols: Tokens): number[] {
    const ids: number[] = [];
    for (let start = 0; start < symbols.length;) {
      let id = UNKNOWN_ID;
      let prefix = this.trie.children.get(symbols[start++]);
      for (let end = start; prefix; prefix = prefix.children.get(symbols[end++])) {
        if (prefix.id !== undefined) [id, start] = [prefix.id, end];
      }
      ids.push(id);
    }
    return ids;
  }

  decode(ids: readonly number[]): string[] {
    return ids.flatMap((id) => this.entries[id - RESERVED_ID_COUNT]);
  }
}
