/** Expensive preprocessing steps. Each is a pure function that runs in the preprocessing thread. */
import { createHash } from "node:crypto";
import type { Range } from "../../common/range.js";
import { createCustomDataset } from "../../datasets/custom/create-dataset.js";
import type { Sweep } from "../../protocol/api/sweep.js";
import { createRunPlan, RecipeRunPlan } from "../../training/create-run-plan.js";
import type { Dataset } from "../../training/dataset.js";
import { computeRemainingFlops } from "../../training/plan-queries.js";
import { prepareRunInput } from "../../training/prepare-run-input.js";
import { createRecipeSnapshot, type RecipeSnapshot } from "../../training/recipe-snapshot.js";
import type { RunInput, RunRequest } from "../../training/run-plan.js";
import type { UploadedSweep } from "../sweep-file/uploaded-sweep.js";
import { hashPlan } from "./plan-hash.js";

const ID_LENGTH = 16;

export interface PlanSummary {
  id: string;
  settings: RunInput["settings"];
  totalSteps: number;
  totalFlops: number;
  stateSize: number;
  planHash: string;
}

export interface DataHashes {
  heldOut: string;
  whole: string;
}

export function hashToId(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, ID_LENGTH);
}

/** `idInputs` are the values other than the run input that determine the result. */
function summarizePlan(dataset: Dataset, request: RunRequest, idInputs: unknown[]): PlanSummary {
  const input = prepareRunInput(dataset, request);
  const settings = Object.entries(input.settings).sort(([a], [b]) => (a < b ? -1 : 1));
  const run = new RecipeRunPlan(input);
  // Constraints apply only to parses. Hashing them would change the ids of runs that 0.1.0 stored.
  const surface = input.surface && { ...input.surface, constraints: undefined };
  return {
    id: hashToId([{ ...input, settings, surface }, ...idInputs]),
    settings: input.settings,
    totalSteps: run.totalSteps,
    totalFlops: computeRemainingFlops(run, 0),
    stateSize: run.stateSize,
    planHash: hashPlan(run),
  };
}

function prepareDefinition(
  dataset: Dataset,
  request: RunRequest,
): { input: RunInput; snapshot: RecipeSnapshot } {
  const input = prepareRunInput(dataset, request);
  return { input, snapshot: createRecipeSnapshot(input) };
}

function hashDataset(dataset: Dataset): DataHashes {
  const { name, train, dev, test, vectors = [], codes = [], notation } = dataset;
  const { unlabeled, entities, schema, lexicon, unorderedOperators } = dataset;
  const customFields = notation ? [unlabeled, entities, schema, lexicon, unorderedOperators] : [];
  const heldOut = hashToId({ name, dev, test });
  return { heldOut, whole: hashToId([heldOut, train, [...vectors], ...customFields, ...codes]) };
}

/** An uploaded sweep file may list pairs, whose validation requires inferring their notation. */
async function readUploadedSweep(
  upload: UploadedSweep,
): Promise<{ sweep: Sweep; notices: string[] }> {
  // Imported on demand, since the file readers would slow every start of the thread.
  const { buildUploadedSweep } = await import("../sweep-file/uploaded-sweep.js");
  const notices: string[] = [];
  return { sweep: await buildUploadedSweep(upload, (notice) => notices.push(notice)), notices };
}

/** Sampling the batch requires the full recipe, which the main thread never builds. */
async function computeReferenceSketch(
  input: RunInput,
  weights: Float32Array[],
  step: number,
  shards: Range,
): Promise<Float32Array> {
  const { computeShardSketch } = await import("./reference-sketch.js");
  return computeShardSketch(createRunPlan(input), weights, step, shards);
}

export const PREPROCESS_OPERATIONS = {
  computeReferenceSketch,
  summarizePlan,
  prepareDefinition,
  hashDataset,
  createCustomDataset,
  readUploadedSweep,
};
