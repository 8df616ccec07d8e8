/** Hard constraints that every returned form satisfies, whichever method trained the model. */
import { z } from "zod";
import { type NestedTokens, parseBrackets } from "../notation/brackets.js";
import type { Notation } from "../notation/notation.js";
import { hasSelfComparison } from "../notation/sql-validation.js";
import { isVariableToken } from "../notation/variables.js";
import type { Tokens } from "../tokens.js";
import {
  type FormRecord,
  type FormStructure,
  isCopiedValue,
  parseFormStructure,
  COPIED_VALUE_PREFIX,
} from "./form-structure.js";
import {
  createIntentValidator,
  findIntent,
  intentConstraintsSchema,
  learnIntentConstraints,
  type ResolvedStructure,
} from "./intent-constraints.js";
import {
  createMissingFieldFinder,
  learnRequiredFields,
  requiredFieldsSchema,
} from "./required-fields.js";
import { isStructuralToken } from "./token-names.js";
import { listBigrams } from "./words.js";

export const outputConstraintsSchema = z.object({
  intents: intentConstraintsSchema,
  requiredFields: requiredFieldsSchema,
  /** Whether a labeled form has one copied value under two keys. */
  allowsRepeatedValues: z.boolean(),
});

export type OutputConstraints = z.infer<typeof outputConstraintsSchema>;

export interface TemplateWithValues {
  template: Tokens;
  /** The tokens of each value, by its token in `template`. */
  values: ReadonlyMap<string, Tokens>;
}

export function toValueToken(placeholder: string): string {
  return COPIED_VALUE_PREFIX + placeholder;
}

/**
 * A form's coarse structure, as bigrams of token classes: those outside all brackets, and the
 * suspect ones inside, as in `f(a=)` or `f(a=1 b,=2)`. The class names are stored in model.json.
 */
export function computeFormSkeleton(form: Tokens, notation: Notation): string[] {
  const getClass = (part: NestedTokens): string => {
    if (typeof part !== "string") return "brackets";
    return isStructuralToken(part, notation) && !isVariableToken(part, notation) ? "mark" : "name";
  };
  const rootBigrams = listBigrams(parseBrackets(form).map(getClass));
  // Most of an SQL query is outside brackets, where new combinations are valid.
  const outer =
    notation.family === "sql" ? [rootBigrams[0], rootBigrams[rootBigrams.length - 1]] : rootBigrams;
  const classes = form.map((token) => (token === "(" || token === ")" ? token : getClass(token)));
  const inner = notation.family === "call" ? ["mark )", "mark mark", "name name"] : ["mark )"];
  const bigrams = listBigrams(classes);
  return [...outer, ...inner.filter((pair) => bigrams.includes(pair))];
}

function resolveStructure(
  { template, values }: TemplateWithValues,
  notation: Notation,
): ResolvedStructure {
  const { records, occurrences } = parseFormStructure(template, notation);
  return { records, occurrences, resolveToken: (token) => values.get(token)?.join(" ") ?? token };
}

export function learnOutputConstraints(
  labeled: readonly TemplateWithValues[],
  notation: Notation,
): OutputConstraints {
  const forms = labeled.map((form) => resolveStructure(form, notation));
  const intents = learnIntentConstraints(forms);
  const formsWithIntent = forms.map((form, index) => ({
    template: labeled[index].template,
    records: form.records,
    intent: findIntent(form, intents),
  }));
  return {
    intents,
    requiredFields: learnRequiredFields(formsWithIntent),
    allowsRepeatedValues: forms.some(hasRepeatedValue),
  };
}

function hasRepeatedValue({ occurrences }: FormStructure): boolean {
  const values = occurrences.filter(({ token, isKeyed }) => isKeyed && isCopiedValue(token));
  return [...Map.groupBy(values, ({ token }) => token).values()].some((uses) =>
    uses.some(({ location }) => location !== uses[0].location),
  );
}

function hasRepeatedKey({ fields }: FormRecord): boolean {
  return new Set(fields.map(({ name }) => name)).size < fields.length;
}

/**
 * The result returns a template that satisfies the constraints, or undefined. It sets a missing
 * required field to null only if the template uses every one of its `values`.
 */
export function createConstraintEnforcer(
  { intents, requiredFields, allowsRepeatedValues }: OutputConstraints,
  notation: Notation,
): (form: TemplateWithValues) => Tokens | undefined {
  const hasValidIntents = createIntentValidator(intents);
  const findMissingField = createMissingFieldFinder(requiredFields, notation);
  return function enforceConstraints({ template, values }): Tokens | undefined {
    const structure = resolveStructure({ template, values }, notation);
    const { records } = structure;
    if (notation.family === "json" && records.some(hasRepeatedKey)) return undefined;
    if (notation.family === "sql" && hasSelfComparison(template)) return undefined;
    if (!allowsRepeatedValues && hasRepeatedValue(structure)) return undefined;
    if (!hasValidIntents(structure)) return undefined;
    const missing = findMissingField({ template, records, intent: findIntent(structure, intents) });
    if (!missing) return template;
    const usesAllValues = [...values.keys()].every((token) => template.includes(token));
    return missing.completed && usesAllValues
      ? enforceConstraints({ template: missing.completed, values })
      : undefined;
  };
}
