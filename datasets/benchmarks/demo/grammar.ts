/** The demo grammar: questions about holiday rentals. Word lists run from common to rare. */
import { type Pair, splitAtSpaces } from "../../../parser/tokens.js";

/** Each of these words is also the name of its predicate. */
const PROPERTY_TYPES = splitAtSpaces(`
  cabin apartment villa cottage hotel hostel chalet bungalow lodge farmhouse yurt houseboat`);

const QUALITIES = splitAtSpaces(`
  quiet modern rustic sunny spacious central secluded historic heated furnished accessible romantic`);

const AMENITIES = splitAtSpaces(`
  pool garden sauna balcony kitchen fireplace garage terrace dishwasher piano hammock barbecue
  library gym crib elevator bathtub playground projector orchard jetty cellar trampoline telescope`);

const LANDMARKS = splitAtSpaces(`
  beach lake station airport forest museum harbor market castle river vineyard glacier`);

/** A predicate and its utterance templates, in which `_` is the argument. */
type Production = readonly [predicate: string, ...templates: string[]];

/** Conditions whose placeholder occurs in both the utterance and the form. */
const CONDITIONS: readonly (readonly [placeholder: string, ...Production])[] = [
  ["city0", "located", "in _", "located in _", "somewhere in _"],
  ["price0", "under", "under _", "for under _ a night", "for less than _"],
  ["count0", "sleeps", "that sleeps _", "for _ guests", "for _ people"],
  ["month0", "available", "available in _", "free in _", "available during _"],
  ["host0", "owned", "owned by _", "run by _"],
  ["stars0", "rated", "rated _", "rated at least _"],
];

/** The outermost predicates, which take a description as their argument. */
const QUESTIONS: readonly Production[] = [
  ["list", "list _", "show me _", "find _", "i am looking for _", "are there any _"],
  ["count", "count the _", "how many _ are there"],
  ["cheapest", "what are the cheapest _", "cheapest _ please", "find the cheapest _"],
  ["largest", "what are the largest _", "show me the largest _", "biggest _"],
  ["address", "what is the address of the _", "where are the _"],
  ["reviews", "show reviews of _", "what do people say about _"],
  ["photos", "show me photos of _", "any photos of _"],
];

/** Uniform on [0, 1). */
type UniformSampler = () => number;

interface Phrase {
  text: string;
  form: string;
}

export function samplePair(random: UniformSampler): Pair {
  const [question, ...templates] = sampleZipf(random, QUESTIONS);
  const { text, form } = sampleDescription(random);
  return {
    utterance: fillTemplate(random, templates, text).split(" "),
    form: `( ${question} ${form} )`.split(" "),
  };
}

function sampleDescription(random: UniformSampler): Phrase {
  const propertyType = sampleZipf(random, PROPERTY_TYPES);
  const parts: Phrase[] = [{ text: `${propertyType}s`, form: propertyType }];
  if (random() < 0.3) {
    const quality = sampleZipf(random, QUALITIES);
    parts.unshift({ text: quality, form: quality });
  }
  if (parts.length === 1 || random() < 0.4) parts.push(sampleRestriction(random));
  return {
    text: parts.map(({ text }) => text).join(" "),
    form: `( and ${parts.map(({ form }) => form).join(" ")} )`,
  };
}

function sampleRestriction(random: UniformSampler): Phrase {
  const choice = random();
  if (choice < 0.3) {
    const [placeholder, predicate, ...templates] = sampleZipf(random, CONDITIONS);
    return {
      text: fillTemplate(random, templates, placeholder),
      form: `( ${predicate} ${placeholder} )`,
    };
  }
  if (choice < 0.55) {
    const landmark = sampleZipf(random, LANDMARKS);
    const text = fillTemplate(random, ["near the _", "close to the _", "by the _"], landmark);
    return { text, form: `( near ${landmark} )` };
  }
  const amenity = sampleZipf(random, AMENITIES);
  if (choice < 0.9) {
    const text = fillTemplate(random, ["with a _", "that have a _", "with their own _"], amenity);
    return { text, form: `( has ${amenity} )` };
  }
  const text = fillTemplate(random, ["without a _", "that have no _"], amenity);
  return { text, form: `( not ( has ${amenity} ) )` };
}

function fillTemplate(random: UniformSampler, templates: string[], argument: string): string {
  return sampleZipf(random, templates)
    .replace("_", argument)
    .replace(/\ba (?=[aeiou])/, "an ");
}

/** Item `i` has weight 1 / (i + 2), so that a small labeled subset misses the rare ones. */
function sampleZipf<T>(random: UniformSampler, items: readonly T[]): T {
  const weights = items.map((_, rank) => 1 / (rank + 2));
  let remaining = random() * weights.reduce((sum, weight) => sum + weight);
  return items.find((_, rank) => (remaining -= weights[rank]) < 0) ?? items[0];
}
