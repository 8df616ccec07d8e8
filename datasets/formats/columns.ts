/** Column specifications, and the matching of header cells to them. */
import { normalizeText } from "../../common/unicode.js";

export interface ColumnOptions {
  /** A column name or a 1-based column number. */
  utteranceColumn?: string;
  formColumn?: string;
  unlabeledColumn?: string;
  /** Receives notices about what was read or skipped. */
  onNotice?(message: string): void;
}

export interface ColumnSpec {
  title: string;
  /** Groups of names, normalized by `normalizeColumnName`, in order of precedence. */
  rankedAliases: string[][];
  optional?: boolean;
  /** The command-line flag that selects the column. `userSelector` is its value. */
  flag?: string;
  userSelector?: string;
  /** Whether `cells` look like this column's. If defined, the header need not name the column. */
  matchesCells?(cells: string[]): boolean;
}

const MAX_LISTED_CELLS = 12;

export function normalizeColumnName(name: string): string {
  return normalizeText(name, "NFKC")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, "");
}

export const getColumnNumber = ({ userSelector = "" }: ColumnSpec): number =>
  /^\d+$/.test(userSelector) ? Number(userSelector) : 0;

/** For each column, the indices of the cells that match its selector or its best-ranked alias. */
export function findColumnIndices(cells: string[], columns: ColumnSpec[]): number[][] {
  const names = cells.map((cell) => normalizeColumnName(cell.slice(0, 200)));
  const findByNames = (aliases: string[], taken: number[]): number[] =>
    [...names.keys()].filter(
      (index) =>
        !taken.includes(index) &&
        aliases.some((name) => names[index] === name || names[index] === `${name}s`),
    );
  const indices = columns.map((column) => {
    if (getColumnNumber(column)) return [getColumnNumber(column) - 1];
    return column.userSelector ? findByNames([normalizeColumnName(column.userSelector)], []) : [];
  });
  columns.forEach(({ userSelector, rankedAliases }, i) => {
    if (userSelector) return;
    const taken = indices.flat();
    indices[i] =
      rankedAliases.map((rank) => findByNames(rank, taken)).find((found) => found.length > 0) ?? [];
  });
  return indices;
}

/** A column number matches any row, so headers are detected by names only. */
export const omitNumericSelectors = (columns: ColumnSpec[]): ColumnSpec[] =>
  columns.map((column) =>
    getColumnNumber(column) ? { ...column, userSelector: undefined } : column,
  );

export function formatColumnHint(columns: ColumnSpec[]): string {
  const flags = columns.flatMap(({ flag }) => flag ?? []).join(" and ");
  const titles = columns.map(({ title }) => `"${title}"`).join(", ");
  return `Head the columns ${titles}${flags && `, or give their names or numbers with ${flags}`}`;
}

export function formatCellList(cells: string[]): string {
  const shown = cells.slice(0, MAX_LISTED_CELLS).map((cell) => JSON.stringify(cell.slice(0, 40)));
  return shown.join(", ") + (cells.length > MAX_LISTED_CELLS ? " and more" : "");
}

export function formatUnknownHeaderError(cells: string[], columns: ColumnSpec[]): string {
  return `this looks like a header, but none of ${formatCellList(cells)} is a known name. ${formatColumnHint(columns)}`;
}

/** Header names of the utterance column, in pair files and unlabeled files. */
export const UTTERANCE_COLUMN_ALIASES = [
  "utterance question sentence nl naturallanguage nlq userquery userinput userquestion userutterance",
  "text input inputtext prompt request command message phrase",
  "query querie searchquery",
  "source src",
].map((rank) => rank.split(" "));
