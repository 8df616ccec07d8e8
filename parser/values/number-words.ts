/** Parses English number words, from "seven" to "two hundred and fifty thousand". */

const NUMBER_WORDS_BELOW_20 = `zero one two three four five six seven eight nine ten eleven twelve
  thirteen fourteen fifteen sixteen seventeen eighteen nineteen`.split(/\s+/);
const TENS_WORDS = "twenty thirty forty fifty sixty seventy eighty ninety".split(" ");
const UNIT_WORDS = NUMBER_WORDS_BELOW_20.slice(1, 10);

const VALUES_BELOW_100 = new Map([
  ...NUMBER_WORDS_BELOW_20.map((word, value) => [word, value] as const),
  ...TENS_WORDS.flatMap((ten, index) =>
    [ten, ...UNIT_WORDS.map((unit) => `${ten}-${unit}`)].map(
      (word, units) => [word, 20 + 10 * index + units] as const,
    ),
  ),
]);

export const SCALE_WORDS = new Map([
  ["hundred", 100],
  ["thousand", 1e3],
  ["million", 1e6],
  ["billion", 1e9],
  ["trillion", 1e12],
]);

/** Multipliers that are valid only before a scale word. */
const FRACTION_PHRASES = Object.entries({
  a: 1,
  "half a": 0.5,
  "quarter of a": 0.25,
  "a quarter of a": 0.25,
  "three quarters of a": 0.75,
}).map(([phrase, value]) => ({ phrase: phrase.split(" "), value }));
const NUMBER_START_WORDS = new Set([
  ...VALUES_BELOW_100.keys(),
  ...FRACTION_PHRASES.map(({ phrase }) => phrase[0]),
]);
const AND_A_HALF = ["and", "a", "half"];

/** Regex source, for the flags `iu`. */
export const HYPHENATED_NUMBER_SOURCE = `(?:${TENS_WORDS.join("|")})-(?:${UNIT_WORDS.join("|")})(?![\\p{L}\\p{N}])`;

type LowerCaseWords = readonly string[];

interface ParsedNumber {
  value: number;
  /** The index after its last word. */
  end: number;
}

/** The longest number that starts at `words[index]`. */
export function parseNumberWords(words: LowerCaseWords, index: number): ParsedNumber | undefined {
  if (!NUMBER_START_WORDS.has(words[index])) return undefined;
  const whole = parseScaledNumber(words, index, Infinity);
  if (!whole || words[index - 1] !== "between") return whole;
  // In "between five hundred and two thousand", "and" separates the bounds unless another follows.
  if (words.slice(whole.end, whole.end + 2).includes("and")) return whole;
  const numberWords = words.slice(index, whole.end);
  const and = numberWords.indexOf("and");
  if (and < 0) return whole;
  const low = parseScaledNumber(numberWords.slice(0, and), 0, Infinity);
  const high = parseScaledNumber(numberWords, and + 1, Infinity);
  return low && high && low.value < high.value ? { value: low.value, end: index + and } : whole;
}

function matchesPhraseAt(words: LowerCaseWords, index: number, phrase: LowerCaseWords): boolean {
  return phrase.every((word, i) => words[index + i] === word);
}

function parseBelow100(words: LowerCaseWords, index: number): ParsedNumber | undefined {
  const joined = VALUES_BELOW_100.get(`${words[index]}-${words[index + 1]}`);
  if (joined) return { value: joined, end: index + 2 };
  const value = VALUES_BELOW_100.get(words[index]);
  return value === undefined ? undefined : { value, end: index + 1 };
}

function parseFraction(words: LowerCaseWords, index: number): ParsedNumber | undefined {
  const fraction = FRACTION_PHRASES.find(
    ({ phrase }) =>
      matchesPhraseAt(words, index, phrase) && SCALE_WORDS.has(words[index + phrase.length]),
  );
  return fraction && { value: fraction.value, end: index + fraction.phrase.length };
}

/** Undefined if it has a scale of `limit` or more, as in "five thousand and one million". */
function parseScaledNumber(
  words: LowerCaseWords,
  index: number,
  limit: number,
): ParsedNumber | undefined {
  const first = parseFraction(words, index) ?? parseBelow100(words, index);
  if (!first) return undefined;
  let { value, end } = first;
  for (const [name, scale] of SCALE_WORDS) {
    if (words[end] !== name || value * scale > Number.MAX_SAFE_INTEGER) continue;
    if (scale >= limit) return undefined;
    const rest = parseRemainder(words, end + 1, scale);
    value = value * scale + (rest?.value ?? 0);
    end = rest?.end ?? end + 1;
  }
  return { value, end };
}

/** The addend after a scale word. */
function parseRemainder(
  words: LowerCaseWords,
  index: number,
  scale: number,
): ParsedNumber | undefined {
  if (matchesPhraseAt(words, index, AND_A_HALF))
    return { value: scale / 2, end: index + AND_A_HALF.length };
  const start = words[index] === "and" ? index + 1 : index;
  if (scale > 100) return parseScaledNumber(words, start, scale);
  // A larger scale multiplies the hundreds before it: "one hundred and twenty thousand".
  const rest = parseBelow100(words, start);
  return rest && words[rest.end] !== "hundred" ? rest : undefined;
}
