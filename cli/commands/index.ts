/** The command table. Each command's module is imported only when it runs, to keep startup fast. */
import { Argument, Option } from "commander";
import { MAX_BEAM_WIDTH } from "../../kernels/engine.js";
import { AUTH_ROLES } from "../../storage/auth-tokens.js";
import * as options from "../options.js";
import type { HelpListName } from "../output/help-lists.js";
import type * as adminCommands from "./admin-commands.js";

export interface CommandSpec {
  name: string;
  summary: string;
  arguments?: Argument[];
  /** Whether it takes a positional directory as an alternative to `--out`. */
  takesDirectory?: boolean;
  options?: Option[];
  /** Lists appended to its help text. */
  helpLists?: HelpListName[];
  examples: string[];
  /** `run` takes the arguments, then the options. */
  loadModule(): Promise<{ run(...values: never[]): Promise<void> | void }>;
}

const { createInteger } = options;
const MAX_WORKERS = 1024;
const SWEEP_HELP_LISTS: HelpListName[] = ["Presets", "Datasets", "Methods", "Models"];

const createSweepArgument = (): Argument =>
  new Argument("[sweep]", "a YAML or JSON file, or one of the presets below");
const createModelArgument = (): Argument =>
  new Argument("<model>", "a model's directory, or a sweep's directory for its newest model");
const createAdminLoader = (name: keyof typeof adminCommands) => async () => ({
  run: (await import("./admin-commands.js"))[name],
});

export const COMMANDS: CommandSpec[] = [
  {
    name: "train",
    summary: "run a sweep on this machine, and print its results",
    arguments: [createSweepArgument()],
    helpLists: SWEEP_HELP_LISTS,
    options: [
      options.createOut("the sweep's directory; by default runs/NAME"),
      createInteger("--workers <count>", "by default one per core", 0, MAX_WORKERS).env(
        "SETNET_WORKERS",
      ),
      options.createEngine("auto"),
      ...options.createCoordinatorOptions(),
    ],
    examples: [
      "demo",
      "--train pairs.csv --unlabeled questions.txt --out my-parser",
      "--dataset geo --labeled 30,60 --method supervised,setnet --out runs/geo",
    ],
    loadModule: () => import("./train.js"),
  },
  {
    name: "coordinator",
    summary: "schedule tasks and store results until stopped, starting with an optional sweep",
    arguments: [createSweepArgument()],
    helpLists: SWEEP_HELP_LISTS,
    options: [
      options.createClusterOut(),
      ...options.createCoordinatorOptions(),
      options.createLogFormat(),
    ],
    examples: ["--port 7070", "paper --out runs/paper"],
    loadModule: () => import("./coordinator.js"),
  },
  {
    name: "worker",
    summary: "execute a coordinator's tasks, until stopped",
    arguments: [new Argument("[link]", "the join link; by default SETNET_JOIN, or that of --out")],
    options: [
      options.createClusterOut(),
      options.createEngine("auto"),
      new Option("--gpu <number>", "a GPU index from `setnet doctor`, or none").argParser((text) =>
        text === "none" ? text : options.createIntegerParser(MAX_WORKERS)(text),
      ),
      createInteger("--cores <count>", "low-priority CPU workers", 1, MAX_WORKERS).conflicts("gpu"),
      options.createLogFormat(),
    ],
    examples: ["--out runs/paper --gpu 1", '--cores 4 "https://HOST:7070/join#token=..."'],
    loadModule: () => import("./worker.js"),
  },
  {
    name: "submit",
    summary: "submit a sweep to a running coordinator",
    arguments: [createSweepArgument()],
    helpLists: SWEEP_HELP_LISTS,
    options: [options.createClusterOut(), ...options.createSweepOptions()],
    examples: ["study.yaml", "paper --method supervised --name baseline"],
    loadModule: () => import("./submit.js"),
  },
  {
    name: "status",
    summary: "show a directory's sweeps, workers and results",
    takesDirectory: true,
    options: [
      options.createClusterOut(),
      options.createJson(),
      createInteger("--watch [seconds]", "refresh until stopped", 1, 3600).preset("1"),
      ...options.createLinkOptions(),
    ],
    examples: ["--watch", "runs/demo --json", "--link"],
    loadModule: () => import("./status.js"),
  },
  {
    name: "dashboard",
    summary: "print the link to a running coordinator's dashboard, which holds the admin token",
    takesDirectory: true,
    options: [options.createClusterOut()],
    examples: ["--out runs/demo"],
    loadModule: createAdminLoader("printDashboardLink"),
  },
  {
    name: "tables",
    summary: "print a sweep's tables, finished or not, with the paper's figures for comparison",
    takesDirectory: true,
    options: [
      options.createOut("the sweep's directory"),
      options.createMetric(),
      new Option("--markdown", "print Markdown").conflicts(["json", "csv"]),
      options.createJson(),
      new Option("--csv", "print every point of the learning curves, as CSV").conflicts("json"),
    ],
    examples: ["runs/paper-full", "runs/paper-full --csv > curves.csv"],
    loadModule: () => import("./tables.js"),
  },
  {
    name: "report",
    summary: "write a sweep's results as one web page, with tables and plots for a paper",
    takesDirectory: true,
    options: [
      options.createOut("the sweep's directory"),
      options.createMetric(),
      createInteger("--mistakes <count>", "list this many errors, with utterances", 0, 1000),
      new Option("--to <dir>", "the output directory; by default the sweep's"),
    ],
    examples: ["runs/paper", "my-parser --mistakes 20"],
    loadModule: () => import("./report.js"),
  },
  {
    name: "pause",
    summary: "pause a sweep, freeing its workers for other sweeps",
    arguments: [new Argument("[name]", "the sweep; by default every unfinished one")],
    options: [options.createClusterOut()],
    examples: ["baseline"],
    loadModule: createAdminLoader("pauseSweeps"),
  },
  {
    name: "resume",
    summary: "resume a paused or cancelled sweep",
    arguments: [new Argument("[name]", "the sweep; by default every paused one")],
    options: [options.createClusterOut()],
    examples: ["baseline"],
    loadModule: createAdminLoader("resumeSweeps"),
  },
  {
    name: "cancel",
    summary: "stop a sweep, keeping its results and checkpoints",
    arguments: [new Argument("[name]", "the sweep; by default every unfinished one")],
    options: [options.createClusterOut()],
    examples: ["baseline"],
    loadModule: createAdminLoader("cancelSweeps"),
  },
  {
    name: "delete",
    summary: "delete a submitted sweep that has ended, with its results, models and checkpoints",
    arguments: [new Argument("<name>", "the sweep")],
    options: [options.createClusterOut()],
    examples: ["baseline"],
    loadModule: createAdminLoader("deleteSweep"),
  },
  {
    name: "rotate",
    summary: "replace a running coordinator's tokens, and revoke the old ones",
    arguments: [new Argument("[roles...]", "by default all roles").choices(AUTH_ROLES)],
    options: [options.createClusterOut()],
    examples: ["", "worker --out runs/paper"],
    loadModule: createAdminLoader("rotateTokens"),
  },
  {
    name: "parse",
    summary: "print the form of each utterance, one per line",
    arguments: [
      createModelArgument(),
      new Argument("[utterances...]", "by default the lines of stdin"),
    ],
    options: [
      options.createJson(),
      createInteger("--best <count>", "n-best size; by default 3", 1, MAX_BEAM_WIDTH).implies({
        json: true,
      }),
      new Option("--records <file>", "parse an MSParS file's questions").conflicts([
        "json",
        "best",
      ]),
      ...options.createSearchOptions(),
      options.createEngine(),
    ],
    examples: [
      'runs/demo "show me cabins with a sauna"',
      "my-parser --json --min-confidence 0.5 < questions.txt",
    ],
    loadModule: () => import("./parse.js"),
  },
  {
    name: "eval",
    summary: "evaluate a model on a file of pairs, and show its errors by category",
    arguments: [createModelArgument(), new Argument("<file>", "utterances and forms")],
    options: [
      options.createJson(),
      createInteger("--show <count>", "errors to print per category", 0, 1e6).default(5),
      ...options.createPairColumnOptions(),
      ...options.createSearchOptions(),
      options.createEngine(),
    ],
    examples: ["runs/geo data/geo/test.txt --json"],
    loadModule: () => import("./eval.js"),
  },
  {
    name: "serve",
    summary: "serve a model over HTTP, until stopped",
    arguments: [createModelArgument()],
    options: [
      options.createHost("the listen address; by default 127.0.0.1"),
      options.createPort("by default 8080; 0 takes a free one"),
      options.createRepeatable("--allow-host <name>", "also accept this Host header"),
      options.createRepeatable("--allow-origin <url>", "allow CORS requests from this origin"),
      ...options.createSearchOptions(),
      options.createEngine(),
      options.createLogFormat(),
    ],
    examples: ["my-parser --port 8080 --min-confidence 0.5"],
    loadModule: () => import("./serve.js"),
  },
  {
    name: "suggest",
    summary: "print the unlabeled utterances most worth labeling next, as CSV to fill in",
    arguments: [createModelArgument(), new Argument("<file>", "unlabeled utterances")],
    options: [
      createInteger("--count <number>", "how many utterances", 1, 1000).default(50),
      options.createUnlabeledColumn(),
      options.createJson(),
      options.createEngine(),
    ],
    examples: ["my-parser questions.txt --count 50 > to-label.csv"],
    loadModule: () => import("./suggest.js"),
  },
  {
    name: "codes",
    summary: "print a model's BPE merges as subword-nmt codes",
    arguments: [createModelArgument()],
    examples: ["runs/mspars-small > codes.txt"],
    loadModule: () => import("./codes.js"),
  },
  {
    name: "settings",
    summary: "list the settings that --set can change, with their ranges and defaults",
    options: [new Option("--markdown", "print Markdown")],
    examples: [""],
    loadModule: () => import("./settings.js"),
  },
  {
    name: "doctor",
    summary: "probe each engine: whether it works here, its speed, and how to enable it",
    options: [options.createJson()],
    examples: [""],
    loadModule: () => import("./doctor.js"),
  },
];

export const DATA_COMMANDS: CommandSpec[] = [
  {
    name: "check",
    summary: "validate your pairs: invalid rows, duplicates, conflicts, overlap and the lexicon",
    arguments: [new Argument("<files...>", "the training pairs")],
    options: [...options.createCustomDataOptions(), options.createJson()],
    examples: ["pairs.csv", "pairs.xlsx --test test.csv --unlabeled questions.txt --json"],
    loadModule: () => import("./data-check.js"),
  },
  {
    name: "fetch",
    summary: "download the benchmarks, to the cache or to a portable directory",
    arguments: [new Argument("[datasets...]", "by default those of the SETNet paper")],
    helpLists: ["Datasets"],
    options: options.createDownloadOptions(),
    examples: ["--data-dir data"],
    loadModule: () => import("./data-fetch.js"),
  },
];
