import type { FastifyError, FastifyInstance } from "fastify";
import { z } from "zod";
import { InputError } from "../../common/errors.js";
import { validateArgument, parseOptionsSchema } from "../option-schemas.js";
import type { SearchOptions } from "../public-types.js";
import { QueueFullError, type DynamicBatcher } from "./dynamic-batcher.js";

export const MAX_BODY_BYTES = 1_000_000;
const MAX_UTTERANCES = 1000;

const USAGE = 'POST /parse takes JSON: {"utterance": "..."} or {"utterances": ["..."]}';
const MESSAGES_BY_STATUS: Record<number, string> = {
  404: `There is no such route. GET /health tells the server's state, and ${USAGE}.`,
  413: `The request is larger than the limit of ${MAX_BODY_BYTES / 1e6} MB.`,
  415: `Send the header Content-Type: application/json. ${USAGE}.`,
};

const requestSchema = parseOptionsSchema
  .extend({
    utterance: z.string("give a string").optional(),
    utterances: z
      .array(z.string(), "give a list of strings")
      .max(MAX_UTTERANCES, `the limit is ${MAX_UTTERANCES} a request`)
      .optional(),
  })
  .refine((body) => (body.utterance === undefined) !== (body.utterances === undefined), USAGE);

function getHttpStatus(error: FastifyError): number {
  if (error instanceof QueueFullError) return 503;
  return error instanceof InputError ? 400 : (error.statusCode ?? 500);
}

export function registerParseRoutes(
  app: FastifyInstance,
  batcher: DynamicBatcher,
  defaults: SearchOptions,
  onError?: (error: Error) => void,
): void {
  // A cross-origin text/plain request needs no CORS preflight.
  app.removeContentTypeParser("text/plain");
  app.setNotFoundHandler((_request, reply) =>
    reply.code(404).send({ error: MESSAGES_BY_STATUS[404] }),
  );
  app.setErrorHandler((error: FastifyError, _request, reply) => {
    const status = getHttpStatus(error);
    if (status === 503) reply.header("retry-after", 1);
    if (status === 500 && error.name !== "AbortError") onError?.(error);
    return reply.code(status).send({ error: MESSAGES_BY_STATUS[status] ?? error.message });
  });

  app.get("/health", async () => ({ status: "ok", ...batcher.stats }));
  app.post("/parse", async ({ body }, reply) => {
    const { utterance, utterances, ...options } = validateArgument(requestSchema, body, "request");
    const disconnect = new AbortController();
    reply.raw.once("close", () => reply.raw.writableEnded || disconnect.abort());
    const texts = utterances ?? [utterance!];
    const results = await batcher.parse(texts, { ...defaults, ...options }, disconnect.signal);
    return utterances ? { results } : results[0];
  });
}
