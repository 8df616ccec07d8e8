/** Browser adapters for worker-core: WebSocket, event loop yielding and worker name. */
import type { JoinAddress } from "../../protocol/wire/join-link.js";
import type { WorkerSocket, SocketHandlers } from "../../worker-core/worker-options.js";

/** Order matters: a user agent string may also contain the names listed after its own. */
const BROWSER_NAMES = { Edg: "Edge", Firefox: "Firefox", Chrome: "Chrome", Safari: "Safari" };
const OS_NAMES = ["Android", "iPhone", "iPad", "Windows", "Mac", "CrOS", "Linux"];

/** A page cannot read the TLS certificate, so the user must compare the fingerprint. */
export function openSocket({ socketUrl }: JoinAddress, handlers: SocketHandlers): WorkerSocket {
  const socket = new WebSocket(socketUrl);
  socket.binaryType = "arraybuffer";
  socket.onopen = () => handlers.onOpen();
  socket.onmessage = ({ data }) => handlers.onMessage(new Uint8Array(data));
  socket.onclose = ({ reason }) => handlers.onClose(reason || "the connection closed");
  return {
    send: (bytes) => socket.send(bytes as Uint8Array<ArrayBuffer>),
    close: () => socket.close(),
  };
}

const yieldChannel = new MessageChannel();
const pendingYields: (() => void)[] = [];
yieldChannel.port1.onmessage = () => pendingYields.shift()!();

/** Yields through a MessageChannel, because timers are throttled in hidden tabs. */
export function yieldToEventLoop(): Promise<void> {
  return new Promise((resolve) => {
    pendingYields.push(resolve);
    yieldChannel.port2.postMessage(undefined);
  });
}

/** Such as "Firefox tab on Android". */
export function getWorkerName(): string {
  const isInUserAgent = (word: string): boolean => navigator.userAgent.includes(word);
  const browser = Object.entries(BROWSER_NAMES).find(([word]) => isInUserAgent(word))?.[1];
  return `${browser ?? "Browser"} tab on ${OS_NAMES.find(isInUserAgent) ?? "another system"}`;
}
