/** Size limits of input files. Those on tokens and nesting are in `parser/tokens.ts`. */

/** For files held in memory. Streamed unlabeled files (not JSON or xlsx) have no limit. */
export const MAX_FILE_BYTES = 100_000_000;
export const MAX_UNCOMPRESSED_BYTES = 500_000_000;
/** Worksheets compress about 10:1, zip bombs about 1000:1. */
export const MAX_COMPRESSION_RATIO = 200;
export const MAX_LINE_CHARACTERS = 1_000_000;
/** Per utterance, form or name. */
export const MAX_CELL_CHARACTERS = 50_000;
/** Per pair file or resource file. */
export const MAX_ROWS = 200_000;
