/**
 * WebSocket endpoints as Fastify routes, so that upgrades pass the same hooks as other requests.
 * @fastify/websocket has no per-route `maxPayload`, and its upgrades bypass `ConnectionTracker`.
 */
import { ServerResponse, type IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import type { FastifyInstance } from "fastify";
import { WebSocketServer, type WebSocket } from "ws";
import type { AuthRole } from "../storage/auth-tokens.js";
import type { ConnectionTracker } from "./connection-tracker.js";

/** Total bytes accepted on a worker's socket before it authenticates. */
export const MAX_PRE_AUTH_BYTES = 16 * 1024;

interface WebSocketRoute {
  /** The admin token is in the upgrade request; the worker token is in the first message. */
  access: AuthRole;
  maxPayload: number;
}

/**
 * The pre-auth size limit and timeout apply to a worker's socket until `onAuthenticated` is called.
 */
type OpenHandler = (socket: WebSocket, onAuthenticated: () => void) => void;

export class WebSocketRouter {
  /** For each upgrade request, the bytes that were read after its headers. */
  private readonly upgradeHeads = new WeakMap<IncomingMessage, Buffer>();
  private readonly routes: { access: AuthRole; server: WebSocketServer }[] = [];

  constructor(
    { server }: FastifyInstance,
    private readonly connections: ConnectionTracker,
  ) {
    server.on("upgrade", (request, _socket, head) => {
      const { socket } = request;
      socket.on("error", () => {});
      const response = new ServerResponse(request);
      try {
        response.assignSocket(socket);
      } catch {
        // A pipelined request on this connection is still awaiting its response.
        return socket.destroy();
      }
      response.shouldKeepAlive = false;
      response.once("finish", () => socket.destroySoon());
      this.upgradeHeads.set(request, head);
      server.emit("request", request, response);
    });
  }

  addRoute(app: FastifyInstance, path: string, route: WebSocketRoute, onOpen: OpenHandler): void {
    const { access, maxPayload } = route;
    const server = new WebSocketServer({ noServer: true, maxPayload });
    this.routes.push({ access, server });
    app.get(path, { config: { access } }, ({ raw, socket }, reply) => {
      const head = this.upgradeHeads.get(raw);
      if (!head) return void reply.code(426).send({ error: "Expected a WebSocket upgrade." });
      reply.hijack().raw.detachSocket(socket);
      server.handleUpgrade(raw, socket, head, (webSocket) => {
        // Without a listener, one malformed frame would crash the process.
        webSocket.on("error", () => webSocket.terminate());
        onOpen(webSocket, access === "worker" ? this.applyPreAuthLimits(socket) : () => {});
      });
    });
  }

  closeSocketsByRole(role: AuthRole): void {
    for (const { access, server } of this.routes) {
      if (access === role) server.clients.forEach((socket) => socket.terminate());
    }
  }

  private applyPreAuthLimits(socket: Socket): () => void {
    let bytes = 0;
    const countBytes = (chunk: Buffer): void => {
      if ((bytes += chunk.length) > MAX_PRE_AUTH_BYTES) socket.destroy();
    };
    socket.on("data", countBytes);
    this.connections.resetTimeout(socket);
    return () => {
      socket.off("data", countBytes);
      this.connections.cancelTimeout(socket);
    };
  }
}
