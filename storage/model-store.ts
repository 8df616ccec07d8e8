/** Reads and writes a model directory. Its imports are minimal, for `setnet parse`'s startup time. */
import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { InputError } from "../common/errors.js";
import { quoteShellArgument } from "../common/shell-quote.js";
import { type SavedModel, sortTensors } from "../parser/model-config.js";
import {
  ignoreMissingFile,
  isReadable,
  readVersionedJson,
  writeFileAtomically,
} from "./atomic-files.js";
import { MODEL_CONFIG_FILE, WEIGHTS_FILE } from "./model-file-names.js";
import {
  decodeModel,
  hashTensors,
  MODEL_FORMAT_VERSION,
  type ModelManifest,
} from "./model-format.js";
import { encodeSafetensors } from "./safetensors.js";
import { listSweepDirectories } from "./sweep-directories.js";

const RECOVERY_HINT = "Copy the model's directory again, or train it again.";

/** Returns `weightsSha256`: the hash of the tensors' bytes, in order. */
export async function writeModel(directory: string, model: SavedModel): Promise<string> {
  const { description, tensors } = model;
  const weightsSha256 = hashTensors(tensors, createHash("sha256"));
  const metadata = { setnetFormat: String(MODEL_FORMAT_VERSION) };
  const weights = encodeSafetensors({ tensors, metadata });
  await writeFileAtomically(join(directory, WEIGHTS_FILE), weights);
  const file: ModelManifest = { format: MODEL_FORMAT_VERSION, weightsSha256, description };
  // Not indented, which would triple what a browser downloads.
  await writeFileAtomically(join(directory, MODEL_CONFIG_FILE), `${JSON.stringify(file)}\n`);
  return weightsSha256;
}

/** `directory` is a model directory, or a sweep directory, whose newest model is read. */
export async function readModel(
  directory: string,
  onNotice?: (message: string) => void,
): Promise<SavedModel> {
  const model = await readModelDirectory(directory);
  if (model) return model;
  const models = await listModelDirectories(directory);
  const newest = models.at(-1);
  const ofSweep = newest && (await readModelDirectory(newest));
  if (!ofSweep) {
    throw new InputError(
      `There is no model in ${newest ?? directory}. ${await getMissingModelHint(directory)}`,
    );
  }
  if (models.length > 1) {
    onNotice?.(
      `Using ${newest}, the newest of ${models.length} models. To use another, name its directory in ${dirname(newest)}; \`setnet tables ${quoteShellArgument(directory)}\` compares them.`,
    );
  }
  return ofSweep;
}

export function isModelReadable(directory: string): Promise<boolean> {
  return isReadable(readModelDirectory(directory));
}

async function readModelDirectory(directory: string): Promise<SavedModel | undefined> {
  // `decodeModel` verifies the hash; the configuration is validated when the model is instantiated.
  const unchecked = { parse: (value: unknown) => value as ModelManifest };
  const configPath = join(directory, MODEL_CONFIG_FILE);
  const file = await readVersionedJson(configPath, MODEL_FORMAT_VERSION, unchecked, RECOVERY_HINT);
  if (!file) return undefined;
  const path = join(directory, WEIGHTS_FILE);
  const bytes = await ignoreMissingFile(readFile(path));
  if (!bytes) throw new InputError(`${path} is missing. ${RECOVERY_HINT}`);
  try {
    return decodeModel(file, bytes, createHash("sha256"), sortTensors);
  } catch (cause) {
    throw new InputError(`${path} is damaged. ${RECOVERY_HINT}`, { cause });
  }
}

/** Ordered from oldest to newest. */
async function listModelDirectories(sweepDirectory: string): Promise<string[]> {
  // Imported on demand, since its schemas take longer to load than a model does.
  const { readResults } = await import("./results-file.js");
  const { runs = [] } = (await readResults(sweepDirectory)) ?? {};
  return runs.map(({ model }) => join(sweepDirectory, model));
}

async function getMissingModelHint(directory: string): Promise<string> {
  if (directory.endsWith(".zip")) return "Unzip it, and name the directory that it holds.";
  const submitted: string[] = [];
  for (const sweep of (await listSweepDirectories(directory)).slice(1))
    if ((await listModelDirectories(sweep)).length > 0) submitted.push(sweep);
  return submitted.length > 0
    ? `Name one of the sweeps that were submitted to it: ${submitted.join(", ")}`
    : "Name a model's directory, or that of a sweep with a finished run.";
}
