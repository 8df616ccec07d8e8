/** Splits a predicate name such as `mso:film.film.art_director` into parts and stems. */
import { stem } from "porter2";

interface PredicateName {
  namespace: string;
  /** Such as the domain and the type. */
  path: string[];
  property: string;
}

export function parsePredicateName(token: string): PredicateName {
  const [, namespace = "", rest] = /^([^:]*:(?=.*\.))?(.*)$/s.exec(token)!;
  const path = rest.split(".");
  return { namespace, property: path.pop()!, path };
}

/** The stems of the words in the path and the property. */
export function getPredicateStems(token: string): string[] {
  const { path, property } = parsePredicateName(token);
  return extractStems([...path, property].join(" "));
}

export function extractStems(text: string): string[] {
  const words = text.toLowerCase().match(/\p{L}{2,}/gu);
  return [...new Set(words?.map((word) => stem(word)))];
}
