/** `npm run bench`: times setnet's engines and PyTorch on the same model, data and schedule. */
import { Command, InvalidArgumentError, Option } from "commander";
import { mkdtemp, rm } from "node:fs/promises";
import { cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { enableWideVectors } from "#dist/kernels/node/wasm-module.js";
import { InputError } from "#dist/common/errors.js";
import { createPytorchBackend, createSetnetBackend } from "./backends.js";
import { createBenchmarkCases } from "./cases.js";
import { createTablePrinter } from "./markdown-table.js";

const LOSS_TOLERANCE = 2e-3;
const GROUPS = ["steps", "labelling", "runs", "parsing", "full-size", "sweep"];

function parseCount(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Expected a positive integer.");
  return Number(text);
}

const options = new Command("npm run bench --")
  .addOption(new Option("--only <groups...>", "groups to run").choices(GROUPS).default(GROUPS))
  .option("--match <text>", "run only the cases whose title contains this text", "")
  .option("--engines <names...>", "by default blas and wasm")
  .option("--gpu", "time the GPU engines beside PyTorch on CUDA")
  .option("--rounds <count>", "measurements per back end", parseCount, 3)
  .addOption(
    new Option("--dataset <name>", "for runs, labelling and parsing; demo needs no files")
      .choices(["geo", "jobs", "atis", "demo"])
      .default("geo"),
  )
  .option("--labeled <count>", "number of labeled pairs", parseCount, 150)
  .option("--lines <count>", "sentences in the long parsing rows", parseCount, 100_000)
  .option("--sweep-steps <count>", "shorten each run of the sweep to this", parseCount, 0)
  .addOption(new Option("--data-dir <dir>", "directory of the datasets").env("SETNET_DATA_DIR"))
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse()
  .opts();

async function findBackends() {
  const engines = options.engines ?? (options.gpu ? ["webgpu", "tensorflow"] : ["blas", "wasm"]);
  const all = [await createPytorchBackend(options.gpu ? "cuda" : "cpu")];
  for (const engine of engines) all.push(await createSetnetBackend(engine));
  for (const { name, unavailableReason } of all)
    if (unavailableReason) console.error(`Leaving out ${name}: ${unavailableReason}`);
  if (all.slice(1).every(({ unavailableReason }) => unavailableReason))
    throw new InputError("None of the engines runs here, so nothing was measured.");
  return all.filter(({ unavailableReason }) => !unavailableReason);
}

async function compareBackends(backends, { measure }, rounds) {
  const results = new Map(backends.map((backend) => [backend, []]));
  for (let round = 0; round < rounds; round++) {
    for (const backend of backends) results.get(backend).push(await measure(backend));
  }
  return results;
}

/** Prints each back end's loss, and throws if they differ by LOSS_TOLERANCE or more. */
async function validateLossAgreement(backends, { title, prepare }) {
  const results = await compareBackends(backends, await prepare(), 1);
  const losses = [...results.values()].map(([{ loss }]) => loss);
  const lossList = losses.map((loss) => loss.toFixed(2)).join(", ");
  if (!losses.every((loss) => Math.abs(loss / losses[0] - 1) < LOSS_TOLERANCE))
    throw new Error(
      `${title}: expected losses within ${LOSS_TOLERANCE} (relative), got ${lossList}`,
    );
  console.log(`- Losses of ten steps without dropout, ${title}: ${lossList}`);
}

enableWideVectors();
const directory = await mkdtemp(join(tmpdir(), "setnet-bench-"));
try {
  const backends = await findBackends();
  const rows = createBenchmarkCases(options, directory);
  console.log(`- ${cpus()[0]?.model.trim()}, Node ${process.versions.node}`);
  for (const { name, description } of backends) console.log(`- ${name}: ${description}`);
  if (backends.length > 1 && !options.match)
    for (const row of rows.agreement) await validateLossAgreement(backends, row);
  console.log(`- The median of ${options.rounds}`);
  const printRow = createTablePrinter();
  for (const { title, prepare } of options.only.flatMap((group) => rows[group])) {
    if (!title.includes(options.match)) continue;
    const row = await prepare();
    printRow(title, row, await compareBackends(backends, row, options.rounds));
  }
} catch (error) {
  if (!(error instanceof InputError)) throw error;
  console.error(error.message);
  process.exitCode = 2;
} finally {
  await rm(directory, { recursive: true });
}
