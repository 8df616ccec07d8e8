/**
 * Validates request bodies as they stream in, so that an invalid one is rejected before it is
 * buffered.
 */
import { Readable } from "node:stream";
import type { FastifyInstance, FastifyRequest } from "fastify";
import { MIN_PROGRESS_BYTES, type ConnectionTracker } from "./connection-tracker.js";

export const MAX_JSON_DEPTH = 32;
/** `{},` is 3 bytes on the wire and 60 on the heap, so a byte limit alone does not bound memory. */
const BODY_BYTES_PER_JSON_VALUE = 32;

const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] =
  Buffer.from('"\\,[]{}');

function createHttpError(statusCode: number, message: string): Error {
  return Object.assign(new Error(message), { statusCode });
}

/** Tracks the nesting depth and value count of streamed JSON without parsing it. */
export class JsonLimitValidator {
  private depth = 0;
  private valueCount = 0;
  private inString = false;
  private isEscaped = false;

  constructor(private readonly maxValues: number) {}

  scanChunk(chunk: Uint8Array): void {
    for (let index = 0; index < chunk.length; index++) {
      const byte = chunk[index];
      if (this.isEscaped) this.isEscaped = false;
      else if (byte === QUOTE) this.inString = !this.inString;
      else if (this.inString) this.isEscaped = byte === BACKSLASH;
      else if (byte === COMMA) this.valueCount++;
      else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) this.depth--;
      else if (byte === OPEN_LIST || byte === OPEN_OBJECT) {
        this.valueCount++;
        if (++this.depth > MAX_JSON_DEPTH)
          throw createHttpError(400, `The JSON body is nested more than ${MAX_JSON_DEPTH} deep.`);
      }
    }
    if (this.valueCount > this.maxValues)
      throw createHttpError(400, `The JSON body holds more than ${this.maxValues} values.`);
  }
}

/** `maxInFlightBytes` bounds the total size of incomplete bodies over all connections. */
export function registerBodyLimits(
  app: FastifyInstance,
  connections: ConnectionTracker,
  maxInFlightBytes: number,
): void {
  let inFlightBytes = 0;

  async function* limitBody(request: FastifyRequest, body: Readable): AsyncGenerator<Buffer> {
    const { bodyLimit } = request.routeOptions;
    const isJson = /json/i.test(request.headers["content-type"] ?? "");
    const validator = new JsonLimitValidator(Math.floor(bodyLimit / BODY_BYTES_PER_JSON_VALUE));
    let bytes = 0;
    try {
      // Destroying `body` would close the connection before the error response is sent.
      for await (const chunk of body.iterator({ destroyOnReturn: false })) {
        if ((bytes % MIN_PROGRESS_BYTES) + chunk.length >= MIN_PROGRESS_BYTES)
          connections.resetTimeout(request.socket);
        bytes += chunk.length;
        inFlightBytes += chunk.length;
        if (bytes > bodyLimit) throw createHttpError(413, `The body exceeds ${bodyLimit} bytes.`);
        if (inFlightBytes > maxInFlightBytes)
          throw createHttpError(503, `Concurrent request bodies exceed ${maxInFlightBytes} bytes.`);
        if (isJson) validator.scanChunk(chunk);
        yield chunk;
      }
    } finally {
      inFlightBytes -= bytes;
    }
  }

  app.addHook("preParsing", async (request, _reply, body) =>
    Readable.from(limitBody(request, body)),
  );
}
