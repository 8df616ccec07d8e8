import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { formatSettingsPage } from "../../cli/output/settings.js";
import { ROOT } from "../../scripts/root.js";

const page = formatSettingsPage();

test("docs/settings.md is what `setnet settings --markdown` prints", () => {
  expect(readFileSync(join(ROOT, "docs/settings.md"), "utf8")).toBe(`${page}\n`);
});

test("each setting has a meaning, a range, a default and a reader", () => {
  expect(page).not.toMatch(/\| +\||\| ,|undefined/);
  expect(page).toMatch(/`batch` .*\| 20, but 32 under setnet-plus +\| all methods/);
  expect(page).toMatch(/`heads` .*\| with transformer: 4 /);
  expect(page).toMatch(/`epochs` .*\| 120† /);
});
