/** A form passed through the API: its text or, for JSON, the object or array itself. */
import * as z from "zod";
import { InputError } from "../../common/errors.js";

export type FormInput = string | object;

export const formInputSchema: z.ZodType<FormInput> = z.union(
  [z.string(), z.array(z.unknown()), z.record(z.string(), z.unknown())],
  "give a string, or for JSON an object or a list",
);

/** The `InputError` message is a clause, for the caller to prefix with the pair's location. */
export function stringifyForm(form: FormInput): string {
  try {
    return typeof form === "string" ? form : JSON.stringify(form);
  } catch {
    throw new InputError("its form cannot be written as JSON");
  }
}
