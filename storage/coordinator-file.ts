/** `coordinator.json`: the coordinator's addresses and tokens, which persist across restarts. */
import { join } from "node:path";
import * as z from "zod";
import { formatJoinLink } from "../protocol/wire/join-link.js";
import { readVersionedJson, writeJson } from "./atomic-files.js";
import { TOKEN_PATTERN, type AuthTokens } from "./auth-tokens.js";

const FORMAT_VERSION = 1;
export const COORDINATOR_FILE = "coordinator.json";

const tokenSchema = z.string().regex(TOKEN_PATTERN);
const connectionInfoSchema = z.object({
  /** The local origin, and the origin for other machines. */
  origin: z.url(),
  publicOrigin: z.url().optional(),
  /** The certificate's SHA-256 fingerprint, if TLS is on. */
  fingerprint: z.string().optional(),
  workerToken: tokenSchema,
  adminToken: tokenSchema,
  metricsToken: tokenSchema,
});

export type ConnectionInfo = z.infer<typeof connectionInfoSchema>;
export type ServerAddresses = Omit<ConnectionInfo, keyof AuthTokens>;

export function readConnectionInfo(directory: string): Promise<ConnectionInfo | undefined> {
  const hint = "Delete it: the next start makes new tokens, and a new join link.";
  const path = join(directory, COORDINATOR_FILE);
  return readVersionedJson(path, FORMAT_VERSION, connectionInfoSchema, hint);
}

export function writeConnectionInfo(directory: string, info: ConnectionInfo): Promise<void> {
  return writeJson(join(directory, COORDINATOR_FILE), { format: FORMAT_VERSION, ...info });
}

export function getJoinLink(info: ConnectionInfo): string {
  return getLocalJoinLink({ ...info, origin: info.publicOrigin ?? info.origin });
}

export function getDashboardLink({ origin, publicOrigin, adminToken }: ConnectionInfo): string {
  return `${publicOrigin ?? origin}/#token=${adminToken}`;
}

export function getLocalJoinLink({ origin, workerToken, fingerprint }: ConnectionInfo): string {
  return formatJoinLink(origin, workerToken, fingerprint);
}

/** Does not require a running coordinator. Undefined before the first start in `directory`. */
export async function readLocalJoinLink(directory: string): Promise<string | undefined> {
  const connectionInfo = await readConnectionInfo(directory);
  return connectionInfo && getLocalJoinLink(connectionInfo);
}
