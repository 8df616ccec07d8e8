import { dirname } from "node:path";

/** The checkout's directory. */
export const ROOT = dirname(import.meta.dirname);
