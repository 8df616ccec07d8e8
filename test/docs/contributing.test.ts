/** Follows CONTRIBUTING.md in a copy of the checkout. The first line of a block names its file. */
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../../scripts/root.js";
import { readResultsFile, spawnNode } from "../helpers/cli.js";
import { copyCheckout } from "../helpers/copy-checkout.js";

const page = readFileSync(join(ROOT, "CONTRIBUTING.md"), "utf8");

/** Each added line goes below the line above it. */
function applyDiff(text, diff) {
  const lines = text.split("\n");
  diff.forEach((line, index) => {
    if (!line.startsWith("+")) return;
    expect(lines).toContain(diff[index - 1].slice(1));
    lines.splice(lines.indexOf(diff[index - 1].slice(1)) + 1, 0, line.slice(1));
  });
  return lines.join("\n");
}

test("the example method, model and dataset train and parse", { timeout: 300_000 }, async () => {
  const cwd = copyCheckout();
  // Avoids recompiling the kernels.
  cpSync(join(ROOT, "dist/kernels"), join(cwd, "dist/kernels"), { recursive: true });
  for (const [, kind, name, code] of page.matchAll(/^```(ts|diff)\n\/\/ (.+)\n([^]*?)^```$/gm)) {
    const path = join(cwd, name);
    const text = kind === "ts" ? code : applyDiff(readFileSync(path, "utf8"), code.split("\n"));
    writeFileSync(path, text);
  }
  const runNode = async (...args) => {
    const { code, stdout, stderr } = await spawnNode(args, { cwd }).ended;
    expect(code, stderr).toBe(0);
    return stdout;
  };
  await runNode("scripts/build.js");

  const [train, parse] = [...page.matchAll(/^npx setnet (train|parse) .*$/gm)].map(([line]) =>
    line
      .match(/"[^"]*"|\S+/g)
      .slice(2)
      .map((word) => word.replaceAll('"', "")),
  );
  await runNode("dist/cli/main.js", ...train, "--workers", "1");
  const [result] = readResultsFile(join(cwd, "runs/sums")).runs;
  expect(result).toMatchObject({
    dataset: "sums",
    method: "word-dropout",
    settings: { model: "projected" },
  });
  expect(result.accuracy.tree).toBeGreaterThan(80);
  expect(page).toContain(`\`${(await runNode("dist/cli/main.js", ...parse)).trim()}\``);
  const standaloneExamples = [...page.matchAll(/^\| the \w+ +\| `(--.*)`/gm)];
  expect(standaloneExamples).toHaveLength(3);
  for (const [, flags] of standaloneExamples)
    await runNode(
      "dist/cli/main.js",
      "train",
      ...`${flags} --workers 1 --set maxSteps=2`.split(" "),
    );
  expect(await runNode("dist/cli/main.js", "train", "--help")).toMatch(
    /Datasets: .*sums.*\nMethods: .*word-dropout.*\nModels: .*projected/,
  );
});
