/**
 * The join link: `https://host:port/join#token=...&fingerprint=...`, or without TLS and fingerprint
 * on loopback. Browsers never send a fragment to a server.
 */

export const JOIN_PATH = "/join";
export const WORKER_SOCKET_PATH = "/socket";

export interface JoinAddress {
  socketUrl: string;
  token: string;
  /** The SHA-256 of the coordinator's certificate, in lower-case hex. */
  fingerprint?: string;
}

export function formatJoinLink(origin: string, token: string, fingerprint?: string): string {
  const fragment = new URLSearchParams(fingerprint ? { token, fingerprint } : { token });
  return `${origin}${JOIN_PATH}#${fragment}`;
}

/** Undefined if `link` is not a join link. */
export function parseJoinLink(link: string): JoinAddress | undefined {
  const url = URL.parse(link);
  if (!url) return undefined;
  const fragment = new URLSearchParams(url.hash.slice(1));
  const token = fragment.get("token");
  const fingerprint = fragment.get("fingerprint")?.replaceAll(":", "").toLowerCase();
  const isPinnable = url.protocol === "https:" && /^[\da-f]{64}$/.test(fingerprint ?? "");
  if (!token || !["http:", "https:"].includes(url.protocol)) return undefined;
  if (fingerprint !== undefined && !isPinnable) return undefined;
  return { socketUrl: url.origin.replace(/^http/, "ws") + WORKER_SOCKET_PATH, token, fingerprint };
}
