import { execFileSync } from "node:child_process";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { quoteShellArgument } from "../../common/shell-quote.js";

test.skipIf(process.platform === "win32")("sh parses any quoted text as one argument", async () => {
  const text = fc.string({ unit: fc.constantFrom(..."ab /\\\n\"'$`!*~#(){}é"), maxLength: 6 });
  const texts = await fc.sample(text, { seed: 1, numRuns: 1000 });
  const script = `printf '%s\\0' ${texts.map(quoteShellArgument).join(" ")}`;
  const printed = execFileSync("sh", ["-c", script], { encoding: "utf8" });
  expect(printed.split("\0").slice(0, -1)).toEqual(texts);
});

test("a path is unquoted or double-quoted, which Windows also supports", () => {
  expect(["runs/geo-1", "C:\\My runs"].map(quoteShellArgument)).toEqual([
    "runs/geo-1",
    '"C:\\My runs"',
  ]);
});
