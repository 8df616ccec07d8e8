/** Routes that the dashboard uses in addition to the admin API. */
import { open } from "node:fs/promises";
import { join } from "node:path";
import type { FastifyInstance } from "fastify";
import * as z from "zod";
import { InputError } from "../../common/errors.js";
import {
  MAX_INSPECTED_UTTERANCE_LENGTH,
  MAX_SWEEP_FILE_LENGTH,
} from "../../protocol/api/inspection.js";
import { MODEL_CONFIG_FILE, WEIGHTS_FILE } from "../../storage/model-file-names.js";
import type { Coordinator } from "../coordinator-api.js";
import { validateRequest } from "../../http/create-server.js";
import { runPreprocessing } from "../../experiments/preprocessing/preprocess-client.js";
import { ignoreMissingFile } from "../../storage/atomic-files.js";
import {
  listPresetSummaries,
  uploadedSweepSchema,
} from "../../experiments/sweep-file/uploaded-sweep.js";
import type { LiveFeed } from "./live-feed.js";
import type { ModelInspector } from "../../inference/inspector/inspector-api.js";
import type { RunLookup } from "./run-lookup.js";

/** A character takes up to six bytes in JSON. */
const MAX_UPLOAD_BYTES = 6 * MAX_SWEEP_FILE_LENGTH + 4096;

const parseRequestSchema = z.strictObject({
  utterance: z.string().max(MAX_INSPECTED_UTTERANCE_LENGTH),
});
const mispredictionQuerySchema = z.strictObject({
  kind: z.string().optional(),
  page: z.coerce.number().int().nonnegative().default(0),
});
const modelFileNameSchema = z.enum([MODEL_CONFIG_FILE, WEIGHTS_FILE]);

type RunRoute = { Params: { id: string; file?: string } };

export interface DashboardServices {
  submitSweep: Coordinator["submitSweep"];
  feed: LiveFeed;
  runLookup: RunLookup;
  inspector?: ModelInspector;
  /** Aborts when the coordinator stops. */
  signal: AbortSignal;
}

export function registerDashboardRoutes(api: FastifyInstance, services: DashboardServices): void {
  const { submitSweep, runLookup, signal } = services;
  const getInspector = (): ModelInspector => {
    if (!services.inspector)
      throw new InputError("This coordinator was started with no inspector.");
    return services.inspector;
  };

  api.get("/presets", async () => listPresetSummaries());
  api.post("/sweep-files", { bodyLimit: MAX_UPLOAD_BYTES }, async ({ body }) => {
    const usage = `Send {"preset": NAME}, or {"text": YAML} of up to ${MAX_SWEEP_FILE_LENGTH} characters.`;
    const upload = validateRequest(uploadedSweepSchema, body, usage);
    const { sweep, notices } = await runPreprocessing("readUploadedSweep", [upload], signal);
    return { sweep: await submitSweep(sweep), notices };
  });

  api.get("/earlier-runs", async () => runLookup.listPreviousRuns());
  api.get<RunRoute>("/runs/:id", async ({ params }) => runLookup.getRunDetail(params.id));
  api.get<RunRoute>("/runs/:id/mistakes", async ({ params, query }) => {
    const usage = "Expected the optional query parameters kind=KIND and page=N.";
    const filter = validateRequest(mispredictionQuerySchema, query, usage);
    return getInspector().listMispredictions(await runLookup.getResultWithModel(params.id), filter);
  });
  api.post<RunRoute>("/runs/:id/parse", async ({ params, body }) => {
    const usage = `Send {"utterance": TEXT}, of up to ${MAX_INSPECTED_UTTERANCE_LENGTH} characters.`;
    const { utterance } = validateRequest(parseRequestSchema, body, usage);
    return getInspector().parseUtterance(await runLookup.getResultWithModel(params.id), utterance);
  });
  api.get<RunRoute>("/runs/:id/model/:file", async ({ params }, reply) => {
    const usage = `A model's files are ${modelFileNameSchema.options.join(" and ")}.`;
    const name = validateRequest(modelFileNameSchema, params.file, usage);
    const { sweepDirectory, result } = await runLookup.getResultWithModel(params.id);
    const file = await ignoreMissingFile(open(join(sweepDirectory, result.model, name)));
    if (!file) throw new InputError(`${name} is missing. Submit its sweep to train it again.`);
    return reply.type("application/octet-stream").send(file.createReadStream());
  });
}
