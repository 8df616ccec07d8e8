import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { getErrorMessage, InputError } from "../../common/errors.js";
import { stringifyJsonSafely } from "../../common/escape.js";
import { connectToCoordinator } from "../../coordinator/admin-client.js";
import { type CoordinatorStatus, formatStoppedSweep } from "../../protocol/api/status.js";
import {
  listUnfinishedSweeps,
  readSweepSnapshots,
  type SweepSnapshot,
} from "../../storage/sweep-snapshots.js";
import { createShutdownSignal, waitForAbort } from "../../worker-node/shutdown-signal.js";
import { formatJoinInstructions, formatLinkHint } from "../output/links.js";
import { createLiveScreen } from "../output/live-screen.js";
import { appendRunFailures, formatOfflineStatusSections } from "../output/offline-status.js";
import { printJson, printStderr, printStdout } from "../output/print.js";
import { formatStatus, formatStatusSections } from "../output/status.js";
import { type LinkFlag, shouldPrintLink } from "../output/token-redaction.js";

interface StatusFlags extends LinkFlag {
  json?: boolean;
  /** The refresh interval in seconds. */
  watch?: number;
}

/** The coordinator's live status, or the connection error and the sweeps stored in its directory. */
type StatusSnapshot =
  { status: CoordinatorStatus } | { connectionError: InputError; stored: SweepSnapshot[] };

export async function run(out: string, { json, watch, link }: StatusFlags): Promise<void> {
  if (watch && link && !json) {
    throw new InputError("--watch shows no join link. Use --link without it.");
  }
  const showLink = shouldPrintLink(process.stdout, { link }, json);
  if (watch) {
    const stopped = waitForAbort(createShutdownSignal());
    const readerExited = once(process.stdout, "error").then(() => undefined);
    return Promise.race([watchStatus(out, watch, showLink, json), stopped, readerExited]);
  }
  const snapshot = await fetchSnapshot(out);
  if ("connectionError" in snapshot && snapshot.stored.length === 0) throw snapshot.connectionError;
  if (json) return printJson(snapshotToJson(snapshot, showLink));
  const sections = formatSnapshot(snapshot, out, (status) => [
    formatStatus(status, showLink ? formatJoinInstructions(status.joinLink) : formatLinkHint(out)),
  ]);
  printStdout(sections.join("\n\n"));
}

/** Keeps polling while no coordinator runs, since one may start or restart. */
async function watchStatus(
  out: string,
  intervalSeconds: number,
  showLink: boolean,
  json = false,
): Promise<never> {
  const drawFrame = createLiveScreen();
  const formatLive = (status: CoordinatorStatus): string[] =>
    formatStatusSections(status, process.stdout.columns || undefined);
  for (;;) {
    try {
      const snapshot = await fetchSnapshot(out);
      if (json) printStdout(stringifyJsonSafely(snapshotToJson(snapshot, showLink)));
      else drawFrame(formatSnapshot(snapshot, out, formatLive));
    } catch (error) {
      // For example, the coordinator exited during its response.
      const message = `No status (${getErrorMessage(error)}). Trying again.`;
      if (json) printStderr(message);
      else drawFrame([message]);
    }
    await sleep(1000 * intervalSeconds);
  }
}

async function fetchSnapshot(out: string): Promise<StatusSnapshot> {
  try {
    return { status: await (await connectToCoordinator(out)).getStatus() };
  } catch (connectionError) {
    if (!(connectionError instanceof InputError)) throw connectionError;
    const stored = (await readSweepSnapshots(out)).filter(
      (sweep) => sweep.runs.length + listUnfinishedSweeps(sweep).length > 0,
    );
    return { connectionError, stored };
  }
}

function formatSnapshot(
  snapshot: StatusSnapshot,
  out: string,
  formatLive: (status: CoordinatorStatus) => string[],
): string[] {
  if ("status" in snapshot) {
    const { unfinished } = snapshot.status;
    const stopped = unfinished.map((sweep) => appendRunFailures(formatStoppedSweep(sweep), sweep));
    return [...formatLive(snapshot.status), ...stopped];
  }
  return snapshot.stored.length > 0
    ? formatOfflineStatusSections(out, snapshot.stored)
    : [snapshot.connectionError.message];
}

function snapshotToJson(snapshot: StatusSnapshot, showLink: boolean): object {
  if ("status" in snapshot)
    return showLink ? snapshot.status : { ...snapshot.status, joinLink: null };
  const runs = snapshot.stored.flatMap(({ runs }) =>
    runs.map((run) => ({ ...run, state: "done", progress: 1 })),
  );
  const unfinished = snapshot.stored.flatMap(listUnfinishedSweeps);
  return { runs, unfinished, workers: [], joinLink: null };
}
