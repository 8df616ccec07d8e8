/** The keys, arguments, slots and clauses that every labeled record of a type has. */
import { z } from "zod";
import type { Notation } from "../notation/notation.js";
import type { Tokens } from "../tokens.js";
import type { RecordField, FormRecord } from "./form-structure.js";

const requirementSchema = z.object({
  name: z.string(),
  /** The field's tokens with a null value, if labeled records of the type write nulls. */
  nullField: z.array(z.string()).optional(),
});

/** By record type. The fields are in the order of the type's first labeled record. */
export const requiredFieldsSchema = z.array(z.tuple([z.string(), z.array(requirementSchema)]));

type Requirement = z.infer<typeof requirementSchema>;
type RequiredFields = z.infer<typeof requiredFieldsSchema>;

interface FormWithIntent {
  template: Tokens;
  records: FormRecord[];
  intent?: string;
}

const NULL_TOKEN_PATTERN = /^(null|none|nil)$/i;
/** A type with fewer labeled forms has no required fields, because they share fields by chance. */
const MIN_FORM_COUNT = 3;

/** Each of the record's types, alone and under the form's intent. */
function listTypes({ types }: FormRecord, intent?: string): string[] {
  return intent === undefined ? types : [...types, ...types.map((type) => `${intent} ${type}`)];
}

export function learnRequiredFields(forms: readonly FormWithIntent[]): RequiredFields {
  const uses = forms.flatMap(({ template, records, intent }) =>
    records.flatMap((record) =>
      listTypes(record, intent).map((type) => ({ ...record, type, template })),
    ),
  );
  return [...Map.groupBy(uses, ({ type }) => type)].flatMap(([type, records]): RequiredFields => {
    const formCount = new Set(records.map(({ template }) => template)).size;
    if (formCount < MIN_FORM_COUNT && !records[0].modifiesData) return [];
    const names = records
      .map(({ fields }) => new Set(fields.map(({ name }) => name)))
      .reduce((common, names) => new Set([...common].filter((name) => names.has(name))));
    const scalars = records.flatMap(({ template, fields }) =>
      fields.flatMap(({ valueIndex, ...field }) =>
        valueIndex === undefined ? [] : { ...field, valueIndex, template },
      ),
    );
    const nullToken = scalars
      .map(({ template, valueIndex }) => template[valueIndex])
      .find((token) => NULL_TOKEN_PATTERN.test(token));
    const examples = new Map(scalars.map((field) => [field.name, field]));
    const requirements = [...names].map((name): Requirement => {
      const example = examples.get(name);
      if (!example || !nullToken) return { name };
      const { template, start, end, valueIndex } = example;
      return { name, nullField: template.slice(start, end).with(valueIndex - start, nullToken) };
    });
    return requirements.length > 0 ? [[type, requirements]] : [];
  });
}

interface MissingField {
  /** The template with the field set to null. Undefined if the labeled forms allow no null. */
  completed?: string[];
}

/** Returns a function that finds the first required field missing from a form. */
export function createMissingFieldFinder(
  requiredFields: RequiredFields,
  { family }: Notation,
): (form: FormWithIntent) => MissingField | undefined {
  const byType = new Map(requiredFields);
  const insertField = (
    template: Tokens,
    record: FormRecord,
    tokens: Tokens,
    previous?: RecordField,
  ): string[] => {
    const separator = family === "call" && record.fields.length > 0 ? [","] : [];
    return previous
      ? template.toSpliced(previous.end, 0, ...separator, ...tokens)
      : template.toSpliced(record.bodyStart, 0, ...tokens, ...separator);
  };
  return ({ template, records, intent }) => {
    for (const record of records) {
      const fields = new Map(record.fields.map((field) => [field.name, field]));
      for (const type of listTypes(record, intent).reverse()) {
        const requirements = byType.get(type) ?? [];
        const index = requirements.findIndex(({ name }) => !fields.has(name));
        if (index < 0) continue;
        const { nullField } = requirements[index];
        const previous = fields.get(requirements[index - 1]?.name);
        return { completed: nullField && insertField(template, record, nullField, previous) };
      }
    }
    return undefined;
  };
}
