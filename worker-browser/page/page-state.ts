/** The join page's state, updated by the Web Worker's events. Times are in seconds. */
import type { TaskKind } from "../../protocol/api/status.js";
import type { ThreadEvent } from "../thread-messages.js";
import type { SessionState } from "./session-state.js";
import { ThroughputHistory } from "./throughput-history.js";

/** Shorter gaps between tasks are still shown as "working". */
const IDLE_THRESHOLD_SECONDS = 1.5;

export type WorkerPhase =
  "starting" | "offline" | "waiting" | "working" | "stopping" | "stopped" | "failed";

export class PageState {
  readonly throughput = new ThroughputHistory();
  engine?: { name: string; reason: string };
  /** The current task, or the most recent one. */
  task?: { kind: TaskKind; title: string; startedAt: number; endedAt?: number };
  /** The error of the worker or of its last task. */
  errorMessage = "";
  private state: Exclude<WorkerPhase, "waiting" | "working"> | "connected" = "stopped";

  constructor(readonly session: SessionState) {}

  get isRunning(): boolean {
    return ["starting", "offline", "connected"].includes(this.state);
  }

  getPhase(now: number): WorkerPhase {
    if (this.state !== "connected") return this.state;
    return this.task && now - (this.task.endedAt ?? now) < IDLE_THRESHOLD_SECONDS
      ? "working"
      : "waiting";
  }

  setRunning(isRunning: boolean): void {
    this.state = isRunning ? "starting" : "stopping";
    this.errorMessage = "";
    this.session.stopped = !isRunning;
  }

  applyEvent(event: ThreadEvent, now: number): void {
    switch (event.type) {
      case "engine":
        this.engine = event;
        break;
      case "connected":
      case "disconnected":
        if (this.isRunning) this.state = event.type === "connected" ? "connected" : "offline";
        this.task = undefined;
        break;
      case "task-started":
        this.task = { ...event, startedAt: now };
        break;
      case "task-done":
        return this.recordCompletedTask(event, now);
      case "task-failed":
        this.task = undefined;
        this.errorMessage = `A task of ${event.title} failed here: ${event.reason}`;
        break;
      case "stopped":
        if (!this.isRunning) this.state = "stopped";
        break;
      case "failed":
        this.state = "failed";
        this.errorMessage = event.reason;
    }
  }

  private recordCompletedTask(
    { examples, seconds }: ThreadEvent & { type: "task-done" },
    now: number,
  ): void {
    const { session, task } = this;
    session.tasks++;
    session.examples += examples;
    session.busySeconds += seconds;
    this.errorMessage = "";
    if (!task) return;
    task.endedAt = now;
    this.throughput.recordTask(task.kind, examples, task.startedAt, now);
  }
}
