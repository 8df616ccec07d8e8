/** Parses numbers in utterances: digits with any grouping, or English words. */
import { HYPHENATED_NUMBER_SOURCE, parseNumberWords, SCALE_WORDS } from "./number-words.js";

/** The hyphen and its typographic variants. */
const MINUS_SIGN_SOURCE = "[-−‐‑‒–－]";
const DIGIT_NUMBER_SOURCE = `(?:(?<![\\p{L}\\p{N}])${MINUS_SIGN_SOURCE})?(?:(?<![\\p{L}\\p{N}.])\\.)?\\d+(?:[.,:]\\d+|['’]\\d{3}(?!\\d))*k?(?![\\d\\p{sc=Latin}])`;

const LEADING_MINUS_PATTERN = new RegExp(`^${MINUS_SIGN_SOURCE}`);

const HALF_SUFFIX = "and a half";
/** The words that `parseNumber` accepts after a number, in order. */
export const NUMBER_SUFFIXES = [HALF_SUFFIX, ...SCALE_WORDS.keys(), HALF_SUFFIX];
const SUFFIXED_NUMBER_PATTERN = new RegExp(
  `^(.+?) ?((?<=\\d)k|(?<= )(?:${NUMBER_SUFFIXES.join("|")}))$`,
);
const HALF_AFTER_SCALE_PATTERN = new RegExp(
  `( (?:${[...SCALE_WORDS.keys()].join("|")}))( ${HALF_SUFFIX})$`,
);

/** Regex source, for the flags `iu`. It also matches times and versions, which are not numbers. */
export const NUMBER_SOURCE = `${DIGIT_NUMBER_SOURCE}|${HYPHENATED_NUMBER_SOURCE}`;

export function isMinusSign(mark: string): boolean {
  return mark.length === 1 && LEADING_MINUS_PATTERN.test(mark);
}

/** `text` must be lower-case. `decimalComma` disambiguates `1,200` and `1.200`. */
export function parseNumber(text: string, decimalComma = false): string | undefined {
  const magnitude = parseUnsignedNumber(text.replace(LEADING_MINUS_PATTERN, ""), decimalComma);
  return magnitude && LEADING_MINUS_PATTERN.test(text) ? `-${magnitude}` : magnitude;
}

function parseUnsignedNumber(text: string, decimalComma: boolean): string | undefined {
  const words = text.includes(" ") ? text.split(" ") : [text];
  const inWords = parseNumberWords(words, 0);
  if (inWords?.end === words.length) return String(inWords.value);
  if (!/[\d ]/.test(text)) return undefined;
  const [, stem, suffix] =
    SUFFIXED_NUMBER_PATTERN.exec(text.replace(HALF_AFTER_SCALE_PATTERN, "$2$1")) ?? [];
  if (!stem) return parseDigits(text.replace(/^(\d+)(st|nd|rd|th)$/, "$1"), decimalComma);
  const [whole, fraction = ""] = parseUnsignedNumber(stem, decimalComma)?.split(".") ?? [];
  if (!whole) return undefined;
  if (suffix === HALF_SUFFIX) return fraction ? undefined : `${whole}.5`;
  const power = String(SCALE_WORDS.get(suffix === "k" ? "thousand" : suffix)).length - 1;
  return formatDecimal(whole + fraction.slice(0, power).padEnd(power, "0"), fraction.slice(power));
}

function parseDigits(text: string, decimalComma: boolean): string | undefined {
  const plain = text.replace(/['’]/g, "").replace(/^\./, "0.");
  const matches = [
    /^([1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d+)(?:\.(\d+))?$/,
    /^([1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,(\d+))?$/,
  ].map((pattern) => plain.match(pattern));
  const [, whole, fraction = ""] =
    matches[Number(decimalComma)] ?? matches[Number(!decimalComma)] ?? [];
  return whole && formatDecimal(whole.replace(/[.,]/g, ""), fraction);
}

function formatDecimal(whole: string, fraction: string): string {
  return whole.replace(/^0+(?=\d)/, "") + (fraction && `.${fraction}`);
}

/** Whether more `sentences` write `2,50` or `1.200,5` than `2.50`. */
export function usesDecimalComma(sentences: readonly string[]): boolean {
  const countMatches = (pattern: RegExp): number =>
    sentences.filter((text) => pattern.test(text)).length;
  return countMatches(/\d,\d\d?(?![\d,])/) > countMatches(/(?<![\d.])\d+\.\d\d?(?![\d.])/);
}
