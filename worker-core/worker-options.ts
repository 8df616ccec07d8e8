/** The interface through which a platform (Node or a browser) configures `runWorker`. */
import type { Engine } from "../kernels/engine.js";
import type { TaskKind } from "../protocol/api/status.js";
import type { JoinAddress } from "../protocol/wire/join-link.js";

export interface SocketHandlers {
  onOpen(): void;
  /** One binary message. */
  onMessage(bytes: Uint8Array): void;
  /** Called once, also when the socket never opened. `isPermanent`: reconnecting cannot succeed. */
  onClose(reason: string, isPermanent?: boolean): void;
}

export interface WorkerSocket {
  /** Sends one binary message. The caller does not modify `bytes` afterwards. */
  send(bytes: Uint8Array): void;
  close(): void;
}

export type WorkerEvent =
  | { type: "connected" }
  | { type: "disconnected"; reason: string; retrySeconds: number }
  | { type: "task-started"; kind: TaskKind; title: string }
  | { type: "task-done"; seconds: number; examples: number }
  | { type: "task-failed"; title: string; reason: string };

export interface WorkerOptions {
  joinLink: string;
  name: string;
  buildHash: string;
  engine: Engine;
  /** Loads plain-SIMD wasm. Called at most once, for the first run of a reproducible sweep. */
  createReproducibleEngine(): Promise<Engine>;
  openSocket(address: JoinAddress, handlers: SocketHandlers): WorkerSocket;
  /**
   * Called between steps with the compute time since the last call. It must process socket events
   * without a timer (`setImmediate` in Node, a MessageChannel in a tab), and may sleep to throttle.
   */
  yieldToEventLoop(busyMs: number): Promise<void>;
  /** Stops the worker gracefully: it uploads its partial result first. */
  signal: AbortSignal;
  getMemoryBytes?(): number;
  onEvent?(event: WorkerEvent): void;
}
