/** Host/Origin validation and bearer-token authentication for all HTTP and WebSocket routes. */
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { createHash, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import type { AuthRole, AuthTokens } from "../storage/auth-tokens.js";
import type { ListenConfig } from "./listen-config.js";

declare module "fastify" {
  interface FastifyContextConfig {
    /** The role whose token is accepted in addition to the admin token. Default: "admin". */
    access?: AuthRole | "anyone";
  }
}

/** Constant-time comparison. */
export function tokensEqual(providedToken: string, token: string): boolean {
  const sha256 = (text: string): Buffer => createHash("sha256").update(text).digest();
  return timingSafeEqual(sha256(providedToken), sha256(token));
}

/**
 * Rejects cross-site requests (by `Origin`) and DNS rebinding (by `Host`). The port is not compared,
 * so that tunnels work.
 */
export function isAllowedHostAndOrigin(
  { host, origin }: IncomingHttpHeaders,
  listenConfig: ListenConfig,
): boolean {
  const url = URL.parse(`${listenConfig.certificate ? "https" : "http"}://${host}`);
  if (!host || !url || !listenConfig.isAllowedHost(url.hostname)) return false;
  return origin === undefined || origin === url.origin || origin === listenConfig.publicOrigin;
}

/** Applies to every route of `app`, including later ones, before the request body is read. */
export function registerAuthHook(
  app: FastifyInstance,
  listenConfig: ListenConfig,
  tokenStore: { tokens: AuthTokens },
): void {
  async function authorize(request: FastifyRequest, reply: FastifyReply): Promise<void> {
    const { headers, routeOptions } = request;
    if (!isAllowedHostAndOrigin(headers, listenConfig)) {
      return reply.code(403).send({
        error:
          "The request's Host or Origin is not this coordinator. To reach it by another name, start it with --public-url.",
      });
    }
    const { access = "admin" } = routeOptions.config;
    // A worker authenticates later, in its hello message.
    if (access === "anyone" || access === "worker") return;
    reply.header("cache-control", "no-store");
    const providedToken = extractBearerToken(headers);
    const { tokens } = tokenStore;
    const acceptedTokens = [tokens[`${access}Token`], tokens.adminToken];
    if (acceptedTokens.some((token) => tokensEqual(providedToken, token))) return;
    return reply.code(401).send({ error: `This needs the coordinator's ${access} token.` });
  }
  app.addHook("onRequest", authorize);
  // The token may have been rotated while the body arrived.
  app.addHook("preHandler", authorize);
}

/** A browser cannot set WebSocket headers, so it passes the token as a subprotocol. */
function extractBearerToken(headers: IncomingHttpHeaders): string {
  const match =
    /^Bearer (.+)$/i.exec(headers.authorization ?? "") ??
    /(?:^|[ ,])bearer\.([\w-]+)/.exec(headers["sec-websocket-protocol"] ?? "");
  return match?.[1] ?? "";
}
