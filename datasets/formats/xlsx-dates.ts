/** xlsx stores dates and times as serial day numbers, marked only by the cell's number format. */

const MS_PER_DAY = 86_400_000;
/** ECMA-376, part 1, 18.8.30. 46 is a duration, which stays a number. */
const BUILT_IN_DATE_FORMAT_RANGES = [
  [14, 22],
  [27, 36],
  [45, 45],
  [47, 47],
  [50, 58],
];
const DURATION = /\[(h+|m+|s+)\]/i;
/** Quoted text, escaped and padding characters, and colours or locales. */
const LITERALS = /"[^"]*"|[\\_*].|\[[^\][]*\]/g;

/** `formatCode` is set for a custom format that the workbook defines. */
export function isDateFormat(formatId: number, formatCode?: string): boolean {
  if (formatCode === undefined) {
    return BUILT_IN_DATE_FORMAT_RANGES.some(
      ([first, last]) => formatId >= first && formatId <= last,
    );
  }
  return !DURATION.test(formatCode) && /[ymdhs]/i.test(formatCode.replace(LITERALS, ""));
}

/** Formats as `2024-03-01`, `14:30` or `2024-03-01 14:30:15`. Undefined if out of range. */
export function formatSerialDate(serial: number, uses1904Epoch: boolean): string | undefined {
  const epochMs = uses1904Epoch ? Date.UTC(1904, 0, 1) : Date.UTC(1899, 11, 30);
  const timestamp = new Date(epochMs + 1000 * Math.round((serial * MS_PER_DAY) / 1000));
  if (!(serial >= 0 && timestamp.getUTCFullYear() <= 9999)) return undefined;
  const [date, fullTime] = timestamp.toISOString().slice(0, 19).split("T");
  const time = fullTime.replace(/:00$/, "");
  if (serial < 1) return time;
  return time === "00:00" ? date : `${date} ${time}`;
}
