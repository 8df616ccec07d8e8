/** The gazetteer: the user's lists of entity names. `Entity` is a public, stored type. */
import { z } from "zod";
import { computeTextKey } from "./words.js";

export const entitySchema = z.object({
  /** The surface form in utterances. */
  name: z.string(),
  type: z.string().optional(),
  /** The value in forms, if it is not derived from `name`. */
  value: z.string().optional(),
});

export type Entity = z.infer<typeof entitySchema>;

/** Groups `entities` by the `computeTextKey` of their name. */
export function buildGazetteer(entities: readonly Entity[]): Map<string, Entity[]> {
  return Map.groupBy(entities, ({ name }) => computeTextKey(name));
}
