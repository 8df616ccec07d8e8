export function formatDuration(seconds: number): string {
  const rounded = Math.round(seconds);
  if (rounded < 120) return `${rounded} s`;
  if (rounded < 7200) return `${Math.floor(rounded / 60)} min ${rounded % 60} s`;
  return `${Math.floor(rounded / 3600)} h ${Math.floor((rounded % 3600) / 60)} min`;
}

export function formatPercent(fraction: number): string {
  return `${Math.floor(100 * fraction)}%`;
}

export function formatAccuracy(percent: number): string {
  return `${percent.toFixed(1)}%`;
}

export function formatInteger(count: number): string {
  return Math.round(count).toLocaleString("en-US");
}

export function formatCount(count: number, noun: string): string {
  return `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Always signed. A value that rounds to zero is "+0.0". */
export function formatGain(points: number): string {
  const size = Math.abs(points).toFixed(1);
  return `${points < 0 && size !== "0.0" ? "-" : "+"}${size}`;
}

/** Truncates `text` to `limit` characters, and appends an ellipsis if it was longer. */
export function truncateText(text: string, limit: number): string {
  return text.length > limit ? `${text.slice(0, limit)}…` : text;
}

export function formatBytes(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  const size = bytes / 1000 ** power;
  return `${size.toFixed(power > 0 && size < 10 ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** Like `formatDuration`, but in whole minutes from 2 minutes up. */
export function formatEta(seconds: number): string {
  return seconds >= 120 && seconds < 7200
    ? `${Math.round(seconds / 60)} min`
    : formatDuration(seconds);
}

export function formatClockTime(unixMs: number): string {
  return new Date(unixMs).toLocaleTimeString("en-GB");
}
