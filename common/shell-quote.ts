const SHELL_SAFE_PATTERN = /^[\w./:=-]+$/;
/** Characters that a POSIX shell interprets inside double quotes. */
const EXPANDS_IN_DOUBLE_QUOTES_PATTERN = /["$`!]|\\(?:[\\\n]|$)/;

/** Quotes an argument of a printed command. Prefers double quotes, which Windows also supports. */
export function quoteShellArgument(text: string): string {
  if (SHELL_SAFE_PATTERN.test(text)) return text;
  return EXPANDS_IN_DOUBLE_QUOTES_PATTERN.test(text)
    ? `'${text.replaceAll("'", `'\\''`)}'`
    : `"${text}"`;
}
