/** A Fastify server with connection and body limits, shared by the coordinator and `serve`. */
import Fastify, { type FastifyInstance } from "fastify";
import type { AddressInfo } from "node:net";
import type { ZodType } from "zod";
import { InputError } from "../common/errors.js";
import type { TlsCertificate } from "../storage/tls-certificate.js";
import { registerBodyLimits } from "./body-limits.js";
import { ConnectionTracker, MAX_PENDING_CONNECTIONS } from "./connection-tracker.js";

interface HttpServerLimits {
  /** Default for routes without a `bodyLimit`. */
  maxBodyBytes: number;
  /** Total size of all incomplete request bodies. */
  maxInFlightBytes: number;
}

export interface HttpServer {
  app: FastifyInstance;
  connections: ConnectionTracker;
  /** Returns the bound port. Port 0 selects a free one. */
  listen(host: string, port: number): Promise<number>;
}

export function createHttpServer(
  limits: HttpServerLimits,
  certificate?: TlsCertificate,
): HttpServer {
  const app = Fastify({ bodyLimit: limits.maxBodyBytes, https: certificate ?? null });
  const connections = new ConnectionTracker(app);
  registerBodyLimits(app, connections, limits.maxInFlightBytes);
  return {
    app,
    connections,
    async listen(host, port) {
      // For `localhost`, Fastify would start a second server without these limits.
      const address = host.toLowerCase() === "localhost" ? "127.0.0.1" : host;
      await app.listen({ host: address, port, backlog: MAX_PENDING_CONNECTIONS });
      return (app.server.address() as AddressInfo).port;
    },
  };
}

/** Validates a request's body or query. Throws `InputError` with `usage` as its message. */
export function validateRequest<Value>(
  schema: ZodType<Value>,
  value: unknown,
  usage: string,
): Value {
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new InputError(usage);
  return parsed.data;
}
