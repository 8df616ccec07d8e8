/** Loads the demo, or a benchmark from a data directory or the user's cache. */
import envPaths from "env-paths";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { createUnknownNameError } from "../../common/did-you-mean.js";
import { InputError } from "../../common/errors.js";
import { quoteShellArgument } from "../../common/shell-quote.js";
import { createLanguage } from "../../parser/notation/language.js";
import { splitAtSpaces } from "../../parser/tokens.js";
import type { Dataset } from "../../training/dataset.js";
import { readPairs } from "../formats/pair-file.js";
import { readTextFile } from "../formats/text-file.js";
import type { BenchmarkDefinition, PinnedFile } from "./definition.js";
import { type DownloadOptions, ensureDownloaded, matchesPinnedHash } from "./download.js";
import { DATASET_NAMES, DATASETS } from "./registry.js";

export interface LoadDatasetOptions extends DownloadOptions {
  /** Holds `geo/train.txt` and so on. Without it, the benchmarks are downloaded to the cache. */
  dataDir?: string;
}

const PRETOKENIZED_LANGUAGE = {
  tokenizeUtterance: splitAtSpaces,
  parseForm(form: string): string[] {
    // Called only to validate brackets and length.
    createLanguage({ unorderedOperators: [] }).parseForm(form);
    return splitAtSpaces(form);
  },
};

/** SHA-256 of the rows' tokens, which is independent of whitespace. */
function computeContentHash(rows: string[][]): string {
  const tokens = rows.map((cells) => cells.map(splitAtSpaces));
  return createHash("sha256").update(JSON.stringify(tokens)).digest("hex");
}

/** Rejects a file that differs from the published one, whose scores would not be comparable. */
export async function loadDataset(
  name: string,
  options: LoadDatasetOptions = {},
): Promise<Dataset> {
  const { sources, loadSplits, ...config } = getBenchmarkDefinition(name);
  const directory = options.dataDir ?? (await fetchBenchmarks([name], options));
  for (const source of sources) validateDataDirectory(directory, source);
  const language = config.entityRule ? createLanguage(config) : PRETOKENIZED_LANGUAGE;
  const hint = `\`setnet data fetch ${name} --data-dir ${quoteShellArgument(directory)}\` gets the published file.`;

  async function readVerified<Item>(
    source: PinnedFile,
    read: (path: string) => Promise<Item[]>,
    getCells: (item: Item) => string[],
  ): Promise<Item[]> {
    const path = join(directory, source.file);
    const items = await read(path).catch((error: unknown) => {
      throw error instanceof InputError ? new InputError(`${error.message} ${hint}`) : error;
    });
    if (matchesPinnedHash(source, await readFile(path))) return items;
    if (computeContentHash(items.map(getCells)) === source.contentSha256) return items;
    throw new InputError(
      `${path} does not match the pinned hash of ${name}. ${hint} To train on your own version, pass it with --train in place of the benchmark.`,
    );
  }

  const data = await loadSplits({
    async readPairs(source) {
      const pairs = await readVerified(
        source,
        (path) => readPairs(path, language),
        ({ text, type = "" }) => [text.utterance, text.form, type],
      );
      return pairs.map(({ utterance, form, type }) => ({ utterance, form, ...(type && { type }) }));
    },
    async readLines(source) {
      const lines = await readVerified(source, readNonEmptyLines, (line) => [line]);
      return lines.flatMap((line) => language.tokenizeUtterance(line).join(" ") || []);
    },
  });
  return { name, ...data, ...config };
}

async function readNonEmptyLines(path: string): Promise<string[]> {
  return (await readTextFile(path)).split("\n").filter((line) => line.trim());
}

/** Downloads the named benchmarks to `dataDir` or else the cache, and returns that directory. */
export async function fetchBenchmarks(
  names: string[],
  options: LoadDatasetOptions,
): Promise<string> {
  const directory = options.dataDir ?? join(envPaths("setnet", { suffix: "" }).cache, "data");
  const sources = names.flatMap((name) => getBenchmarkDefinition(name).sources);
  for (const source of sources) validateDataDirectory(directory, source);
  for (const source of sources) await ensureDownloaded(source, directory, options);
  return directory;
}

/** Rejects `--data-dir data/geo`, for which the usual hint would download a copy to `geo/geo`. */
function validateDataDirectory(directory: string, { file }: PinnedFile): void {
  const parent = join(directory, "..");
  if (!DATASETS.has(basename(resolve(directory)))) return;
  if (!existsSync(join(directory, file)) && existsSync(join(parent, file))) {
    throw new InputError(
      `${directory} is one level too deep: the data directory must contain ${file}. Use --data-dir ${quoteShellArgument(parent)}.`,
    );
  }
}

function getBenchmarkDefinition(name: string): BenchmarkDefinition {
  const dataset = DATASETS.get(name);
  if (!dataset) throw createUnknownNameError("dataset", name, DATASET_NAMES);
  return dataset;
}
