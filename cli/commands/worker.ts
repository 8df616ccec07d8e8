import { constants, setPriority } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../../common/errors.js";
import type { EngineRequest } from "../../kernels/node/engine-request.js";
import { parseJoinLink } from "../../protocol/wire/join-link.js";
import { readTokenFromEnvironment } from "../../storage/auth-tokens.js";
import { readLocalJoinLink } from "../../storage/coordinator-file.js";
import type { WorkerEvent, WorkerOptions } from "../../worker-core/worker-options.js";
import { isGpuEngine, planSlurmTask } from "../../worker-node/device-assignment.js";
import { runOnEngine } from "../../worker-node/engine-runner.js";
import { runNodeWorker } from "../../worker-node/run-node-worker.js";
import { createShutdownSignal, waitForAbort } from "../../worker-node/shutdown-signal.js";
import { WorkerSupervisor } from "../../worker-node/worker-supervisor.js";
import { log } from "../output/logger.js";

const LINK_POLL_INTERVAL_MS = 500;

/** Runs workers for one join link until `signal` aborts. */
type WorkerLauncher = (
  options: Pick<WorkerOptions, "joinLink" | "signal" | "onEvent">,
) => Promise<void>;

export async function run(
  argument: string | undefined,
  { out, cores, engine, gpu }: EngineRequest & { out: string; cores?: number },
): Promise<void> {
  // Overwriting the title hides the token from `ps`.
  if (argument) process.title = "setnet worker";
  const signal = createShutdownSignal();
  const request: EngineRequest = { engine, gpu: cores ? "none" : gpu };
  if (request.gpu === "none" && isGpuEngine(engine)) {
    const flag = cores ? "--cores" : "--gpu none";
    throw new InputError(`--engine ${engine} needs a GPU: drop ${flag}.`);
  }
  if (typeof gpu === "number" && engine !== "auto" && !isGpuEngine(engine)) {
    throw new InputError(`--engine ${engine} runs on the CPU: drop --gpu.`);
  }

  const link = argument ?? process.env.SETNET_JOIN;
  const followCoordinator = (launchWorker: WorkerLauncher): Promise<void> => {
    if (link === undefined) log.info(`Looking for the coordinator of ${out}.`);
    const findLink = (): Promise<string | undefined> =>
      link === undefined ? readLocalJoinLink(out) : addTokenToLink(link);
    return runWithLinkRefresh(findLink, launchWorker, signal);
  };
  if (cores) {
    await followCoordinator(createSupervisedLauncher(cores, request));
  } else {
    await runOnEngine(
      gpu === undefined ? await planSlurmTask(engine) : request,
      (name, reason) => log.info(`Engine: ${name} (${reason})`),
      (engine) => followCoordinator((options) => runNodeWorker({ ...options, engine })),
    );
  }
  log.info("Stopped.");
}

function createSupervisedLauncher(cores: number, request: EngineRequest): WorkerLauncher {
  // Child processes and their threads inherit the priority.
  setPriority(constants.priority.PRIORITY_LOW);
  const engineRequests = Array.from({ length: cores }, () => request);
  return async ({ joinLink, signal, onEvent }) => {
    const workers = new WorkerSupervisor({
      engineRequests,
      getJoinLink: () => joinLink,
      onEvent,
      onNotice: log.info,
    });
    await Promise.race([workers.failure, waitForAbort(signal)]).finally(() => workers.stop());
  };
}

/** Adds the worker token from the environment if `link` has none. */
async function addTokenToLink(link: string): Promise<string> {
  const token = parseJoinLink(link) ? undefined : await readTokenFromEnvironment("worker");
  return token ? `${link}${link.includes("#") ? "&" : "#"}token=${token}` : link;
}

/** Waits until `findLink` returns a link, and relaunches the worker whenever the link changes. */
async function runWithLinkRefresh(
  findLink: () => Promise<string | undefined>,
  launchWorker: WorkerLauncher,
  signal: AbortSignal,
): Promise<void> {
  const logEvent = createEventLogger();
  while (!signal.aborted) {
    const link = await findLink();
    if (link === undefined) {
      await sleep(LINK_POLL_INTERVAL_MS);
      continue;
    }
    const linkChanged = new AbortController();
    const hasLinkChanged = async (): Promise<boolean> =>
      (await findLink().catch(() => undefined)) !== link;
    const onEvent = async (event: WorkerEvent): Promise<void> => {
      logEvent(event);
      if (event.type === "disconnected" && (await hasLinkChanged())) linkChanged.abort();
    };
    try {
      const workerSignal = AbortSignal.any([signal, linkChanged.signal]);
      await launchWorker({ joinLink: link, signal: workerSignal, onEvent });
    } catch (error) {
      // A coordinator with a new certificate or token starts listening just before it stores its link.
      await sleep(LINK_POLL_INTERVAL_MS);
      if (!(error instanceof InputError && (await hasLinkChanged()))) throw error;
    }
  }
}

/** Logs a repeated disconnection reason only once, so that retries do not flood the log. */
function createEventLogger(): (event: WorkerEvent) => void {
  let lastReason: string | undefined;
  return (event) => {
    if (event.type === "connected") {
      lastReason = undefined;
      log.info("Connected to the coordinator.");
    } else if (event.type === "disconnected" && event.reason !== lastReason) {
      lastReason = event.reason;
      log.warn(`No coordinator (${event.reason}). Trying again until it answers.`);
    } else if (event.type === "task-failed") {
      log.error(`${event.title} failed: ${event.reason}`);
    }
  };
}
