import { z } from "zod";
import { MAX_BEAM_WIDTH } from "../kernels/engine.js";
import { InputError } from "../common/errors.js";
import { createUnknownNameError } from "../common/did-you-mean.js";

const beamWidthSchema = z
  .int(`give a whole number from 1 to ${MAX_BEAM_WIDTH}`)
  .min(1)
  .max(MAX_BEAM_WIDTH);

/** A strict object schema in which every key of `shape` is optional. */
export function createOptionsSchema<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodObject<{ -readonly [Key in keyof Shape]: z.ZodOptional<Shape[Key]> }, z.core.$strict> {
  return z.strictObject(shape, "give an object").partial();
}

export function createUniformShape(
  keys: readonly string[],
  schema: z.ZodType,
): Record<string, z.ZodType> {
  return Object.fromEntries(keys.map((key) => [key, schema]));
}

export const searchOptionsSchema = createOptionsSchema({
  beam: beamWidthSchema,
  minConfidence: z.number("give a number from 0 to 1").min(0).max(1),
});

export const parseOptionsSchema = searchOptionsSchema.extend({ best: beamWidthSchema.optional() });

/** Validates an argument from an untyped caller. Throws `InputError` that names the invalid field. */
export function validateArgument<Value>(
  schema: z.ZodType<Value>,
  value: unknown,
  argumentName: string,
): Value {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const { issues } = result.error;
  const unknown = issues.find((issue) => issue.code === "unrecognized_keys");
  if (unknown && schema instanceof z.ZodObject)
    throw createUnknownNameError("key", unknown.keys[0], Object.keys(schema.shape));
  const [{ path, message }] = issues;
  const steps = path.map((key) => (typeof key === "number" ? `[${key}]` : `.${String(key)}`));
  // Formatted as a property access, such as `beam` or `pairs[0].form`.
  const location =
    typeof path[0] === "string" ? steps.join("").slice(1) : argumentName + steps.join("");
  throw new InputError(`Wrong ${location}: ${message}.`);
}
