/** Escapes untrusted text for terminals, CSV, JSON, Markdown and LaTeX. */
import { truncateText } from "./format.js";

/** Control characters, line separators and bidirectional formatting characters. */
const CONTROL_CHARACTERS = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

export function toSingleLine(text: string): string {
  return text.replace(CONTROL_CHARACTERS, (character) => (/\s/.test(character) ? " " : "\uFFFD"));
}

/** `text` as a single line, truncated to `limit` characters. */
export function toExcerpt(text: string, limit: number): string {
  return toSingleLine(truncateText(text, limit));
}

export function stringifyJsonSafely(value: unknown, indent?: number): string {
  return escapeJsonControls(JSON.stringify(value, null, indent));
}

/** Escapes the control characters that `JSON.stringify` leaves unescaped. */
export function escapeJsonControls(json: string): string {
  return json.replace(CONTROL_CHARACTERS, (character) =>
    character === "\n" ? character : `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Prevents CSV injection: a cell that starts like a formula gets a leading apostrophe. */
export function formatCsvRow(cells: (string | number | undefined)[]): string {
  const quote = (text: string): string =>
    `"${toSingleLine(text)
      .trim()
      .replace(/^[=+\-@＝＋－＠]/, "'$&")
      .replaceAll('"', '""')}"`;
  return cells.map((cell) => (typeof cell === "string" ? quote(cell) : cell)).join(",");
}

/** Escapes inline text. The ":" or "." of a URL is escaped to prevent autolinking. */
export function escapeMarkdown(text: string): string {
  return toSingleLine(text).replace(/[\\`*_[\]<>|&~$#@]|:(?=\/\/)|(?<=www)\./gi, "\\$&");
}

const LATEX_COMMANDS: Record<string, string> = {
  "\\": "textbackslash",
  "^": "textasciicircum",
  "~": "textasciitilde",
  "<": "textless",
  ">": "textgreater",
  "|": "textbar",
  '"': "textquotedbl",
  "`": "textasciigrave",
};

/** `{}` breaks ligatures, and keeps a leading "[" or "*" from parsing as an argument of `\\`. */
export function escapeLatex(text: string): string {
  return toSingleLine(text).replace(
    /[\\^~<>|"`]|([#$%&_{}])|([[\]*]|([-',])(?=\3))/g,
    (match, special, braced) =>
      special ? `\\${match}` : braced ? `{}${match}{}` : `\\${LATEX_COMMANDS[match]}{}`,
  );
}
