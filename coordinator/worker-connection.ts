/** One worker's WebSocket: handshake, heartbeats and validation of incoming messages. */
import type { WebSocket } from "ws";
import { getErrorMessage } from "../common/errors.js";
import {
  Channel,
  type MessageLimits,
  ProtocolError,
  WINDOW_BYTES,
} from "../protocol/wire/channel.js";
import {
  type CoordinatorMessage,
  type HelloMessage,
  type WorkerMessage,
  HEARTBEAT_INTERVAL_MS,
  parseWorkerMessage,
} from "../protocol/wire/messages.js";

const PRE_AUTH_LIMITS: MessageLimits = { maxHeaderBytes: 4096, maxFloatCount: 0 };
const MAX_HEADER_BYTES = 16 * 1024 * 1024;
/**
 * High, because a worker cannot answer pings during a step. This timeout only frees a dead peer's
 * socket: the scheduler reassigns its tasks much sooner.
 */
const MAX_MISSED_HEARTBEATS = 30;
/** The heartbeat timeout is extended by this many of the worker's steps. */
const HEARTBEAT_GRACE_STEPS = 10;

/** The close reason after a `disconnect` message. */
export const GRACEFUL_STOP_REASON = "it was stopped";
/** The close reason when neither side initiated the close. */
export const CONNECTION_CLOSED_REASON = "its connection closed";

export type WorkerTaskMessage = Extract<WorkerMessage, { task: number }>;

export interface WorkerConnectionListener {
  /** Called when task or result bytes were transferred, or the worker finished a step. */
  onProgress(): void;
  onRoundTrip(roundTripMs: number): void;
  onDraining(): void;
  onTaskMessage(message: WorkerTaskMessage, floats: Float32Array): void;
  onClose(reason: string): void;
  /** The current limit on the size of this worker's results. */
  getMaxResultFloats(): number;
  /** The estimated duration of the longest step of its current task. */
  getLongestStepMs(): number;
  allocateFloats(length: number): Float32Array;
}

export interface WorkerAuthenticator {
  /** Returns undefined if the worker is accepted. */
  getRejectionReason(hello: HelloMessage): string | undefined;
  registerWorker(connection: WorkerConnection, hello: HelloMessage): WorkerConnectionListener;
}

export class WorkerConnection {
  readonly channel: Channel<CoordinatorMessage>;
  memoryBytes?: number;
  private listener?: WorkerConnectionListener;
  private missedHeartbeatCount = 0;
  private pingCount = 0;
  private pongCount = 0;
  private lastPingAt = 0;
  private closeReason?: string;

  constructor(
    private readonly socket: WebSocket,
    private readonly authenticator: WorkerAuthenticator,
  ) {
    this.channel = new Channel({
      sendFrame: (frame) =>
        socket.bufferedAmount > 2 * WINDOW_BYTES
          ? this.terminate("it acknowledged frames that it has not read")
          : socket.send(frame),
      getLimits: () =>
        this.listener
          ? { maxHeaderBytes: MAX_HEADER_BYTES, maxFloatCount: this.listener.getMaxResultFloats() }
          : PRE_AUTH_LIMITS,
      allocateFloats: (length) => this.listener?.allocateFloats(length) ?? new Float32Array(length),
      onMessage: (header, floats) => this.handleMessage(parseWorkerMessage(header), floats),
    });
    const heartbeat = setInterval(() => this.checkHeartbeat(), HEARTBEAT_INTERVAL_MS);
    socket.on("message", (frame: Buffer) => this.handleFrame(frame));
    socket.on("error", (error) => this.terminate(error.message));
    socket.on("close", () => {
      clearInterval(heartbeat);
      this.listener?.onClose(this.closeReason ?? CONNECTION_CLOSED_REASON);
    });
  }

  terminate(reason: string): void {
    this.closeReason ??= reason;
    this.socket.terminate();
  }

  private handleFrame(frame: Buffer): void {
    if (this.closeReason) return;
    const { pongCount } = this;
    this.missedHeartbeatCount = 0;
    try {
      this.channel.receiveFrame(frame);
      if (this.pongCount === pongCount) this.listener?.onProgress();
    } catch (error) {
      this.terminate(getErrorMessage(error));
    }
  }

  private handleMessage(message: WorkerMessage, floats: Float32Array): void {
    if (message.type === "hello") return this.handleHandshake(message);
    if (!this.listener)
      throw new ProtocolError(`expected a hello message first, got ${message.type}`);
    if ("memoryBytes" in message) this.memoryBytes = message.memoryBytes;
    if (message.type === "pong") {
      // Timing a pong to an earlier ping would underestimate the round trip.
      if (++this.pongCount === this.pingCount)
        this.listener.onRoundTrip(performance.now() - this.lastPingAt);
    } else if (message.type === "draining") this.listener.onDraining();
    else if (message.type === "disconnect") this.terminate(GRACEFUL_STOP_REASON);
    else if (message.type !== "progress") this.listener.onTaskMessage(message, floats);
  }

  private handleHandshake(hello: HelloMessage): void {
    if (this.listener) throw new ProtocolError("it sent a second hello message");
    const reason = this.authenticator.getRejectionReason(hello);
    if (reason) {
      this.closeReason = reason;
      this.channel.send({ type: "refused", reason });
      return this.socket.close();
    }
    this.channel.send({ type: "welcome" });
    this.sendPing();
    this.listener = this.authenticator.registerWorker(this, hello);
  }

  private checkHeartbeat(): void {
    if (!this.listener) return;
    if (this.channel.checkReceiveTimeout()) return this.terminate("its message does not end");
    const graceHeartbeatCount =
      (HEARTBEAT_GRACE_STEPS * this.listener.getLongestStepMs()) / HEARTBEAT_INTERVAL_MS;
    if (++this.missedHeartbeatCount > MAX_MISSED_HEARTBEATS + graceHeartbeatCount)
      return this.terminate("it has gone silent");
    this.sendPing();
  }

  private sendPing(): void {
    this.pingCount++;
    this.lastPingAt = performance.now();
    this.channel.send({ type: "ping" });
  }
}
