/** Reads and writes BPE merges in subword-nmt's codes format, version 0.2. */
import { InputError } from "../../common/errors.js";
import {
  MAX_MERGES,
  WORD_END,
  formatMerge,
  SERIALIZED_WORD_END,
  type BpeMerge,
} from "../../parser/tokenizers/bpe.js";
import { formatInteger } from "../../common/format.js";
import { createLineError } from "./table.js";
import { readTextFile } from "./text-file.js";

const HEADER = "#version: 0.2";

export function formatBpeCodes(merges: readonly BpeMerge[]): string {
  return [HEADER, ...merges.map(formatMerge)].join("\n");
}

export async function readBpeCodes(path: string): Promise<BpeMerge[]> {
  const [header, ...lines] = (await readTextFile(path)).split("\n");
  if (header.trim() !== HEADER) {
    const cause = `codes start with "${HEADER}", as \`subword-nmt learn-bpe\` writes them`;
    throw createLineError(path, 1, cause);
  }
  const merges = lines.flatMap((line, index): BpeMerge[] => {
    // Like subword-nmt, split only at U+0020: a piece may contain other whitespace.
    const [left, right, ...extra] = line.split(" ").filter(Boolean);
    if (left === undefined) return [];
    if (!right || extra.length > 0) {
      throw createLineError(path, index + 2, "a merge is two pieces with a space between them");
    }
    const endsWord = right !== SERIALIZED_WORD_END && right.endsWith(SERIALIZED_WORD_END);
    return [[left, endsWord ? right.slice(0, -SERIALIZED_WORD_END.length) + WORD_END : right]];
  });
  if (merges.length > 0 && merges.length <= MAX_MERGES) return merges;
  throw new InputError(
    `${path} has ${formatInteger(merges.length)} merges, and may have from 1 to ${formatInteger(MAX_MERGES)}.`,
  );
}
