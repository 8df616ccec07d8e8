/** Constraints that keep intent names and slot values in their own locations of a form. */
import { z } from "zod";
import { sortUnique } from "../../common/collections.js";
import { isNumberLiteral } from "../notation/lexer.js";
import {
  type FormStructure,
  isCopiedValue,
  type TokenOccurrence,
  ROOT_HEAD,
  ROOT_LEAF,
} from "./form-structure.js";
import { inferClosedValueSet } from "./slot-types.js";

export const intentConstraintsSchema = z.object({
  /** The locations that hold a form's intent. */
  locations: z.array(z.string()),
  /** The labeled intents, and the placeholder types through which some were copied. */
  names: z.array(z.string()),
  /** The other locations at which a labeled form has one of `names`, as nested intents do. */
  sharedLocations: z.array(z.string()),
  /** The tokens that labeled forms have only at locations where no intent occurs. */
  excludedNames: z.array(z.string()),
});

export type IntentConstraints = z.infer<typeof intentConstraintsSchema>;

export interface ResolvedStructure extends FormStructure {
  /** Maps a copied value's token to its text, and any other token to itself. */
  resolveToken(token: string): string;
}

export const INTENT_KEY_PATTERN = /intent/i;

/** Strips a placeholder's number. */
function generalizeToken(token: string): string {
  return isCopiedValue(token) ? token.replace(/\d+$/, "") : token;
}

function findIntentLocations(forms: readonly ResolvedStructure[]): string[] {
  const byLocation = Map.groupBy(
    forms.flatMap((form) =>
      form.occurrences.map((use) => ({ ...use, form, text: form.resolveToken(use.token) })),
    ),
    ({ location }) => location,
  );
  /** False for a location whose values are copied from an open set, or are all copied. */
  const holdsNames = (location: string): boolean => {
    const uses = byLocation.get(location) ?? [];
    const copied = uses.filter(({ token }) => isCopiedValue(token)).map(({ text }) => text);
    if (copied.length === 0 || INTENT_KEY_PATTERN.test(location)) return true;
    return copied.length < uses.length && inferClosedValueSet(copied) !== undefined;
  };
  const countNames = (location: string): number =>
    new Set(byLocation.get(location)?.map(({ text }) => text)).size;
  if (countNames(ROOT_HEAD) + countNames(ROOT_LEAF) <= 1) {
    const keys = [...byLocation]
      .filter(
        ([location, uses]) =>
          uses.every(({ isKeyed, text }) => isKeyed && !isNumberLiteral(text)) &&
          new Set(uses.map(({ form }) => form)).size === forms.length &&
          holdsNames(location),
      )
      .map(([location]) => location);
    const namedKey = keys.find((location) =>
      INTENT_KEY_PATTERN.test(location.replace(/^.*:(?=")/, "")),
    );
    const key = namedKey ?? keys.find((location) => countNames(location) > 1) ?? keys.at(0);
    if (key !== undefined) return [key];
  }
  return [ROOT_HEAD, ROOT_LEAF].filter(holdsNames);
}

export function learnIntentConstraints(forms: readonly ResolvedStructure[]): IntentConstraints {
  const locations = findIntentLocations(forms);
  const isIntent = ({ location }: TokenOccurrence): boolean => locations.includes(location);
  const names = new Set(
    forms.flatMap((form) =>
      form.occurrences
        .filter(isIntent)
        .flatMap(({ token }) => [generalizeToken(token), form.resolveToken(token)]),
    ),
  );
  const others = forms.flatMap(({ occurrences }) => occurrences.filter((use) => !isIntent(use)));
  const sharedLocations = new Set(
    others.filter(({ token }) => names.has(generalizeToken(token))).map((use) => use.location),
  );
  const allowed = new Set(
    others.filter(({ location }) => sharedLocations.has(location)).map(({ token }) => token),
  );
  return {
    locations,
    names: sortUnique(names),
    sharedLocations: sortUnique(sharedLocations),
    excludedNames: sortUnique(
      others.map(({ token }) => token).filter((name) => !isCopiedValue(name) && !allowed.has(name)),
    ),
  };
}

/** The form's first intent. */
export function findIntent(
  form: ResolvedStructure,
  { locations }: IntentConstraints,
): string | undefined {
  const intent = form.occurrences.find(({ location }) => locations.includes(location));
  return intent && form.resolveToken(intent.token);
}

/** The result rejects a copied value as a head or unseen intent, and an intent as a slot value. */
export function createIntentValidator(
  intents: IntentConstraints,
): (form: ResolvedStructure) => boolean {
  const [names, excludedNames] = [new Set(intents.names), new Set(intents.excludedNames)];
  return (form) =>
    form.occurrences.every(({ token, location, isHead }) => {
      if (isHead && isCopiedValue(token)) return false;
      if (!intents.locations.includes(location))
        return !names.has(generalizeToken(token)) || intents.sharedLocations.includes(location);
      return isCopiedValue(token) ? names.has(form.resolveToken(token)) : !excludedNames.has(token);
    });
}
