/**
 * Converts forms to symbols and back. A symbol is a subword, the entity word separator, or a whole
 * token. Spaces mark the kind, so a bracket inside an entity is not structural.
 */
import { ENTITY_WORD_SEPARATOR, splitEntityWords } from "../notation/entity-mentions.js";
import type { Tokens } from "../tokens.js";
import { WORD_END } from "./bpe.js";

const WHOLE_TOKEN_PREFIX = " ";
const ENTITY_SEPARATOR_SYMBOL = WHOLE_TOKEN_PREFIX + ENTITY_WORD_SEPARATOR + WORD_END;

export const toWholeTokenSymbol = (token: string): string => WHOLE_TOKEN_PREFIX + token;
export const toWordSymbol = (word: string): string => word + WORD_END;

/** Undefined unless `symbol` is a whole token. */
export function getWholeToken(symbol: string): string | undefined {
  return symbol.startsWith(WHOLE_TOKEN_PREFIX) && symbol !== ENTITY_SEPARATOR_SYMBOL
    ? symbol.slice(WHOLE_TOKEN_PREFIX.length)
    : undefined;
}

export function segmentEntity(entity: string, segmentWord: (word: string) => string[]): string[] {
  return splitEntityWords(entity).flatMap((word, index) => [
    ...(index > 0 ? [ENTITY_SEPARATOR_SYMBOL] : []),
    ...segmentWord(word),
  ]);
}

/** Accepts any symbol sequence, because a model may generate any. */
export function detokenizeForm(symbols: Tokens): string[] {
  const form: string[] = [];
  let [isInEntity, continuesEntity] = [false, false];
  for (const symbol of symbols) {
    const token = getWholeToken(symbol);
    if (token !== undefined) form.push(token);
    else if (isInEntity && (continuesEntity || symbol === ENTITY_SEPARATOR_SYMBOL))
      form[form.length - 1] += symbol.trim();
    else form.push(symbol.trim());
    isInEntity = token === undefined;
    continuesEntity = symbol === ENTITY_SEPARATOR_SYMBOL || !symbol.endsWith(WORD_END);
  }
  return form;
}
