/**
 * An output directory holds its main sweep at the root, and each submitted sweep in `sweeps/NAME`.
 */
import { join } from "node:path";
import { listDirectory } from "./atomic-files.js";

const SWEEPS_DIRECTORY = "sweeps";

export function getSubmittedSweepDirectory(root: string, name: string): string {
  return join(root, SWEEPS_DIRECTORY, name);
}

/** The root comes first. */
export async function listSweepDirectories(root: string): Promise<string[]> {
  const names = await listDirectory(join(root, SWEEPS_DIRECTORY));
  return [root, ...names.map((name) => getSubmittedSweepDirectory(root, name))];
}
