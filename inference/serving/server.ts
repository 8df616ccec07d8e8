import { getErrorMessage, InputError } from "../../common/errors.js";
import { createHttpServer } from "../../http/create-server.js";
import {
  callbackSchema,
  loadOptionsSchema,
  portSchema,
  stringListSchema,
  stringSchema,
} from "../argument-schemas.js";
import { loadParser, type LoadOptions } from "../load-model.js";
import { createOptionsSchema, searchOptionsSchema, validateArgument } from "../option-schemas.js";
import type { SearchOptions } from "../public-types.js";
import { createServiceListenConfig, registerCorsHook } from "./cors.js";
import { DynamicBatcher } from "./dynamic-batcher.js";
import { MAX_BODY_BYTES, registerParseRoutes } from "./routes.js";

const SERVER_LIMITS = { maxBodyBytes: MAX_BODY_BYTES, maxInFlightBytes: 64 * MAX_BODY_BYTES };
/** How long `close` lets open requests finish. */
const SHUTDOWN_TIMEOUT_MS = 5_000;

/** `beam` and `minConfidence` are defaults, which a request may override. */
export interface ServeOptions extends LoadOptions, SearchOptions {
  /** By default 127.0.0.1. The service has neither TLS nor authentication. */
  host?: string;
  /** By default 8080. With 0, any free port. */
  port?: number;
  /** Additional names accepted in the Host header, such as that of a reverse proxy. */
  allowHost?: readonly string[];
  /** Origins allowed by CORS, such as `https://app.example.org`. */
  allowOrigin?: readonly string[];
  /** Called for each internal error (HTTP 500). */
  onError?(error: Error): void;
}

const serveOptionsSchema = createOptionsSchema({
  ...loadOptionsSchema.shape,
  ...searchOptionsSchema.shape,
  host: stringSchema,
  port: portSchema,
  allowHost: stringListSchema,
  allowOrigin: stringListSchema,
  onError: callbackSchema,
});

export interface Service {
  url: string;
  /** Completes in-flight requests, then releases the port. */
  close(): Promise<void>;
}

/**
 * Serves `POST /parse` and `GET /health`. Resolves once the model is loaded and the port is bound.
 */
export async function serve(model: string | URL, options: ServeOptions = {}): Promise<Service> {
  validateArgument(serveOptionsSchema, options, "options");
  const { host = "127.0.0.1", port = 8080, beam, minConfidence, engine, onNotice } = options;
  const listenConfig = createServiceListenConfig(host, options.allowHost ?? []);
  const { app, connections, listen } = createHttpServer(SERVER_LIMITS);
  registerCorsHook(app, listenConfig, options.allowOrigin ?? []);
  const parser = await loadParser(model, { engine, onNotice });
  registerParseRoutes(app, new DynamicBatcher(parser), { beam, minConfidence }, options.onError);
  const boundPort = await listen(host, port).catch((error: unknown) => {
    throw new InputError(
      `Cannot serve: ${getErrorMessage(error)}. Choose another --port or --host.`,
    );
  });
  return {
    url: listenConfig.getAddresses(boundPort).origin,
    async close() {
      const deadline = setTimeout(() => connections.closeAll(), SHUTDOWN_TIMEOUT_MS);
      await app.close().finally(() => clearTimeout(deadline));
    },
  };
}
