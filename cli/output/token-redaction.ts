/** Decides where tokens may be printed: any stream other than a terminal may be logged. */

/** `link` is true for `--link`, false for `--no-link`, and undefined without either. */
export interface LinkFlag {
  link?: boolean;
}

/** `isImplied`: another option, such as `--workers 0`, requires the link. */
export function shouldPrintLink(
  stream: NodeJS.WriteStream,
  { link }: LinkFlag,
  isImplied = false,
): boolean {
  return link ?? (isImplied || stream.isTTY === true);
}

/** For messages that quote an argument, which may be a link in the wrong position. */
export function redactTokens(message: string): string {
  return message.replace(/(?<=(?:#|&|%23)token=)[\w-]{16,}/g, "REDACTED");
}
