/** The entity lexicon: maps words to schema tokens by string matching. */
import { sortBy } from "../common/collections.js";
import { computePercentTrue } from "../common/math.js";
import { type Pair, type Tokens, isPlaceholder } from "../parser/tokens.js";
import type { RunInput } from "./run-plan.js";

interface NameMatch {
  /** Best first. */
  tokens: string[];
  /** Whether the word matches the best token's whole name, not a short prefix or one part. */
  isFullMatch: boolean;
}

export type NameMatches = Map<string, NameMatch>;

/** For a word in two or more labeled pairs: the minimum fraction of forms with a match. */
const MIN_AGREEMENT_RATE = 0.4;

/** Stemmers turn a final y into i. */
function normalizeFinalY(text: string): string {
  return text.replace(/y$/, "i");
}

export function sharesStem(word: string, name: string): boolean {
  return (
    word === name ||
    (word.length >= 4 && name.startsWith(word)) ||
    (name.length >= 3 && word.startsWith(name))
  );
}

interface SchemaName {
  token: string;
  /** `token` without a type suffix (`:t`) or a path prefix (`mso:film.film.` before `director`). */
  text: string;
  parts: string[];
}

function parseSchemaNames(schema: Tokens): SchemaName[] {
  return schema
    .filter((token) => /^\p{Ll}{2}/u.test(token) && !isPlaceholder(token))
    .map((token) => {
      const text = /:\w+\./.test(token) ? token.split(".").at(-1)! : token.split(":")[0];
      return { token, text: normalizeFinalY(text), parts: text.split("_").map(normalizeFinalY) };
    });
}

function findCandidateNames(word: string, names: SchemaName[]): SchemaName[] {
  const direct = names.filter(({ text, parts }) =>
    parts.length === 1 ? sharesStem(word, text) : word === text,
  );
  if (direct.length > 0 || word.length < 4) return direct;
  const last = word.slice(word.lastIndexOf("_") + 1);
  return names.filter(({ parts }) => parts.some((p) => p.length >= 3 && sharesStem(last, p)));
}

/** User entries take precedence. Other matches are dropped if labeled pairs contradict them. */
export function matchSchemaNames(
  words: Iterable<string>,
  { schema, labeled, lexicon = [] }: Pick<RunInput, "schema" | "labeled" | "lexicon">,
): NameMatches {
  const userEntries = Map.groupBy(lexicon, ([word]) => word);
  const names = parseSchemaNames(schema);
  const uses = Map.groupBy(
    labeled.flatMap((pair) => [...new Set(pair.utterance)].map((word) => ({ word, pair }))),
    (use) => use.word,
  );
  const matches: NameMatches = new Map();
  for (const word of new Set(words)) {
    if (userEntries.has(word)) {
      const tokens = userEntries.get(word)!.map(([, token]) => token);
      matches.set(word, { tokens, isFullMatch: true });
      continue;
    }
    const stem = normalizeFinalY(word);
    const candidates = findCandidateNames(stem, names);
    if (candidates.length === 0) continue;
    const forms = (uses.get(word) ?? []).map((use) => use.pair.form);
    const countSupport = (subset: SchemaName[]): number =>
      forms.filter((form) => subset.some(({ token }) => form.includes(token))).length;
    if (forms.length >= 2 && countSupport(candidates) < MIN_AGREEMENT_RATE * forms.length) continue;
    const shortestFirst = sortBy(candidates, (name) => name.token.length);
    const ranked = sortBy(shortestFirst, (name) => -countSupport([name]));
    const { text, parts } = ranked[0];
    const coversMostOfName =
      parts.length === 1 && text.startsWith(stem) && 2 * stem.length >= text.length;
    matches.set(word, {
      tokens: ranked.map((name) => name.token),
      isFullMatch: stem === text || coversMostOfName,
    });
  }
  return matches;
}

/** The target of entity lexicon learning: each word's best match and each placeholder, in order. */
export function buildEntitySequence(
  utterance: Tokens,
  matches: NameMatches,
  schema: Pick<Set<string>, "has">,
): string[] {
  return utterance.flatMap((word) => [
    ...(matches.get(word)?.tokens.slice(0, 1) ?? []),
    ...(isPlaceholder(word) && schema.has(word) ? [word] : []),
  ]);
}

/**
 * The metric of the paper's figure 4: the percentage of predictions that lack an entity predicate
 * which occurs in both the utterance and the gold form.
 */
export function computeEntityErrorRate(
  predicted: readonly Tokens[],
  pairs: readonly Pair[],
  input: RunInput,
): number {
  const words = pairs.flatMap((pair) => pair.utterance);
  const matches = matchSchemaNames(words, input);
  const schema = new Set(input.schema);
  return computePercentTrue(
    pairs.map(({ utterance, form }, i) =>
      buildEntitySequence(utterance, matches, schema).some(
        (token) => form.includes(token) && !predicted[i].includes(token),
      ),
    ),
  );
}
