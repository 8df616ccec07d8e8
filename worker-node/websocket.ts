import { WebSocket } from "ws";
import type { JoinAddress } from "../protocol/wire/join-link.js";
import { sendPinnedRequest, CertificateMismatchError } from "../http/certificate-pinning.js";
import type { WorkerSocket, SocketHandlers } from "../worker-core/worker-options.js";

const HANDSHAKE_TIMEOUT_MS = 10_000;
/** Permanent TLS errors. An expired certificate is retried, since it may be renewed. */
const UNTRUSTED_CERTIFICATE_CODES = new Set<string | undefined>([
  "DEPTH_ZERO_SELF_SIGNED_CERT",
  "SELF_SIGNED_CERT_IN_CHAIN",
  "UNABLE_TO_VERIFY_LEAF_SIGNATURE",
  "UNABLE_TO_GET_ISSUER_CERT_LOCALLY",
  "ERR_TLS_CERT_ALTNAME_INVALID",
]);

/** The error message of `ws`. */
const HTTP_403_MESSAGE = "Unexpected server response: 403";
const HOST_REJECTED_MESSAGE =
  "it does not answer to the name in this link: start it with that name in --public-url, or use the link that `setnet status` prints";

function formatUntrustedCertificateError(cause: string): string {
  return (
    `The coordinator's certificate is not trusted (${cause}), and this link has no fingerprint. ` +
    "Put the whole link in quotes, since a shell cuts it at the &: " +
    "'https://HOST:PORT/join#token=...&fingerprint=...'. `setnet status` on its machine prints it. " +
    "For a certificate from an authority of your own, set NODE_EXTRA_CA_CERTS."
  );
}

export function openSocket(
  { socketUrl, fingerprint }: JoinAddress,
  handlers: SocketHandlers,
): WorkerSocket {
  const socket = new WebSocket(socketUrl, {
    rejectUnauthorized: !fingerprint,
    finishRequest: (request) => sendPinnedRequest(request, fingerprint),
    perMessageDeflate: false,
    handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
    // Masking only protects proxies from untrusted web pages. A zero mask saves a pass over every tensor.
    generateMask: (mask) => void mask.fill(0),
  });
  let failure: NodeJS.ErrnoException | undefined;
  socket.on("open", () => handlers.onOpen());
  socket.on("message", (bytes: Buffer) => handlers.onMessage(bytes));
  socket.on("error", (error) => (failure = error));
  socket.on("close", (_, reason) => {
    const cause = failure?.message || failure?.code || reason.toString() || "the connection closed";
    if (UNTRUSTED_CERTIFICATE_CODES.has(failure?.code))
      handlers.onClose(formatUntrustedCertificateError(cause), true);
    else if (cause === HTTP_403_MESSAGE) handlers.onClose(HOST_REJECTED_MESSAGE);
    else handlers.onClose(cause, failure instanceof CertificateMismatchError);
  });
  return { send: (bytes) => socket.send(bytes), close: () => socket.terminate() };
}
