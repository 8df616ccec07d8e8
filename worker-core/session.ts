/** One connection to the coordinator, from handshake to close. Its cache and tasks end with it. */
import { Channel, MAX_MESSAGE_FLOATS } from "../protocol/wire/channel.js";
import type { JoinAddress } from "../protocol/wire/join-link.js";
import {
  HEARTBEAT_INTERVAL_MS,
  parseCoordinatorMessage,
  type HelloMessage,
  type WorkerMessage,
  type CoordinatorMessage,
} from "../protocol/wire/messages.js";
import { getErrorMessage } from "../common/errors.js";
import type { WorkerOptions } from "./worker-options.js";
import { TaskRunner } from "./task-runner.js";

/** Heartbeats are counted rather than timed, so a long step or a frozen tab causes no false timeout. */
const MAX_MISSED_HEARTBEATS = 4;
/** Idle timeout while a stopping worker uploads its last result. Each received frame resets it. */
const SHUTDOWN_TIMEOUT_MS = 3000;
/** Generous, because the coordinator is trusted and sends whole corpora and trainer states. */
const MESSAGE_LIMITS = { maxHeaderBytes: 2 ** 31, maxFloatCount: MAX_MESSAGE_FLOATS };

interface SessionResult {
  reason: string;
  wasAccepted: boolean;
  /** Whether the rejection is permanent, so that reconnecting is pointless. */
  wasRejected: boolean;
}

/** State that persists across reconnections. */
type WorkerIdentity = Pick<HelloMessage, "instance" | "setAside">;

export async function runSession(
  address: JoinAddress,
  options: WorkerOptions,
  identity: WorkerIdentity,
): Promise<SessionResult> {
  const { name, buildHash, engine, signal } = options;
  let wasAccepted = false;
  let wasRejected = false;
  let isOpen = true;
  let missedHeartbeatCount = 0;
  let shutdownTimer: ReturnType<typeof setTimeout> | undefined;
  const { promise: closeReason, resolve } = Promise.withResolvers<string>();
  const end = (reason: string): void => {
    isOpen = false;
    resolve(reason);
  };

  const channel = new Channel<WorkerMessage>({
    sendFrame: (frame) => isOpen && socket.send(frame),
    getLimits: () => MESSAGE_LIMITS,
    allocateFloats: (length): Float32Array => runner.floatPool.acquire(length),
    onMessage: (header, floats) => handleMessage(parseCoordinatorMessage(header), floats),
    onAllocationFailure(header, bytes) {
      const error = new Error(`a worker has no memory for its ${Math.ceil(bytes / 1e6)} MB`);
      handleMessage(parseCoordinatorMessage(header), error);
    },
  });
  const runner = new TaskRunner(channel, options);
  const socket = options.openSocket(address, {
    onOpen: () =>
      channel.send({
        type: "hello",
        token: address.token,
        buildHash,
        name,
        engine: engine.name,
        numericClass: engine.numericClass,
        ...identity,
      }),
    onMessage(frame) {
      missedHeartbeatCount = 0;
      if (shutdownTimer) resetShutdownTimeout();
      try {
        if (isOpen) channel.receiveFrame(frame);
      } catch (error) {
        end(getErrorMessage(error));
      }
    },
    onClose(reason, isPermanent = false) {
      wasRejected ||= isPermanent;
      end(reason);
    },
  });

  function handleMessage(message: CoordinatorMessage, floats: Float32Array | Error): void {
    switch (message.type) {
      case "welcome":
        wasAccepted = true;
        return options.onEvent?.({ type: "connected" });
      case "refused":
        wasRejected = true;
        return end(message.reason);
      case "ping":
        return channel.send({ type: "pong", memoryBytes: options.getMemoryBytes?.() });
      case "task":
        return runner.enqueueTask(message, floats);
      case "preempt":
        return runner.preemptTask(message.task);
      case "result-ack":
        return runner.handleResultAck(message.task);
      case "quarantine":
        identity.setAside = message.reason;
        return options.onEvent?.({
          type: "task-failed",
          title: "Gradient verification",
          reason: `This worker gets no more tasks, because ${message.reason}. Restart it, on another engine if this recurs.`,
        });
      case "evict":
        return runner.evictRun(message.run, message.scope);
    }
  }

  async function drainAndDisconnect(): Promise<void> {
    if (wasAccepted) channel.send({ type: "draining" });
    await runner.stop();
    if (!wasAccepted || !isOpen) return end("stopped");
    channel.send({ type: "disconnect" });
    resetShutdownTimeout();
  }

  function resetShutdownTimeout(): void {
    clearTimeout(shutdownTimer);
    shutdownTimer = setTimeout(end, SHUTDOWN_TIMEOUT_MS, "stopped");
  }

  const heartbeatTimer = setInterval(() => {
    if (++missedHeartbeatCount > MAX_MISSED_HEARTBEATS) end("heartbeat timeout");
  }, HEARTBEAT_INTERVAL_MS);
  signal.addEventListener("abort", drainAndDisconnect);

  const reason = await closeReason;
  signal.removeEventListener("abort", drainAndDisconnect);
  clearInterval(heartbeatTimer);
  clearTimeout(shutdownTimer);
  socket.close();
  await runner.stop();
  return { reason, wasAccepted, wasRejected };
}
