/** Unicode normalization in linear time. */

/** 31 characters that may decompose to non-starters: one more than the stream-safe format of UAX #15 allows in a row. */
const LONG_MARK_RUN = /([\p{M}\uff9e\uff9f]{31})/u;

/**
 * `String.prototype.normalize` sorts a run of combining marks in quadratic time, so a run that is
 * longer than any script needs is normalized in chunks.
 */
export function normalizeText(text: string, form: "NFC" | "NFKC" = "NFC"): string {
  const chunks = text.split(LONG_MARK_RUN);
  if (chunks.length === 1) return text.normalize(form);
  return chunks.map((chunk) => chunk.normalize(form)).join("");
}
