/** Client of the admin API. It reads the address and the admin token from the output directory. */
import { once } from "node:events";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { json } from "node:stream/consumers";
import { OperationalError, InputError } from "../common/errors.js";
import { sendPinnedRequest, CertificateMismatchError } from "../http/certificate-pinning.js";
import type { SweepResults } from "../protocol/api/results.js";
import type { CoordinatorStatus, SweepStatus } from "../protocol/api/status.js";
import type { Sweep } from "../protocol/api/sweep.js";
import {
  getDashboardLink,
  getJoinLink,
  readConnectionInfo,
  type ConnectionInfo,
} from "../storage/coordinator-file.js";
import { isDirectoryLocked } from "../storage/directory-lock.js";
import type { AuthRole } from "../storage/auth-tokens.js";

/** pm2 reports success even when a process stops at once, as on a mistyped sweep file. */
export const PM2_HINT = "If pm2 should be running it, `pm2 logs` has the cause.";

/** Only status requests time out: a mutation may be slow, and aborting the request would not undo it. */
const STATUS_TIMEOUT_MS = 30_000;

interface AdminClient {
  joinLink: string;
  dashboardLink: string;
  getStatus(): Promise<CoordinatorStatus>;
  submitSweep(sweep: Sweep): Promise<SweepStatus>;
  cancelSweeps(name?: string): Promise<string[]>;
  pauseSweeps(name?: string): Promise<string[]>;
  resumeSweeps(name?: string): Promise<string[]>;
  deleteSweep(name: string): Promise<string>;
  /** Rotating the admin token invalidates this client. */
  rotateTokens(roles: readonly AuthRole[]): Promise<void>;
  getResults(name: string): Promise<SweepResults>;
}

export async function connectToCoordinator(
  directory: string,
  statusTimeoutMs = STATUS_TIMEOUT_MS,
): Promise<AdminClient> {
  const notRunningError = new InputError(
    `No coordinator is running on ${directory}. Start one with \`setnet coordinator\`, repeat a \`setnet train\` that was stopped, or name the right directory with --out. ${PM2_HINT}`,
  );
  const connectionInfo = await readConnectionInfo(directory);
  // Without the lock, another program may own the port and must not receive the token.
  if (!connectionInfo || !(await isDirectoryLocked(directory))) throw notRunningError;

  const sendRequest = async <Reply>(
    path: string,
    body?: unknown,
    signal?: AbortSignal,
  ): Promise<Reply> => {
    const response = await sendAdminRequest(connectionInfo, path, body, signal).catch((error) => {
      if (signal?.aborted) {
        throw new OperationalError(
          `The coordinator on ${directory} runs, but does not answer. It may be suspended, as by Ctrl-Z, or short of memory. Resume it, or kill it and start it again: its runs go on from their checkpoints.`,
        );
      }
      throw error instanceof CertificateMismatchError
        ? new InputError(error.message)
        : notRunningError;
    });
    const reply = await json(response);
    if (response.statusCode === 200) return reply as Reply;
    const { error } = reply as { error: string };
    throw response.statusCode! < 500 ? new InputError(error) : new OperationalError(error);
  };

  return {
    joinLink: getJoinLink(connectionInfo),
    dashboardLink: getDashboardLink(connectionInfo),
    getStatus: () => sendRequest("status", undefined, AbortSignal.timeout(statusTimeoutMs)),
    submitSweep: (sweep) => sendRequest("sweeps", sweep),
    cancelSweeps: (name) => sendRequest("cancel", { name }),
    pauseSweeps: (name) => sendRequest("pause", { name }),
    resumeSweeps: (name) => sendRequest("resume", { name }),
    deleteSweep: async (name) => (await sendRequest<{ folder: string }>("delete", { name })).folder,
    rotateTokens: (roles) => sendRequest("rotate", { roles }),
    getResults: (name) => sendRequest(`sweeps/${encodeURIComponent(name)}/results`),
  };
}

async function sendAdminRequest(
  connectionInfo: ConnectionInfo,
  path: string,
  body: unknown,
  signal?: AbortSignal,
): Promise<IncomingMessage> {
  const { origin, fingerprint, adminToken } = connectionInfo;
  const request = (fingerprint ? https : http).request(`${origin}/api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${adminToken}`, "content-type": "application/json" },
    agent: false,
    signal,
    rejectUnauthorized: false,
  });
  sendPinnedRequest(request, fingerprint, JSON.stringify(body));
  return (await once(request, "response"))[0];
}
