import { existsSync, statSync } from "node:fs";
import { quoteShellArgument } from "../../common/shell-quote.js";
import { toSingleLine } from "../../common/escape.js";

/** Returns a warning if the arguments of `parse` look like a file name or an unquoted sentence. */
export function getArgumentHint(utterances: string[]): string | undefined {
  const file = utterances.find(isFile);
  if (file) {
    const name = toSingleLine(file);
    return `${name} is parsed as a sentence. To parse the file's lines: setnet parse MODEL < ${quoteShellArgument(name)}`;
  }
  if (utterances.length > 1 && utterances.every(isSingleWord)) {
    return `Each of the ${utterances.length} words is parsed by itself. Put a sentence in quotes: ${quoteShellArgument(toSingleLine(utterances.join(" ")))}`;
  }
  return undefined;
}

/** Directories are excluded: their names, such as `orders`, are plausible utterances. */
const isFile = (path: string): boolean => existsSync(path) && !statSync(path).isDirectory();

/** Excludes scripts that are written without spaces. */
const isSingleWord = (text: string): boolean =>
  /^\S+$/.test(text) &&
  !/[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Thai}]/u.test(text);
