/** Option parsers, and the options that several commands share. */
import { type Command, InvalidArgumentError, Option } from "commander";
import { InputError } from "../common/errors.js";
import { MAX_BEAM_WIDTH } from "../kernels/engine.js";
import { ENGINE_CHOICES } from "../kernels/node/select-engine.js";

/** Must match the default in deploy/cluster.config.js. */
const DEFAULT_CLUSTER_DIRECTORY = "runs/cluster";

export function createIntegerParser(max: number, min = 0): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`);
  };
}

function parseFraction(text: string): number {
  if (/^\d*\.?\d+$/.test(text) && Number(text) <= 1) return Number(text);
  throw new InvalidArgumentError("Give a number from 0 to 1, such as 0.5.");
}

const appendToArray = (value: string, previous: string[] = []): string[] => [...previous, value];

const appendToCommaList = (value: string, previous?: string): string =>
  previous === undefined ? value : `${previous},${value}`;

const ACCUMULATING_PARSERS = new Set<unknown>([appendToArray, appendToCommaList]);

/** Rejects a single-valued option given with two values, where commander would keep only the last. */
export function rejectConflictingRepeats(command: Command): void {
  const firstUses = new Map<string, string>();
  for (const option of command.options) {
    if (ACCUMULATING_PARSERS.has(option.parseArg)) continue;
    command.on(`option:${option.name()}`, (value?: string | null) => {
      const use = typeof value === "string" ? `${option.long} ${value}` : option.long!;
      const firstUse = firstUses.get(option.attributeName()) ?? use;
      firstUses.set(option.attributeName(), firstUse);
      if (firstUse === use) return;
      throw new InputError(
        `Expected one value for --${option.name().replace(/^no-/, "")}, but got both \`${firstUse}\` and \`${use}\`. Keep one.`,
      );
    });
  }
}

export const createInteger = (flags: string, help: string, min: number, max: number): Option =>
  new Option(flags, help).argParser(createIntegerParser(max, min));

export const createRepeatable = (flags: string, help: string): Option =>
  new Option(flags, `${help}; may be repeated`).argParser(appendToArray);

const createList = (flags: string, help: string): Option =>
  new Option(flags, help).argParser(appendToCommaList);

export const createHost = (help: string): Option =>
  new Option("--host <address>", help).env("SETNET_HOST");

export const createPort = (help: string): Option =>
  createInteger("--port <number>", help, 0, 65_535).env("SETNET_PORT");

export const createOut = (help: string): Option =>
  new Option("--out <dir>", help).env("SETNET_OUT");

export const createClusterOut = (): Option =>
  createOut("the coordinator's directory").default(DEFAULT_CLUSTER_DIRECTORY);

export const createJson = (): Option => new Option("--json", "print JSON");

export const createEngine = (defaultEngine?: string): Option =>
  new Option("--engine <name>", "the compute backend")
    .choices(ENGINE_CHOICES)
    .env("SETNET_ENGINE")
    .default(defaultEngine);

export const createMetric = (): Option =>
  new Option("--metric <name>", "the accuracy metric").choices(["tree", "exact"]).default("tree");

export const createLogFormat = (): Option =>
  new Option("--log-format <name>", "the format of log lines")
    .choices(["text", "json"])
    .env("SETNET_LOG_FORMAT")
    .default("text");

export const createUnlabeledColumn = (): Option =>
  new Option("--unlabeled-column <name>", "the unlabeled file's column, by name or number");

export const createPairColumnOptions = (): Option[] => [
  new Option("--utterance-column <name>", "the utterances' column, by name or number"),
  new Option("--form-column <name>", "the forms' column, by name or number"),
];

export const createLinkOptions = (): Option[] => [
  new Option("--link", "print the join link, which holds a token, to a pipe or a file too"),
  new Option("--no-link", "print no token, not even to a terminal").env("SETNET_NO_LINK"),
];

export const createSearchOptions = (): Option[] => [
  createInteger("--beam <width>", "1 is fastest; by default the model's", 1, MAX_BEAM_WIDTH),
  new Option(
    "--min-confidence <fraction>",
    "return no parse below this confidence; 0 is off, and the default is the model's",
  ).argParser(parseFraction),
];

export const createCustomDataOptions = (): Option[] => [
  new Option("--unlabeled <file>", "utterances without forms, such as a log"),
  createRepeatable("--dev <file>", "pairs that calibrate the confidence"),
  createRepeatable("--test <file>", "pairs used only for evaluation"),
  new Option("--entities <file>", "entity names, each with an optional type and value"),
  new Option("--schema <file>", "output tokens beyond those of the pairs"),
  new Option("--lexicon <file>", "phrases, and the token that each maps to"),
  createList("--unordered <names>", "commutative operators; by default and,or,comma"),
  ...createPairColumnOptions(),
  createUnlabeledColumn(),
];

export const createSweepOptions = (): Option[] => [
  createRepeatable("--train <file>", "your own pairs: CSV, TSV, JSON, xlsx, or UTTERANCES,FORMS"),
  ...createCustomDataOptions(),
  new Option("--folds <count>", "cross-validation folds of your pairs; 0 needs --test or --dev"),
  createList("--dataset <names>", "of the datasets below, comma-separated"),
  createList("--labeled <sizes>", "numbers of labeled pairs, or all"),
  createList("--method <names>", "of the methods below"),
  createList("--model <kinds>", "of the models below"),
  createList("--seed <numbers>", "one run for each seed"),
  createRepeatable("--set <key=values>", "override one of `setnet settings`"),
  new Option("--codes <file>", "subword-nmt BPE codes, instead of learned merges"),
  new Option("--name <name>", "the sweep's name"),
  new Option("--split <mode>", "data parallelism within a step: auto, always or never"),
  new Option("--reproducible", "use arithmetic that is bit-identical on every machine"),
  new Option("--score-on <pairs>", "test, or for tuning dev or held-out (training pairs)"),
];

export const createDownloadOptions = (): Option[] => [
  new Option("--data-dir <dir>", "use instead of the download cache").env("SETNET_DATA_DIR"),
  new Option("--mirror <url>", "download from this copy of a data directory").env("SETNET_MIRROR"),
];

/** The options of the commands that start a coordinator. */
export const createCoordinatorOptions = (): Option[] => [
  ...createLinkOptions(),
  ...createSweepOptions(),
  ...createDownloadOptions(),
  new Option("--embeddings <file>", "initial GloVe or word2vec vectors").env("SETNET_EMBEDDINGS"),
  createHost("the listen address; 0.0.0.0 lets other machines join, over TLS"),
  createPort("by default the directory's last port, or a free one"),
  new Option("--tls-cert <file>", "a PEM certificate; by default self-signed").env(
    "SETNET_TLS_CERT",
  ),
  new Option("--tls-key <file>", "its PEM key").env("SETNET_TLS_KEY"),
  new Option("--public-url <url>", "a reverse proxy's URL, for links").env("SETNET_PUBLIC_URL"),
];
