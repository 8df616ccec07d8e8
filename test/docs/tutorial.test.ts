/** Runs the tutorial's `sh` blocks in order. A `text` block after one is what it must print. */
import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { ROOT } from "../../scripts/root.js";
import {
  CLEAN_ENV,
  CLI_PATH,
  occupyPort,
  readResultsFile,
  spawnSetnet,
  waitUntil,
} from "../helpers/cli.js";
import { createTemporaryDirectory } from "../helpers/temporary-files.js";

const FAST_TRAINING_FLAGS =
  "--set hidden=48 --set embedding=32 --set steps=300 --set members=1 --folds 2";
/** Replaces `npx setnet` with the checkout's CLI, and shortens training. */
const PRELUDE = `set -euo pipefail
npx() {
  shift
  if [ "$1" = train ]; then set -- "$@" ${FAST_TRAINING_FLAGS} --workers 1; fi
  node "$MAIN" "$@"
}`;

test("the tutorial's commands work, and print what it shows", { timeout: 300_000 }, async () => {
  const cwd = createTemporaryDirectory();
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(ROOT, join(cwd, "node_modules/setnet"), "junction");
  const { port, free } = await occupyPort();
  free();
  const page = readFileSync(join(ROOT, "docs/tutorial.md"), "utf8").replaceAll("8080", port);

  const outputs = [];
  for (const [, kind, code] of page.matchAll(/^```(\w+)\n([^]*?)^```$/gm)) {
    if (kind === "text") expect(outputs.at(-1)).toBe(code);
    if (kind !== "sh") continue;
    if (code.startsWith("npx setnet serve")) {
      const serving = spawnSetnet(code.trim().split(" ").slice(2), { cwd });
      await waitUntil(() => serving.stdout);
      continue;
    }
    const env = { ...CLEAN_ENV, MAIN: CLI_PATH, no_proxy: "127.0.0.1" };
    const running = promisify(execFile)("bash", ["-c", `${PRELUDE}\n${code}`], { cwd, env });
    outputs.push((await running).stdout);
  }

  const printed = outputs.join("");
  expect(printed).toMatch(/goldberg variations","form":null/);
  expect(printed).toContain(JSON.stringify('count(and(status(open), city("Bergen")))'));
  expect(readResultsFile(join(cwd, "my-parser")).runs.at(-1).labeled).toBe(123);
  const countLines = (name) => readFileSync(join(cwd, name), "utf8").split("\n").length;
  expect(countLines("forms.txt")).toBe(countLines("questions.txt"));
});
