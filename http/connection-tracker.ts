/**
 * Idle timeouts and a limit on pending connections (slow-client protection).
 *
 * A connection is pending while the server waits for the peer: for a TLS handshake, a request, its
 * body, or the reading of the response. Timeouts count timer ticks rather than wall time, so a
 * blocked event loop does not expire them.
 */
import type { Socket } from "node:net";
import { Readable } from "node:stream";
import type { FastifyInstance } from "fastify";

export const IDLE_TIMEOUT_SECONDS = 10;
/**
 * Transferring this many bytes of a body or response extends the timeout by `IDLE_TIMEOUT_SECONDS`.
 */
export const MIN_PROGRESS_BYTES = 64 * 1024;
/** Twice the workers that may connect at once. Above it, the oldest pending connection is closed. */
export const MAX_PENDING_CONNECTIONS = 2048;
/** Node would otherwise accept thousands of pipelined requests before the first response. */
const MAX_PIPELINED_REQUESTS = 8;

interface TrackedConnection {
  socket: Socket;
  openRequestCount: number;
}

/** Equal for a TLS socket and its underlying TCP socket. */
const getSocketKey = (socket: Socket): string =>
  `${socket.remoteAddress} ${socket.remotePort} ${socket.localAddress}`;

export class ConnectionTracker {
  private readonly connectionsByKey = new Map<string, TrackedConnection>();
  /** Remaining seconds of each pending connection, in order of the last reset. */
  private readonly timeoutsByConnection = new Map<TrackedConnection, number>();

  constructor(app: FastifyInstance) {
    const { server } = app;
    server.on("connection", (socket) => this.trackSocket(socket));
    server.once("listening", () => {
      const timer = setInterval(() => this.expireTimeouts(), 1000).unref();
      server.once("close", () => clearInterval(timer));
    });
    server.prependListener("request", (request, response) => {
      const { socket } = request;
      const connection = this.connectionsByKey.get(getSocketKey(socket));
      if (!connection || ++connection.openRequestCount > MAX_PIPELINED_REQUESTS)
        return socket.destroy();
      this.resetTimeout(socket);
      response.once("finish", () => {
        connection.openRequestCount--;
        const idleSeconds = request.complete ? server.keepAliveTimeout / 1000 : 0;
        this.resetTimeout(socket, idleSeconds + IDLE_TIMEOUT_SECONDS);
      });
    });
    // Node still dispatches requests that it had already read from a closed connection.
    app.addHook(
      "onRequest",
      async ({ socket }, reply) => void (socket.destroyed && reply.hijack()),
    );
    app.addHook("preHandler", async ({ socket }) => this.cancelTimeout(socket));
    app.addHook("onSend", async ({ socket }, reply, payload) => {
      const bytes =
        typeof payload === "string" || payload instanceof Uint8Array ? payload.length : 0;
      this.resetTimeout(socket, IDLE_TIMEOUT_SECONDS * (1 + bytes / MIN_PROGRESS_BYTES));
      if (payload instanceof Readable) reply.raw.on("drain", () => this.resetTimeout(socket));
    });
  }

  /** Closes the connection after `seconds`, unless the timeout is reset or cancelled. */
  resetTimeout(socket: Socket, seconds = IDLE_TIMEOUT_SECONDS): void {
    const connection = this.connectionsByKey.get(getSocketKey(socket));
    if (!connection) return;
    this.timeoutsByConnection.delete(connection);
    this.timeoutsByConnection.set(connection, seconds);
    if (this.timeoutsByConnection.size <= MAX_PENDING_CONNECTIONS) return;
    const [oldest] = this.timeoutsByConnection.keys();
    this.closeConnection(oldest);
  }

  cancelTimeout(socket: Socket): void {
    this.timeoutsByConnection.delete(this.connectionsByKey.get(getSocketKey(socket))!);
  }

  /** Node's own `closeAllConnections` misses unfinished TLS handshakes, and WebSockets. */
  closeAll(): void {
    for (const connection of this.connectionsByKey.values()) this.closeConnection(connection);
  }

  private trackSocket(socket: Socket): void {
    if (socket.remotePort === undefined) return void socket.destroy();
    const key = getSocketKey(socket);
    const connection = { socket, openRequestCount: 0 };
    this.connectionsByKey.set(key, connection);
    socket.once("close", () => {
      if (this.connectionsByKey.get(key) === connection) this.connectionsByKey.delete(key);
      this.timeoutsByConnection.delete(connection);
    });
    this.resetTimeout(socket);
  }

  private expireTimeouts(): void {
    for (const [connection, seconds] of this.timeoutsByConnection) {
      if (seconds > 1) this.timeoutsByConnection.set(connection, seconds - 1);
      else this.closeConnection(connection);
    }
  }

  private closeConnection(connection: TrackedConnection): void {
    this.timeoutsByConnection.delete(connection);
    connection.socket.destroy();
  }
}
