/** Infers the whitespace between lexemes, so that output is formatted like the labeled forms. */
import type { Lexeme } from "./lexer.js";
import type { Notation } from "./notation.js";

function classifyLexeme(lexeme: string): string {
  if (/^\$\d+$/.test(lexeme)) return "variable";
  if (/^:./.test(lexeme)) return "type";
  if (/^(["'`]).*\1$/.test(lexeme)) return "string";
  return /^[()[\]{},;:]$/.test(lexeme) ? lexeme : /^[=<>!]+$/.test(lexeme) ? "operator" : "word";
}

/** Back-off keys, most specific first. SQL, for example, has both `COUNT(` and `IN (`. */
function getSpacingKeys(left: string, right: string): string[] {
  const [before, after] = [classifyLexeme(left), classifyLexeme(right)];
  const specific =
    before === "word" && /[:=]$|^\\\+$/.test(left) ? left.at(-1) : right === "(" && left;
  return [`${specific || before} | ${after}`, `${before} ${after}`, `any ${after}`];
}

export function inferSpacing(forms: readonly Lexeme[][]): Notation["spacing"] {
  const votes = new Map<string, { keys: string[]; balance: number }>();
  for (const form of forms) {
    for (let index = 1; index < form.length; index++) {
      getSpacingKeys(form[index - 1].text, form[index].text).forEach((key, level, keys) => {
        const vote =
          votes.get(key) ?? votes.set(key, { keys: keys.slice(level), balance: 0 }).get(key)!;
        vote.balance += form[index].hasLeadingSpace ? 1 : -1;
      });
    }
  }
  const isSpaced = (key: string): boolean => votes.get(key)!.balance >= 0;
  // Keeps a most specific key only if it disagrees with its back-off key.
  const needed = [...votes.values()].filter(
    ({ keys }) => keys.length < 3 || isSpaced(keys[0]) !== isSpaced(keys[1]),
  );
  return needed.map(({ keys }): [string, boolean] => [keys[0], isSpaced(keys[0])]).sort();
}

export function createSpacingPredicate(
  spacing: Notation["spacing"],
): (left: string, right: string) => boolean {
  const table = new Map(spacing);
  const isWordLike = (lexeme: string): boolean =>
    ["word", "variable"].includes(classifyLexeme(lexeme));
  return (left, right) => {
    if (isWordLike(left) && isWordLike(right)) return true;
    const key = getSpacingKeys(left, right).find((key) => table.has(key));
    return key === undefined || table.get(key)!;
  };
}
