/** Host allowlist and CORS policy of the parsing service. */
import cors from "@fastify/cors";
import type { FastifyInstance } from "fastify";
import { isIP, isIPv6 } from "node:net";
import { InputError } from "../../common/errors.js";
import { isAllowedHostAndOrigin } from "../../http/auth.js";
import { type ListenConfig, isLoopbackHost } from "../../http/listen-config.js";

export function createServiceListenConfig(
  host: string,
  allowedHosts: readonly string[],
): ListenConfig {
  const names = [host, ...allowedHosts].map((name) => name.toLowerCase());
  const invalidName = names.find((name) => !isIP(name) && !/^[\w.-]+$/.test(name));
  if (invalidName !== undefined) {
    throw new InputError(
      `A host is an address or a name, without a port (found "${invalidName}").`,
    );
  }
  // DNS rebinding needs a name, so beyond loopback any IP address is allowed.
  const isAllowedAddress = (name: string): boolean =>
    !isLoopbackHost(host) && (isIP(name) > 0 || name.startsWith("["));
  return {
    host,
    isAllowedHost: (name) => isLoopbackHost(name) || names.includes(name) || isAllowedAddress(name),
    getAddresses(port) {
      const origin = `http://${isIPv6(host) ? `[${host}]` : host}:${port}`;
      return { origin, publicOrigin: origin };
    },
  };
}

function parseOrigin(text: string): string {
  const url = URL.parse(text);
  if (url && url.href === `${url.origin}/`) return url.origin;
  throw new InputError(
    `An origin is an address without a path, such as https://app.example.org (found "${text}").`,
  );
}

export function registerCorsHook(
  app: FastifyInstance,
  listenConfig: ListenConfig,
  allowedOrigins: readonly string[],
): void {
  const origins = allowedOrigins.map(parseOrigin);
  // CORS headers alone would not stop a request from another origin from being processed.
  app.addHook("onRequest", async ({ headers: { host, origin } }, reply) => {
    reply.header("x-content-type-options", "nosniff");
    const isAllowedOrigin = origin !== undefined && origins.includes(origin);
    if (
      !isAllowedHostAndOrigin({ host, origin: isAllowedOrigin ? undefined : origin }, listenConfig)
    ) {
      return reply.code(403).send({
        error:
          "The request's Host or Origin is not this server. Admit it with --allow-host or --allow-origin.",
      });
    }
  });
  app.register(cors, { origin: origins, allowedHeaders: "content-type", maxAge: 600 });
}
