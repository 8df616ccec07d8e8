/**
 * Delexicalization replaces an utterance's values with typed placeholders for the network.
 * Relexicalization substitutes them into the predicted form, in the user's notation.
 */
import { z } from "zod";
import type { Range } from "../../common/range.js";
import { normalizeText } from "../../common/unicode.js";
import { isNumberedVariable, UNBOUND_VARIABLE } from "../notation/compact-form.js";
import type { Language } from "../notation/language.js";
import { notationSchema } from "../notation/notation.js";
import { numberVariables } from "../notation/variables.js";
import { type Tokens, isPlaceholder } from "../tokens.js";
import { ROOT_HEAD } from "./form-structure.js";
import { buildGazetteer, type Entity, entitySchema } from "./gazetteer.js";
import { INTENT_KEY_PATTERN } from "./intent-constraints.js";
import { mergeNumberModifiers } from "./number-modifiers.js";
import {
  computeFormSkeleton,
  createConstraintEnforcer,
  type OutputConstraints,
  outputConstraintsSchema,
  toValueToken,
} from "./output-constraints.js";
import { parseNumber } from "./parse-number.js";
import { SlotTagger, slotTaggerSchema } from "./slot-tagger.js";
import { createValueFormatter, type SlotType, slotTypeSchema } from "./slot-types.js";
import type { SlotSpan } from "./tag-counts.js";
import { isStructuralToken } from "./token-names.js";
import {
  joinWordKeys,
  listBigrams,
  computeTextKey,
  type SegmentedSentence,
  segmentSentence,
  toSourceToken,
} from "./words.js";

/** Every key is stored in model.json. */
export const delexicalizerSchema = z.object({
  notation: notationSchema,
  /** The user's tokens, not the network's names. */
  unorderedOperators: z.array(z.string()),
  stems: z.boolean(),
  /** Whether the labeled utterances write `2,50`, and whether their forms contain `’`. */
  decimalComma: z.boolean(),
  curlyApostrophes: z.boolean(),
  /** Words, such as `minus`, that modify an adjacent number. */
  numberModifiers: z.array(z.string()),
  entities: z.array(entitySchema),
  /** The slot types. */
  kinds: z.array(slotTypeSchema),
  tagger: slotTaggerSchema,
  /** Each form token, and its name in the network's vocabulary. */
  names: z.array(z.tuple([z.string(), z.string()])),
  /** The unigrams and bigrams of the delexicalized labeled utterances. */
  familiar: z.array(z.string()),
  /** The union of `computeFormSkeleton` over the labeled forms. */
  outlines: z.array(z.string()),
  /** Absent in a model of release 0.1.0. */
  constraints: outputConstraintsSchema.optional(),
});

export type DelexicalizerConfig = z.infer<typeof delexicalizerSchema>;

export interface DelexicalizedUtterance {
  words: Tokens;
  /** Form tokens by placeholder. Undefined for a value that the notation cannot represent. */
  values: Map<string, string[] | undefined>;
  /** Negative log-probability of the slot tagging, in nats. */
  taggingNll: number;
  /** For values that are new to a closed slot type, in nats. */
  unseenValuePenalty: number;
}

/** The result normalizes a span: to digits for a number, to its entry for a gazetteer name. */
export function createValueReader(
  config: Pick<DelexicalizerConfig, "notation" | "decimalComma" | "curlyApostrophes">,
  gazetteer: Map<string, Entity[]>,
): (sentence: SegmentedSentence, span: Range, isNumeric: boolean) => string {
  const { notation, decimalComma, curlyApostrophes } = config;
  return ({ text, words }, { start, end }, isNumeric) => {
    const rawText = text.slice(words[start].start, words[end - 1].end);
    if (isNumeric) {
      const number = end === start + 1 ? words[start].text : rawText;
      return parseNumber(normalizeText(number, "NFKC").toLowerCase(), decimalComma) ?? rawText;
    }
    if (notation.family === "slots") return rawText;
    const [entity] = gazetteer.get(joinWordKeys(words.slice(start, end))) ?? [];
    const normalized = curlyApostrophes ? rawText : rawText.replaceAll("’", "'");
    return entity?.value ?? entity?.name ?? normalized;
  };
}

/** Replaces the sorted `spans` with placeholders, numbered per slot type. */
export function insertPlaceholders(
  { words }: SegmentedSentence,
  spans: SlotSpan[],
  slotTypes: SlotType[],
  stems: boolean,
): { words: string[]; placeholders: string[] } {
  const counts = slotTypes.map(() => 0);
  const placeholders = spans.map(({ slotType }) => slotTypes[slotType].name + counts[slotType]++);
  const tokens = words.map((word) => (word.isPunctuation ? "" : toSourceToken(word, stems)));
  spans.forEach(({ start, end }, i) => (tokens.fill("", start, end)[start] = placeholders[i]));
  return { words: tokens.filter(Boolean), placeholders };
}

/** Derives output constraints for a model of release 0.1.0, which stores none. */
function deriveLegacyConstraints(config: DelexicalizerConfig): OutputConstraints {
  const { notation, names, kinds: slotTypes } = config;
  const valueLabels = slotTypes.map(({ label }) => label);
  const intentKeys = names
    .map(([token]) => token)
    .filter((token) => token.endsWith('":') && INTENT_KEY_PATTERN.test(token))
    .filter((key) => !valueLabels.some((label) => label.includes(key)));
  return {
    intents: {
      locations: notation.family === "json" ? intentKeys : [ROOT_HEAD],
      names: [],
      sharedLocations: [],
      excludedNames: notation.family === "slots" ? valueLabels : [],
    },
    requiredFields: [],
    allowsRepeatedValues: true,
  };
}

export class Delexicalizer {
  private readonly readValue: ReturnType<typeof createValueReader>;
  private readonly gazetteer: Map<string, Entity[]>;
  private readonly tagger: SlotTagger;
  private readonly valueFormatters: ReturnType<typeof createValueFormatter>[];
  private readonly tokensByName: Map<string, string>;
  private readonly seenNgrams: Set<string>;
  private readonly enforceConstraints: ReturnType<typeof createConstraintEnforcer>;

  constructor(private readonly config: DelexicalizerConfig) {
    this.gazetteer = buildGazetteer(config.entities);
    this.readValue = createValueReader(config, this.gazetteer);
    const isNumeric = config.kinds.map((slotType) => slotType.isNumeric);
    this.tagger = new SlotTagger(config.tagger, isNumeric, this.gazetteer);
    this.valueFormatters = config.kinds.map((slotType) =>
      createValueFormatter(slotType, config.notation),
    );
    this.tokensByName = new Map(config.names.map(([token, name]) => [name, token]));
    this.seenNgrams = new Set(config.familiar);
    const constraints = config.constraints ?? deriveLegacyConstraints(config);
    this.enforceConstraints = createConstraintEnforcer(constraints, config.notation);
  }

  delexicalize(utterance: Tokens): DelexicalizedUtterance {
    const { kinds: slotTypes, stems, numberModifiers } = this.config;
    const sentence = mergeNumberModifiers(segmentSentence(utterance), numberModifiers);
    const { spans, taggingNll } = this.tagger.tagWords(sentence.words);
    const { words, placeholders } = insertPlaceholders(sentence, spans, slotTypes, stems);
    const values: DelexicalizedUtterance["values"] = new Map();
    let unseenValuePenalty = 0;
    spans.forEach((span, i) => {
      const { isNumeric, closed } = slotTypes[span.slotType];
      const text = this.readValue(sentence, span, isNumeric);
      values.set(placeholders[i], this.valueFormatters[span.slotType](text));
      if (!closed || closed.values.includes(computeTextKey(text))) return;
      const key = joinWordKeys(sentence.words.slice(span.start, span.end));
      if (!this.gazetteer.has(key)) unseenValuePenalty += closed.doubt;
    });
    return { words, values, taggingNll, unseenValuePenalty };
  }

  /** The fractions of `words` and of their bigrams that occur in no labeled utterance. */
  computeOovRates(words: Tokens): { words: number; pairs: number } {
    const computeOovRate = (items: Tokens): number =>
      items.length > 0
        ? items.filter((item) => !this.seenNgrams.has(item)).length / items.length
        : 1;
    return {
      words: computeOovRate(words.filter((word) => !isPlaceholder(word))),
      pairs: computeOovRate(listBigrams(words)),
    };
  }

  /**
   * Returns a function to call with one utterance's hypotheses, best first. It returns undefined
   * for a rejected hypothesis, and for any later one with fewer values, which would hide the failure.
   */
  createRelexicalizer(
    delexicalized: DelexicalizedUtterance,
    language: Language,
    isAllowed: (hypothesis: Tokens) => boolean = () => true,
  ): (hypothesis: Tokens) => string[] | undefined {
    let minValueCount = 0;
    return (hypothesis) => {
      const valueCount = new Set(hypothesis.filter(isPlaceholder)).size;
      if (valueCount < minValueCount) return undefined;
      const form = isAllowed(hypothesis) ? this.relexicalize(hypothesis, delexicalized) : undefined;
      if (form && language.isWellFormed(form)) return form;
      minValueCount = valueCount;
      return undefined;
    };
  }

  /**
   * Undefined if the notation cannot represent one of the utterance's values, or if `form` has an
   * unseen skeleton, an unbound placeholder or variable, or a constraint violation.
   */
  relexicalize(form: Tokens, delexicalized: DelexicalizedUtterance): string[] | undefined {
    const { notation, outlines } = this.config;
    if (computeFormSkeleton(form, notation).some((bigram) => !outlines.includes(bigram)))
      return undefined;
    const values = new Map<string, Tokens>();
    for (const [placeholder, tokens] of delexicalized.values) {
      if (!tokens) return undefined;
      values.set(toValueToken(placeholder), tokens);
    }
    // The network's variable numbers may have gaps.
    const variables = new Set(notation.variables === "none" ? [] : form.filter(isNumberedVariable));
    const template = numberVariables(form, variables).map((name) => {
      if (isPlaceholder(name))
        return delexicalized.values.has(name) ? toValueToken(name) : undefined;
      const isStructural = name !== UNBOUND_VARIABLE && isStructuralToken(name, notation);
      return this.tokensByName.get(name) ?? (isStructural ? name : undefined);
    });
    if (!template.every((token) => token !== undefined)) return undefined;
    const enforced = this.enforceConstraints({ template, values });
    return enforced?.flatMap((token) => values.get(token) ?? token);
  }
}
