/** The coordinator's HTTP server: WebSockets, static pages and the API, all on one port. */
import type { FastifyError } from "fastify";
import { getErrorMessage, InputError } from "../../common/errors.js";
import type { Logger } from "../../common/logger.js";
import { registerAuthHook } from "../../http/auth.js";
import { createHttpServer, type HttpServer } from "../../http/create-server.js";
import type { ListenConfig } from "../../http/listen-config.js";
import { WebSocketRouter } from "../../http/websocket-router.js";
import { LIVE_FEED_PATH } from "../../protocol/api/live-feed.js";
import { FRAME_BYTES } from "../../protocol/wire/channel.js";
import { WORKER_SOCKET_PATH } from "../../protocol/wire/join-link.js";
import type { AuthRole, AuthTokens } from "../../storage/auth-tokens.js";
import type { Coordinator } from "../coordinator-api.js";
import { type WorkerAuthenticator, WorkerConnection } from "../worker-connection.js";
import { MAX_SWEEP_BYTES, registerAdminRoutes } from "./admin-routes.js";
import { type DashboardServices, registerDashboardRoutes } from "./dashboard-routes.js";
import { registerMetricsRoute } from "./prometheus-metrics.js";
import { registerStaticPages } from "./static-pages.js";

const SERVER_LIMITS = { maxBodyBytes: 1024 * 1024, maxInFlightBytes: 2 * MAX_SWEEP_BYTES };

interface CoordinatorServerOptions {
  listenConfig: ListenConfig;
  actions: Coordinator;
  dashboard: DashboardServices;
  tokenStore: { tokens: AuthTokens };
  authenticator: WorkerAuthenticator;
  log: Logger;
}

export class CoordinatorServer {
  private readonly httpServer: HttpServer;
  private readonly host: string;
  private readonly webSocketRouter: WebSocketRouter;

  constructor(options: CoordinatorServerOptions) {
    const { listenConfig, actions, dashboard, tokenStore, authenticator, log } = options;
    this.host = listenConfig.host;
    this.httpServer = createHttpServer(SERVER_LIMITS, listenConfig.certificate);
    const { app, connections } = this.httpServer;
    const sockets = (this.webSocketRouter = new WebSocketRouter(app, connections));
    registerAuthHook(app, listenConfig, tokenStore);
    app.setErrorHandler((error: FastifyError, _request, reply) => {
      const status = error instanceof InputError ? 400 : (error.statusCode ?? 500);
      if (status >= 500) log.error(`A request failed: ${error.message}`);
      return reply.code(status).send({ error: error.message });
    });
    app.register(async (api) => registerAdminRoutes(api, actions), { prefix: "/api" });
    app.register(async (api) => registerDashboardRoutes(api, dashboard), { prefix: "/api" });
    app.register(registerStaticPages);
    // A liveness probe. It is unauthenticated, so it reports no state.
    app.get("/healthz", { config: { access: "anyone" } }, async (_request, reply) =>
      reply.header("cache-control", "no-store").send("ok\n"),
    );
    registerMetricsRoute(app, () => actions.getStatus());
    // The live feed is one-way, so it accepts no payload.
    sockets.addRoute(app, LIVE_FEED_PATH, { access: "admin", maxPayload: 1 }, (socket) =>
      dashboard.feed.addSubscriber(socket),
    );
    const workerRoute = { access: "worker", maxPayload: FRAME_BYTES } as const;
    sockets.addRoute(app, WORKER_SOCKET_PATH, workerRoute, (socket, onAuthenticated) => {
      new WorkerConnection(socket, {
        ...authenticator,
        registerWorker(connection, hello) {
          onAuthenticated();
          return authenticator.registerWorker(connection, hello);
        },
      });
    });
  }

  /** Binds the first free port of `ports` (0 selects any), and returns it. */
  async listen(ports: number[]): Promise<number> {
    const { host } = this;
    const [port, ...fallbackPorts] = ports;
    try {
      return await this.httpServer.listen(host, port);
    } catch (error) {
      if (fallbackPorts.length > 0) return this.listen(fallbackPorts);
      const isBusy = (error as NodeJS.ErrnoException).code === "EADDRINUSE";
      throw new InputError(
        isBusy
          ? `Port ${port} on ${host} is in use. Stop what uses it, or choose another with --port.`
          : `Cannot listen on port ${port} of ${host}: ${getErrorMessage(error)}`,
      );
    }
  }

  /** Closes the WebSockets that authenticated with the token of `role`. */
  closeSocketsByRole(role: AuthRole): void {
    this.webSocketRouter.closeSocketsByRole(role);
  }

  async close(): Promise<void> {
    const { app, connections } = this.httpServer;
    // Fastify stops listening only after its hooks, and a worker may connect meanwhile.
    app.server.close();
    connections.closeAll();
    await app.close();
  }
}
