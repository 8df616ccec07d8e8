/** Heuristics that classify cells as forms, text or headings before the notation is known. */

/** Excludes the T and Z of a timestamp such as 2024-01-02T03:04Z. */
const LETTER_PATTERN = /(?!(?<=\d)[TZ])\p{L}/u;
const FORM_SHAPE_PATTERN = /\(.*\)[\s.;]*$|^[[{].*[\]}]$|^select\s.*\sfrom\s/is;
/** Does not match a title such as "Pairs (May 2024)". */
const FORM_START_PATTERN = /^[([{]|^\S+\(|^\S+ \( |^select\s/i;
const HEADING_PATTERN = /^[\p{L}\p{M}\s_-]+(\s\d+|\s\(\p{L}{2,}\))?:?$/u;

export const hasLetter = (cell: string): boolean => LETTER_PATTERN.test(cell);

export function looksLikeForm(cell: string): boolean {
  return (
    FORM_START_PATTERN.test(cell) &&
    FORM_SHAPE_PATTERN.test(cell.slice(0, 200) + cell.slice(200).slice(-200))
  );
}

export function areMostlyForms(cells: string[]): boolean {
  return 2 * cells.filter(looksLikeForm).length >= cells.length;
}

/** Whether `cell` is plain text above a column of forms. A recurring cell counts as a form. */
export function isFormColumnHeading(cell: string, below: string[]): boolean {
  const formCount = below.filter(looksLikeForm).length;
  return formCount > 0.9 * below.length && HEADING_PATTERN.test(cell) && !below.includes(cell);
}
