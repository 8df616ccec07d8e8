/** TLS certificate pinning: authenticates a server by SHA-256 fingerprint instead of by a CA. */
import type { X509Certificate } from "node:crypto";
import type { ClientRequest } from "node:http";
import type { TLSSocket } from "node:tls";

export class CertificateMismatchError extends Error {}

/** In the join link's format: lower-case hex without colons. */
export function getCertificateFingerprint(certificate: { fingerprint256?: string }): string {
  return certificate.fingerprint256?.replaceAll(":", "").toLowerCase() ?? "";
}

/**
 * The handshake proves that the server holds the private key of `leaf` only. So the pinned certificate
 * must be `leaf`, or one in its chain with the same public key, as after a renewal.
 */
function matchesPin(leaf: X509Certificate | undefined, fingerprint: string): boolean {
  for (let certificate = leaf; certificate; certificate = certificate.issuerCertificate) {
    if (getCertificateFingerprint(certificate) === fingerprint)
      return certificate.publicKey.equals(leaf!.publicKey);
  }
  return false;
}

/**
 * With a `fingerprint`, `request` must use a new TLS connection with `rejectUnauthorized: false`.
 * Nothing is sent until the server's certificate matches.
 */
export function sendPinnedRequest(
  request: ClientRequest,
  fingerprint?: string,
  body?: string,
): void {
  if (!fingerprint) return void request.end(body);
  request.once("socket", (socket) =>
    socket.once("secureConnect", () => {
      const leaf = (socket as TLSSocket).getPeerX509Certificate();
      if (matchesPin(leaf, fingerprint)) return void request.end(body);
      request.destroy(
        new CertificateMismatchError(
          `The certificate of ${request.host} does not have the join link's fingerprint, so no token was sent. If the coordinator has a new certificate, \`setnet status\` on its machine prints the new link.`,
        ),
      );
    }),
  );
}
