/** File specifications: `FILE`, `FILE#SHEET` or `UTTERANCES,FORMS`. */
import { existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";

export interface FileSpec {
  file: string;
  /** A worksheet name, or the key of an array in a JSON object. */
  tableName?: string;
  /** A file of forms, line-aligned with `file`. */
  formsFile?: string;
}

/** An existing path is taken literally, even if it contains `#` or `,`. */
export function parseFileSpec(source: string): FileSpec {
  if (existsSync(source)) return { file: source };
  for (const { 0: delimiter, index } of source.matchAll(/[#,]/g)) {
    const [file, rest] = [source.slice(0, index), source.slice(index + 1)];
    if (existsSync(file) && rest)
      return delimiter === "#" ? { file, tableName: rest } : { file, formsFile: rest };
  }
  return { file: source };
}

/** Resolves the relative paths in `source` against `directory`. */
export function resolveFileSpec(directory: string, source: string): string {
  const resolvePath = (path: string): string => (isAbsolute(path) ? path : join(directory, path));
  const { file, formsFile } = parseFileSpec(resolvePath(source));
  return formsFile ? `${file},${resolvePath(formsFile)}` : resolvePath(source);
}
