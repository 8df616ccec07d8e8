/** Validates a headerless pair file, whose columns were assigned by position. */
import { countOccurrences } from "../../common/collections.js";
import { splitAtSpaces } from "../../parser/tokens.js";
import { areMostlyForms, isFormColumnHeading, looksLikeForm } from "./cell-heuristics.js";
import {
  type ColumnOptions,
  type ColumnSpec,
  formatCellList,
  formatColumnHint,
  formatUnknownHeaderError,
} from "./columns.js";
import { type CollectedRecords, getCellError } from "./record-reader.js";
import { createLineError, formatRowError } from "./table.js";

const MIN_MAJORITY_FRACTION = 0.9;
const MAX_HEADING_WORDS = 4;
/** The minimum sample for judging whether forms start alike. */
const MIN_FORM_COUNT = 10;

/** Uses the brackets of forms to detect a title, an unknown header or swapped columns. */
export function validatePositionalColumns(
  { file, rows, rowErrors }: CollectedRecords,
  columns: ColumnSpec[],
): void {
  const [{ line, cells: first }] = rows;
  const [utterances, forms] = [0, 1].map((column) => rows.map(({ cells }) => cells[column]));
  if (rowErrors[0]?.line < line && rowErrors[0].cause === getCellError("", "form")) {
    rowErrors[0].cause +=
      ". A row is an utterance, a tab or comma, and a form; a title needs a header row below it";
  }
  const formLikeCount = utterances.filter(looksLikeForm).length;
  if (formLikeCount > MIN_MAJORITY_FRACTION * rows.length && !forms.some(looksLikeForm)) {
    const cause = `the form seems to come before the utterance. ${formatColumnHint(columns)}`;
    throw createLineError(file, line, cause);
  }
  if (isFormColumnHeading(forms[0], forms.slice(1))) {
    throw createLineError(file, line, formatUnknownHeaderError(first, columns));
  }
}

const getFirstWord = (form: string): string => /[\p{L}\p{M}]+/u.exec(form)?.[0] ?? "";

/**
 * Detects a header above forms without brackets: a short first row that starts unlike any form.
 * Throws if the forms start alike; otherwise the row is ambiguous and only causes a notice.
 */
export function validateFirstRow(
  { file, rows }: CollectedRecords,
  { onNotice }: ColumnOptions,
): void {
  const [{ line, cells: first }] = rows;
  const forms = rows.slice(1).map(({ cells }) => cells[1]);
  const isShort = first.every((cell) => splitAtSpaces(cell).length <= MAX_HEADING_WORDS);
  if (!isShort || forms.length === 0 || looksLikeForm(first[1])) return;
  const firstWords = forms.map(getFirstWord);
  const counts = countOccurrences(firstWords);
  if (counts.has(getFirstWord(first[1]))) return;

  const hint = "name its columns with --utterance-column and --form-column";
  const recurringCount = firstWords.filter((word) => counts.get(word)! > 1).length;
  if (forms.length >= MIN_FORM_COUNT && recurringCount >= MIN_MAJORITY_FRACTION * forms.length) {
    const cause = `${formatCellList(first)} looks like a header, since no form below starts in that way. If it is one, ${hint}. If it is a pair, put the header "utterance", "form" above it`;
    throw createLineError(file, line, cause);
  }
  if (areMostlyForms(forms)) return;
  const cause = `${formatCellList(first)} is read as a pair. If it is a header, ${hint}`;
  onNotice?.(formatRowError({ file, line, cause }));
}
