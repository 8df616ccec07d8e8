/** Fits a `DelexicalizerConfig` to labeled pairs, and delexicalizes those pairs. */
import { sortBy, sortByFrequency, sortUnique } from "../../common/collections.js";
import { rangesOverlap } from "../../common/range.js";
import type { Notation } from "../notation/notation.js";
import type { Pair, Tokens } from "../tokens.js";
import {
  createValueReader,
  type DelexicalizerConfig,
  insertPlaceholders,
} from "./delexicalizer.js";
import { buildGazetteer, type Entity } from "./gazetteer.js";
import { learnNumberModifiers, mergeNumberModifiers } from "./number-modifiers.js";
import {
  computeFormSkeleton,
  learnOutputConstraints,
  type TemplateWithValues,
  toValueToken,
} from "./output-constraints.js";
import { usesDecimalComma } from "./parse-number.js";
import { learnSlotTypes } from "./slot-types.js";
import { normalizeDigits, type SlotSpan } from "./tag-counts.js";
import { MAX_SPAN_LENGTH } from "./tagger-features.js";
import { assignTokenNames, isStructuralToken } from "./token-names.js";
import { trainSlotTagger } from "./train-slot-tagger.js";
import { findValueMentions, type ValueMention } from "./value-mentions.js";
import { listBigrams, segmentSentence } from "./words.js";

interface DelexicalizerOptions {
  notation: Notation;
  unorderedOperators: string[];
  stems: boolean;
  entities: Entity[];
  /** Form tokens in addition to those of the pairs. */
  schema: Tokens;
}

/** These bound the tagger's run time. Values of rarer slot types are not delexicalized. */
const MAX_SLOT_TYPES = 200;
const MAX_INTENTS = 32;

/** A form's intent is its first token that differs between forms, up to `MAX_INTENTS` of them. */
function assignIntents(forms: Tokens[], notation: Notation): number[] {
  const contentTokens = forms.map((form) =>
    form.filter((token) => !isStructuralToken(token, notation)),
  );
  const position = contentTokens[0].findIndex((token, index) =>
    contentTokens.some((form) => form[index] !== token),
  );
  const intents = sortUnique(contentTokens.map((form) => form[position] ?? ""));
  const hasIntents =
    intents.length <= MAX_INTENTS && (notation.family === "slots" || notation.family === "json");
  return contentTokens.map((form) => (hasIntents ? intents.indexOf(form[position] ?? "") : 0));
}

/** Overlapping mentions share a placeholder if their form tokens are equal; else the first wins. */
function resolveOverlappingMentions(mentions: ValueMention[], form: Tokens): ValueMention[] {
  const getText = ({ tokens }: ValueMention): string =>
    form.slice(tokens.start, tokens.end).join(" ");
  const kept: ValueMention[] = [];
  for (const mention of mentions) {
    const overlapping = kept.find((other) => rangesOverlap(other.words, mention.words));
    const isKept = overlapping
      ? getText(overlapping) === getText(mention)
      : mention.words.end - mention.words.start <= MAX_SPAN_LENGTH;
    if (isKept) kept.push({ ...(overlapping ?? mention), tokens: mention.tokens });
  }
  return kept;
}

function replaceMentions(
  form: Tokens,
  mentions: ValueMention[],
  getReplacement: (mention: ValueMention) => string[],
  rename = (token: string): string => token,
): string[] {
  const parts = form.map((token): string[] | string => token);
  for (const mention of mentions)
    parts.fill([], mention.tokens.start, mention.tokens.end)[mention.tokens.start] =
      getReplacement(mention);
  return parts.flatMap((part) => (typeof part === "string" ? rename(part) : part));
}

export function fitDelexicalizer(
  labeled: readonly Pair[],
  options: DelexicalizerOptions,
): { data: DelexicalizerConfig; labeled: Pair[] } {
  const { notation, unorderedOperators, stems } = options;
  const gazetteer = buildGazetteer(options.entities);
  const numberModifiers = learnNumberModifiers(labeled);
  const pairs = labeled.map(({ utterance, form }) => ({
    sentence: mergeNumberModifiers(segmentSentence(utterance), numberModifiers),
    form,
  }));
  const allMentions = findValueMentions(pairs, notation, gazetteer);
  const frequentLabels = new Set(
    sortByFrequency(allMentions.flat().map(({ slotLabel }) => slotLabel)).slice(0, MAX_SLOT_TYPES),
  );
  const mentions = allMentions.map((pairMentions, i) =>
    resolveOverlappingMentions(
      pairMentions.filter(({ slotLabel }) => frequentLabels.has(slotLabel)),
      pairs[i].form,
    ),
  );

  const conventions = {
    notation,
    decimalComma: usesDecimalComma(pairs.map(({ sentence }) => sentence.text)),
    curlyApostrophes: pairs.some(({ form }) => form.some((token) => token.includes("’"))),
  };
  const readValue = createValueReader(conventions, gazetteer);
  const byLabel = learnSlotTypes(
    pairs.flatMap(({ sentence, form }, i) =>
      mentions[i].map((mention) => ({
        ...mention,
        text: readValue(sentence, mention.words, mention.isNumeric),
        tokens: form.slice(mention.tokens.start, mention.tokens.end),
      })),
    ),
    notation,
  );
  const slotTypes = [...byLabel.values()];
  const indexByLabel = new Map([...byLabel.keys()].map((label, index) => [label, index]));
  const spans = mentions.map((pairMentions) => {
    const byStart = new Map<number, SlotSpan>();
    for (const { words, slotLabel } of pairMentions)
      byStart.set(words.start, { ...words, slotType: indexByLabel.get(slotLabel)! });
    return sortBy([...byStart.values()], (span) => span.start);
  });

  const formsWithoutValues = pairs.map(({ form }, i) =>
    replaceMentions(form, mentions[i], () => []),
  );
  const formTokens = sortUnique([...formsWithoutValues.flat(), ...options.schema]);
  const names = assignTokenNames(formTokens, notation);
  const nameByToken = new Map(names);
  const templates: TemplateWithValues[] = [];
  const delexicalized = pairs.map(({ sentence, form }, i): Pair => {
    const { words, placeholders } = insertPlaceholders(sentence, spans[i], slotTypes, stems);
    const getPlaceholder = (mention: ValueMention): string[] => [
      placeholders[spans[i].findIndex(({ start }) => start === mention.words.start)],
    ];
    const getValueToken = (mention: ValueMention): string =>
      toValueToken(getPlaceholder(mention)[0]);
    templates.push({
      template: replaceMentions(form, mentions[i], (mention) => [getValueToken(mention)]),
      values: new Map(
        mentions[i].map((mention) => [
          getValueToken(mention),
          form.slice(mention.tokens.start, mention.tokens.end),
        ]),
      ),
    });
    return {
      utterance: words,
      form: replaceMentions(form, mentions[i], getPlaceholder, (token) => nameByToken.get(token)!),
    };
  });

  const intents = assignIntents(formsWithoutValues, notation);
  // Deduplicated, because a repeated sentence would leak into its own leave-one-out tag counts.
  const distinct = new Map(
    pairs.map(({ sentence }, i) => [
      sentence.text.toLowerCase(),
      { words: normalizeDigits(sentence.words), spans: spans[i], intent: intents[i] },
    ]),
  );
  const isNumeric = slotTypes.map((slotType) => slotType.isNumeric);
  const tagger = trainSlotTagger([...distinct.values()], isNumeric, gazetteer);
  const seenNgrams = sortUnique(
    delexicalized.flatMap(({ utterance }) => [...utterance, ...listBigrams(utterance)]),
  );
  return {
    data: {
      ...conventions,
      numberModifiers,
      unorderedOperators,
      stems,
      entities: options.entities,
      kinds: slotTypes,
      tagger,
      names,
      familiar: seenNgrams,
      outlines: sortUnique(
        delexicalized.flatMap(({ form }) => computeFormSkeleton(form, notation)),
      ),
      constraints: learnOutputConstraints(templates, notation),
    },
    labeled: delexicalized,
  };
}
