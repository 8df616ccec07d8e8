/** The syntax of a user's forms, inferred from them. Every key is stored in model.json. */
import { z } from "zod";

export const notationSchema = z.object({
  /** `( f a )`, `f(a)`, `SELECT a`, `[IN:f [SL:a words ] ]` or `{"f": "a"}`. */
  family: z.enum(["prefix", "call", "sql", "slots", "json"]),
  /** String delimiters. The first is the default for a value that needs quoting. */
  quotes: z.array(z.string()),
  /** Whether a quote in a string is escaped by doubling, instead of by a backslash. */
  doublesQuotes: z.boolean(),
  /** Whether `hasMissingOperand` applies: SQL only, unless a labeled form triggers it. */
  refusesLooseEnds: z.boolean(),
  /** `bound`: `$x`, `?x` or a binder such as `lambda x`. `capital`: as in Prolog. */
  variables: z.enum(["none", "bound", "capital"]),
  /** The user's variable names, in order of first occurrence. */
  variableNames: z.array(z.string()),
  /** Whether a space separates two adjacent lexemes, by the keys of spacing.ts. */
  spacing: z.array(z.tuple([z.string(), z.boolean()])),
});

export type Notation = z.infer<typeof notationSchema>;
