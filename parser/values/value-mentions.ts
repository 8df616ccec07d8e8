/**
 * Argument identification in the labeled pairs: finds the form tokens that are copied from the
 * utterance, and groups them into slot types by their context in the form.
 */
import { countOccurrences } from "../../common/collections.js";
import { isNumberLiteral } from "../notation/lexer.js";
import type { Notation } from "../notation/notation.js";
import type { Tokens } from "../tokens.js";
import type { Entity } from "./gazetteer.js";
import { findLiteralCandidates, type LiteralCandidate } from "./literal-candidates.js";
import { computeTextKey, type SegmentedSentence } from "./words.js";

export interface ValueMention extends Required<Omit<LiteralCandidate, "context">> {
  slotLabel: string;
  isNumeric: boolean;
}

/** A context is a slot if at least this fraction of its literals occur in their utterances. */
const MIN_COPY_RATE = 0.5;
/** A name, such as `const`, that precedes more of the values than this is uninformative. */
const MAX_CONTEXT_FREQUENCY = 0.8;

/** Each pair's mentions, in form order. */
export function findValueMentions(
  pairs: readonly { sentence: SegmentedSentence; form: Tokens }[],
  notation: Notation,
  gazetteer: Map<string, Entity[]>,
): ValueMention[][] {
  const aliases = new Map<string, string[]>();
  for (const [name, entities] of gazetteer) {
    for (const key of entities.flatMap(({ value }) => (value ? computeTextKey(value) : []))) {
      aliases.set(key, [...(aliases.get(key) ?? []), name]);
    }
  }
  const candidates = pairs.map(({ sentence, form }) =>
    findLiteralCandidates(sentence, form, notation, aliases),
  );
  const copied = candidates.flat().filter((candidate) => candidate.words);
  const contexts = countOccurrences(copied.map((candidate) => candidate.context[0]));
  const isNumeric = ({ value, affixes }: LiteralCandidate): boolean =>
    notation.family !== "slots" && !affixes.quote && isNumberLiteral(value);
  const getSlotLabel = (candidate: LiteralCandidate): string => {
    const { quote, prefix, suffix } = candidate.affixes;
    if (!quote && prefix + suffix) return prefix + suffix;
    const [nearest = "", next = ""] = candidate.context;
    const isCommon =
      notation.family !== "slots" && contexts.get(nearest)! > MAX_CONTEXT_FREQUENCY * copied.length;
    return `${isCommon ? `${next} ${nearest}` : nearest}${isNumeric(candidate) ? " number" : ""}`;
  };
  const slotGroups = [...Map.groupBy(candidates.flat(), getSlotLabel)].filter(([, group]) => {
    const found = group.filter((candidate) => candidate.words);
    const isLiteral = (candidate: LiteralCandidate): boolean =>
      Boolean(candidate.affixes.quote) || isNumeric(candidate);
    // An unquoted word that never varies is a keyword.
    const varies =
      notation.family === "slots" ||
      found.some((candidate) => isLiteral(candidate) || candidate.value !== found[0].value);
    const comparable = found.every(isLiteral) ? group.filter(isLiteral) : group;
    return varies && found.length > 0 && found.length >= MIN_COPY_RATE * comparable.length;
  });
  const slotLabels = new Set(slotGroups.map(([slotLabel]) => slotLabel));
  return candidates.map((pairCandidates) =>
    pairCandidates.flatMap((candidate) =>
      candidate.words && slotLabels.has(getSlotLabel(candidate))
        ? {
            ...candidate,
            words: candidate.words,
            slotLabel: getSlotLabel(candidate),
            isNumeric: isNumeric(candidate),
          }
        : [],
    ),
  );
}
