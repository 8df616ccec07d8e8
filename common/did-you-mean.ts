/** Spelling suggestions for unknown names. */
import { closestMatch } from "leven";
import { InputError } from "./errors.js";

/** Exceeds every valid name. Longer input is truncated before it is compared or echoed. */
const MAX_NAME_LENGTH = 64;

/** Returns " Did you mean X?", or "" if no known name is similar. */
export function formatDidYouMean(name: string, knownNames: readonly string[]): string {
  const normalize = (text: string): string =>
    text
      .toLowerCase()
      .replace(/[\s_-]/g, "")
      .replace("+", "plus");
  const [query, candidates] = [
    normalize(name.slice(0, MAX_NAME_LENGTH)),
    knownNames.map(normalize),
  ];
  const sortLetters = (text: string): string => [...text].sort().join("");
  const maxDistance = query.length < 5 ? 1 : Math.max(2, Math.floor(query.length / 3));
  const nearest =
    closestMatch(query, candidates, { maxDistance }) ??
    // Fall back to transposed letters, then to an extra leading word, as in "learning rate".
    candidates.find((candidate) => sortLetters(candidate) === sortLetters(query)) ??
    candidates.find((candidate) => candidate.length > 3 && query.endsWith(candidate));
  return nearest === undefined ? "" : ` Did you mean ${knownNames[candidates.indexOf(nearest)]}?`;
}

/** `kind` is a noun, such as "method". */
export function createUnknownNameError(
  kind: string,
  name: string,
  knownNames: readonly string[],
): InputError {
  const quoted = JSON.stringify(name.slice(0, MAX_NAME_LENGTH));
  return new InputError(
    `There is no ${kind} ${quoted}.${formatDidYouMean(name, knownNames)} The ${kind}s are ${knownNames.join(", ")}.`,
  );
}
