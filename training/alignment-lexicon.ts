/** Word-to-schema-name alignments, from string matches and IBM Model 1 on the labeled pairs. */
import { countOccurrences, sortBy } from "../common/collections.js";
import { sum } from "../common/math.js";
import type { CompactPair } from "../parser/notation/compact-form.js";
import { getContentNames, getNameType } from "../parser/notation/symbol-types.js";
import {
  type AlignmentCounts,
  type AlignmentPrior,
  fitIbmModel1,
} from "../parser/reranking/ibm-model1.js";
import { type Tokens, isPlaceholder } from "../parser/tokens.js";
import { matchSchemaNames } from "./entity-lexicon.js";
import type { RunInput } from "./run-plan.js";

export interface AlignmentLexicon {
  /** The schema names that each word reliably aligns to. */
  links: Map<string, string[]>;
  /** For a word that string-matches schema names: the form should contain one of them. */
  required: Map<string, string[]>;
  /** Expected counts of each word given each name. */
  wordCounts: AlignmentCounts;
  /** Expected counts of each name given each word. */
  nameCounts: AlignmentCounts;
}

/** Minimum precision, over the word's labeled pairs, of a link that is not a full string match. */
const MIN_LINK_PRECISION = 0.75;
/** Minimum P(name | word) of a link that has no string match. */
const MIN_ALIGNMENT_PROBABILITY = 0.2;
/** A name in more than this fraction of the forms is linked only by a string match. */
const MAX_NAME_FREQUENCY = 0.3;
/** The alignment count that a string match adds as a prior. */
const NAME_MATCH_PSEUDO_COUNT = 2;

interface TokenBags {
  words: Tokens;
  names: Tokens;
}

function isReliable(hitCount: number, useCount: number): boolean {
  return hitCount >= MIN_LINK_PRECISION * (useCount + 0.5);
}

/**
 * Maps each placeholder type to the predicate that reliably precedes it. If most types share that
 * predicate, the one before it is used.
 */
function findPlaceholderParents(bags: TokenBags[]): Map<string, string> {
  const uses = bags.flatMap(({ names }) =>
    names.flatMap((name, index) => (isPlaceholder(name) ? { name, names, at: index } : [])),
  );
  const findParentsAtDistance = (distance: number): [type: string, parent: string][] =>
    [...Map.groupBy(uses, (use) => getNameType(use.name))].flatMap(([type, group]) =>
      [...countOccurrences(group.map(({ names, at: index }) => names[index - distance]))]
        .filter(
          ([before, count]) => before && !isPlaceholder(before) && isReliable(count, group.length),
        )
        .map(([before]): [string, string] => [type, before]),
    );
  const [nearest, next] = [findParentsAtDistance(1), new Map(findParentsAtDistance(2))];
  const typeCounts = countOccurrences(nearest.map(([, parent]) => parent));
  const isShared = (parent: string): boolean =>
    typeCounts.get(parent)! > Math.max(2, nearest.length / 2);
  return new Map(
    nearest.map(([type, parent]) => [type, (isShared(parent) && next.get(type)) || parent]),
  );
}

export function learnLexicon(
  words: Tokens,
  input: RunInput,
  pairs: readonly CompactPair[],
): AlignmentLexicon {
  const bags = pairs.map((pair): TokenBags => ({
    words: pair.words,
    names: getContentNames(pair.symbols),
  }));
  const schema = new Set(input.schema);
  const matches = matchSchemaNames(words, input);
  const parents = findPlaceholderParents(bags);
  for (const word of words.filter(isPlaceholder)) {
    const parent = parents.get(getNameType(word));
    if (parent) matches.set(word, { tokens: [parent], isFullMatch: true });
  }
  const getSelfLink = (word: string): string[] =>
    isPlaceholder(word) && schema.has(word) ? [word] : [];
  const matchedNames = new Map(
    words.map((w) => [w, [...(matches.get(w)?.tokens ?? []), ...getSelfLink(w)]]),
  );
  const priors = [...matchedNames].flatMap(([given, names]) =>
    names.map((produced): AlignmentPrior => ({
      given,
      produced,
      prior:
        produced === given
          ? NAME_MATCH_PSEUDO_COUNT
          : NAME_MATCH_PSEUDO_COUNT / (names.length - getSelfLink(given).length),
    })),
  );
  const nameCounts = fitIbmModel1(
    bags.map(({ words, names }) => ({ given: words, produced: names })),
    priors,
  );
  const wordCounts = fitIbmModel1(
    bags.map(({ words, names }) => ({ given: names, produced: words })),
    priors.map(({ given, produced, prior }) => ({ given: produced, produced: given, prior })),
  );

  const formCounts = countOccurrences(bags.flatMap((bag) => [...new Set(bag.names)]));
  const uses = Map.groupBy(
    bags.flatMap((bag) => {
      const explained = new Set(bag.words.flatMap((word) => matchedNames.get(word) ?? []));
      const unexplained = [...new Set(bag.names)].filter(
        (name) => !explained.has(name) && formCounts.get(name)! <= MAX_NAME_FREQUENCY * bags.length,
      );
      return [...new Set(bag.words)].map((word) => ({ word, names: bag.names, unexplained }));
    }),
    (use) => use.word,
  );

  const links = new Map<string, string[]>();
  const required = new Map<string, string[]>();
  for (const word of words) {
    const wordUses = uses.get(word) ?? [];
    const match = matches.get(word);
    let names: string[] = [];
    if (match) {
      const [best] = match.tokens;
      const hitCount = wordUses.filter((use) => use.names.includes(best)).length;
      if (match.isFullMatch || isPlaceholder(word) || isReliable(hitCount, wordUses.length)) {
        names = [best];
        required.set(word, match.tokens);
      }
    } else if (getSelfLink(word).length === 0) {
      const aligned = nameCounts.get(word) ?? new Map<string, number>();
      const total = sum(aligned.values()) + 1;
      names = [...countOccurrences(wordUses.flatMap((use) => use.unexplained))]
        .filter(
          ([name, hitCount]) =>
            isReliable(hitCount, wordUses.length) &&
            (aligned.get(name) ?? 0) >= MIN_ALIGNMENT_PROBABILITY * total,
        )
        .map(([name]) => name)
        .filter((name) => !isPlaceholder(name));
    }
    // A canonical order by type, so that the links of two words correspond by index.
    names = [...sortBy(names.sort(), (name) => getNameType(name).length), ...getSelfLink(word)];
    if (getSelfLink(word).length > 0) required.set(word, [word]);
    if (names.length > 0) links.set(word, names);
  }
  return { links, required, wordCounts, nameCounts };
}
