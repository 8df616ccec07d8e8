/**
 * Argument schemas of the Node library API. Unknown keys are rejected, since they are usually typos.
 */
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { ENGINE_CHOICES } from "../kernels/node/select-engine.js";
import { validateArgument, createOptionsSchema } from "./option-schemas.js";

const PATH_MESSAGE = "give a path, as a string or a file: URL";
const PORT_MESSAGE = "give a whole number from 0 to 65535";

export const stringSchema = z.string("give a string");
export const stringListSchema = z.array(stringSchema, "give a list of strings");
export const portSchema = z.int(PORT_MESSAGE).min(0).max(65_535);
export const callbackSchema = z.custom((value) => typeof value === "function", "give a function");
export const engineSchema = z.enum(ENGINE_CHOICES, `choose from ${ENGINE_CHOICES.join(", ")}`);

export const loadOptionsSchema = createOptionsSchema({
  engine: engineSchema,
  onNotice: callbackSchema,
});

const pathSchema = z.union(
  [
    z.string().min(1, PATH_MESSAGE),
    z
      .instanceof(URL)
      .refine((url) => url.protocol === "file:", PATH_MESSAGE)
      .transform((url) => fileURLToPath(url)),
  ],
  PATH_MESSAGE,
);

export function validatePath(path: string | URL, argumentName: string): string {
  return validateArgument(pathSchema, path, argumentName);
}
