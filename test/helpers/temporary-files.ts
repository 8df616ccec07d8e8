import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";

// The space exposes unquoted paths.
const root = mkdtempSync(join(tmpdir(), "setnet test-"));
afterAll(() => rmSync(root, { recursive: true, force: true, maxRetries: 3 }));

export const createTemporaryDirectory = () => mkdtempSync(join(root, "f"));

export function createTemporaryFile(name, contents) {
  const path = join(createTemporaryDirectory(), name);
  writeFileSync(path, contents);
  return path;
}
