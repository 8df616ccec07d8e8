import { parse } from "csv-parse/sync";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { formatCsvRow, escapeMarkdown, escapeLatex } from "../../common/escape.js";

const PROPERTY_OPTIONS = { seed: 6, numRuns: 300 };
const text = fc.string({ unit: fc.constantFrom(..."\\{}$&#^_~%[]*<>|\"`'-,=+@ a1é") });

test("formatCsvRow keeps cell boundaries and numbers, and neutralizes formulas", async () => {
  await fc.assert(
    fc.property(text, (input) => {
      const [[cell, number, empty]] = parse(formatCsvRow([input, -1.5, undefined]));
      expect(cell).not.toMatch(/^[=+\-@]/);
      expect([input.trim(), `'${input.trim()}`]).toContain(cell);
      expect([number, empty]).toEqual(["-1.5", ""]);
    }),
    PROPERTY_OPTIONS,
  );
});

test("escapeMarkdown escapes every special character, reversibly", async () => {
  await fc.assert(
    fc.property(text, (input) => {
      expect(escapeMarkdown(input).replace(/\\./g, "")).not.toMatch(/[\\`*_[\]<>|&~$#]/);
      expect(escapeMarkdown(input).replace(/\\(.)/g, "$1")).toBe(input);
    }),
    PROPERTY_OPTIONS,
  );
  expect(escapeMarkdown("www.a.test\nhttps://a.test")).toBe("www\\.a.test https\\://a.test");
});

test("escapeLatex leaves no command, group, comment, ligature or option from the input", async () => {
  await fc.assert(
    fc.property(text, (input) => {
      const tex = escapeLatex(input);
      expect(tex).not.toMatch(/^[[*]|--|''|,,/);
      expect(tex.replace(/\\text[a-z]+\{\}|\\[#$%&_{}]|\{\}/g, "")).not.toMatch(
        /[\\{}$&#^_~%<>|"`]/,
      );
    }),
    PROPERTY_OPTIONS,
  );
  expect(escapeLatex("\\input{a} 5%\n^^5c")).toBe(
    "\\textbackslash{}input\\{a\\} 5\\% \\textasciicircum{}\\textasciicircum{}5c",
  );
});
