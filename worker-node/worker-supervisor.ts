/** Forks local worker processes, and restarts those that exit. */
import { fork, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { OperationalError, InputError } from "../common/errors.js";
import type { WorkerEvent } from "../worker-core/worker-options.js";
import type { WorkerProcessMessage } from "./worker-process.js";
import type { EngineRequest } from "../kernels/node/engine-request.js";

/** Crashes without a completed task in between, after which restarts stop. */
const MAX_CONSECUTIVE_CRASHES = 5;
/**
 * Sent by the OOM killer and by V8. After a worker has connected they do not count as crashes: a
 * run caused them, the coordinator fails that run, and the other runs still need workers.
 */
const OUT_OF_MEMORY_SIGNALS = new Set<string | null>(["SIGKILL", "SIGABRT"]);
/** Consecutive SIGKILLs before connecting. High, because the cause may be external and transient. */
const MAX_STARTUP_KILLS = 100;
const RESTART_DELAY_MS = 200;
/** Covers finishing the current step and uploading the result. */
const STOP_TIMEOUT_MS = 5000;

interface WorkerSupervisorOptions {
  /** One for each process. */
  engineRequests: EngineRequest[];
  /** Called for each new process, since the token may be rotated. */
  getJoinLink(): string;
  onNotice(message: string): void;
  onEvent?(event: WorkerEvent): void;
}

/** Accumulated over the restarts of one worker. */
interface ExitCounts {
  /** Since its last finished task. */
  crashes: number;
  /** Since its last connection. */
  startupKills: number;
}

export class WorkerSupervisor {
  private readonly failureResolvers = Promise.withResolvers<never>();
  /** Rejects when a worker cannot be restarted. Never resolves. */
  readonly failure = this.failureResolvers.promise;
  private readonly children = new Set<ChildProcess>();
  private readonly reportedNotices = new Set<string>();
  private isStopping = false;

  constructor(private readonly options: WorkerSupervisorOptions) {
    for (const request of options.engineRequests)
      this.startWorker(request, { crashes: 0, startupKills: 0 });
  }

  async stop(): Promise<void> {
    this.isStopping = true;
    await Promise.all([...this.children].map(stopChild));
  }

  private startWorker(request: EngineRequest, exitCounts: ExitCounts): void {
    if (this.isStopping) return;
    const script = createRequire(import.meta.url).resolve("#dist/worker-node/worker-process.js");
    const link = this.options.getJoinLink();
    const hasLinkChanged = (): boolean => link !== this.options.getJoinLink();
    const child = fork(script, [JSON.stringify(request)], {
      env: { ...process.env, SETNET_JOIN: link },
      execArgv: [],
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    this.children.add(child);
    let hasConnected = false;
    child.on("message", (message: WorkerProcessMessage) => {
      if (message.type === "input-error")
        return hasLinkChanged() || this.failureResolvers.reject(new InputError(message.message));
      if (message.type === "engine")
        return this.notifyOnce(`Engine: ${message.name} (${message.reason})`);
      hasConnected ||= message.event.type === "connected";
      if (message.event.type === "connected") exitCounts.startupKills = 0;
      if (message.event.type === "task-done") exitCounts.crashes = 0;
      this.options.onEvent?.(message.event);
    });
    child.on("error", (error) => {
      this.children.delete(child);
      this.failureResolvers.reject(error);
    });
    child.on("exit", (code, signal) => {
      this.children.delete(child);
      if (hasLinkChanged()) return this.startWorker(request, exitCounts);
      if (signal === "SIGKILL" && !hasConnected) exitCounts.startupKills++;
      else if (!(hasConnected && OUT_OF_MEMORY_SIGNALS.has(signal))) exitCounts.crashes++;
      const cause = signal ?? `exit code ${code}`;
      // Ctrl-C reaches the workers too, and the delay lets `stop` be called first.
      setTimeout(() => this.restartWorker(request, exitCounts, cause), RESTART_DELAY_MS).unref();
    });
  }

  private restartWorker(request: EngineRequest, exitCounts: ExitCounts, cause: string): void {
    if (this.isStopping) return;
    const { crashes, startupKills } = exitCounts;
    const canUseCpu = request.engine === "auto" && typeof request.gpu === "number";
    if (crashes >= MAX_CONSECUTIVE_CRASHES && canUseCpu) {
      this.options.onNotice(
        `The worker on GPU ${request.gpu} crashed repeatedly (${cause}); restarting it on the CPU.`,
      );
      this.startWorker({ ...request, gpu: "none" }, { startupKills, crashes: 0 });
    } else if (crashes >= MAX_CONSECUTIVE_CRASHES || startupKills >= MAX_STARTUP_KILLS) {
      const message = `A worker died ${crashes + startupKills} times without finishing a task (${cause}). \`setnet doctor\` shows which engines work here, and --engine chooses one.`;
      this.failureResolvers.reject(new OperationalError(message));
    } else {
      this.options.onNotice(`A worker died (${cause}); starting another.`);
      this.startWorker(request, exitCounts);
    }
  }

  private notifyOnce(message: string): void {
    if (!this.reportedNotices.has(message)) this.options.onNotice(message);
    this.reportedNotices.add(message);
  }
}

async function stopChild(child: ChildProcess): Promise<void> {
  const exited = once(child, "exit");
  const timeout = setTimeout(() => child.kill("SIGKILL"), STOP_TIMEOUT_MS);
  // The callback absorbs the error if the child is already exiting.
  child.send("shutdown", () => undefined);
  await exited;
  clearTimeout(timeout);
}
