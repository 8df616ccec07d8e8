/** A finished run's files: model, predictions, loss history and, written last, its result. */
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import * as z from "zod";
import { InputError } from "../common/errors.js";
import type { SavedModel } from "../parser/model-config.js";
import {
  RESULTS_FORMAT_VERSION,
  type RunResult,
  type RunResultFields,
} from "../protocol/api/results.js";
import { type RunHistory, runHistorySchema } from "../protocol/api/run-history.js";
import {
  ignoreMissingFile,
  readVersionedJson,
  writeFileAtomically,
  writeJson,
} from "./atomic-files.js";
import { writeModel } from "./model-store.js";
import { RUNS_DIRECTORY, writeRunResult } from "./results-file.js";

export const MODELS_DIRECTORY = "models";

const predictionSchema = z.object({
  utterance: z.string(),
  gold: z.string(),
  predicted: z.string(),
  exact: z.boolean(),
  tree: z.boolean(),
  /** Whether the pair is absent from the labeled subset. */
  unseen: z.boolean(),
  /** For custom data: the features from which the confidence is computed. */
  doubts: z.array(z.number()).optional(),
});

export type Prediction = z.infer<typeof predictionSchema>;

export interface RunArtifacts {
  result: RunResultFields;
  model: SavedModel;
  predictions: Prediction[];
  /** Not stored. */
  devPredictions: Prediction[];
  history: RunHistory;
}

export async function writeRunArtifacts(
  directory: string,
  name: string,
  run: RunArtifacts,
): Promise<RunResult> {
  // Forward slashes on every platform, so that results are portable.
  const model = `${MODELS_DIRECTORY}/${name}`;
  const predictions = `${RUNS_DIRECTORY}/${name}/predictions.jsonl`;
  const losses = `${RUNS_DIRECTORY}/${name}/losses.json`;
  const format = RESULTS_FORMAT_VERSION;

  const weightsSha256 = await writeModel(join(directory, model), run.model);
  const lines = run.predictions.map((line) => `${JSON.stringify({ format, ...line })}\n`);
  await writeFileAtomically(join(directory, predictions), lines.join(""));
  await writeJson(join(directory, losses), { format, ...run.history });
  const result = { ...run.result, weightsSha256, model, predictions, losses };
  await writeRunResult(directory, name, result);
  return result;
}

/** Undefined if the file is missing. */
export function readRunHistory(
  directory: string,
  result: RunResult,
): Promise<RunHistory | undefined> {
  const hint = "Move it away: only the dashboard's charts of this run need it.";
  const path = join(directory, result.losses);
  return readVersionedJson(path, RESULTS_FORMAT_VERSION, runHistorySchema, hint);
}

/** Undefined if the file is missing, as when only `results.json` was copied. */
export async function readPredictions(
  directory: string,
  result: RunResult,
): Promise<Prediction[] | undefined> {
  const path = join(directory, result.predictions);
  const text = await ignoreMissingFile(readFile(path, "utf8"));
  try {
    return text
      ?.trimEnd()
      .split("\n")
      .map((line) => predictionSchema.parse(JSON.parse(line)));
  } catch {
    throw new InputError(`${path} is damaged. Move it away, and its run's gains get no interval.`);
  }
}
