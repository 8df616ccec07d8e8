/** `npm start`: trains the demo sweep, then parses a few sentences. Its arguments go to `train`. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { ROOT } from "./root.js";
import "./setup.js";

const SENTENCES = [
  "show me quiet cabins with a sauna",
  "how many villas near the beach are there",
  "what are the cheapest hotels in city0",
  "find apartments without a garden",
];

const { values } = parseArgs({ options: { out: { type: "string" } }, strict: false });
const out = values.out ?? (process.env.SETNET_OUT || join("runs", "demo"));

const training = spawn(
  process.execPath,
  [join(ROOT, "dist/cli/main.js"), "train", "demo", "--out", out, ...process.argv.slice(2)],
  // The IPC channel makes training stop if this process is killed.
  { stdio: ["inherit", "inherit", "inherit", "ipc"] },
);
for (const signal of ["SIGINT", "SIGTERM"]) {
  process.on(signal, () => training.send("shutdown", () => undefined));
}
// Training receives the terminal's SIGHUP too, and ignores it under `nohup`.
process.on("SIGHUP", () => undefined);
const [code] = await once(training, "exit");
if (code !== 0 || values.help) process.exit(code ?? 1);

const { runs } = JSON.parse(readFileSync(join(out, "results.json"), "utf8"));
const best = runs.reduce((a, b) => (b.devAccuracy?.tree > (a.devAccuracy?.tree ?? -1) ? b : a));
const model = join(out, best.model);
const { loadParser } = await import("../dist/inference/load-model.js");
const { quoteShellArgument } = await import("../dist/common/shell-quote.js");
const parses = await (await loadParser(model)).parse(SENTENCES);

console.log(`\nThe ${best.method} model of ${best.labeled} labeled pairs parses:\n`);
SENTENCES.forEach((sentence, index) =>
  console.log(`  ${sentence}\n    ${parses[index].form ?? "no parse"}`),
);
console.log(
  `\nTry your own: npx setnet parse ${quoteShellArgument(model)} "list yurts with a piano"`,
);
