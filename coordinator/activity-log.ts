/** Recent tasks, failures and disconnects. Always recorded, so that the dashboard opens with a full timeline. */
import {
  type ActivityEvents,
  HISTORY_LIMITS,
  type TaskSpan,
  type WorkerLogEntry,
} from "../protocol/api/live-feed.js";
import type { TaskKind } from "../protocol/api/status.js";

/** Adjacent spans are merged, since millisecond-long split steps would evict all other entries. */
const MAX_SPAN_MERGE_GAP_MS = 250;

type WorkerIdentity = Pick<WorkerLogEntry, "worker" | "name">;

interface Versioned<Item> {
  item: Item;
  version: number;
}

export class ActivityLog {
  /** Incremented by every new or updated entry. */
  version = 0;
  private readonly spans: Versioned<TaskSpan>[] = [];
  private readonly faults: Versioned<WorkerLogEntry>[] = [];
  private readonly departures: Versioned<WorkerLogEntry>[] = [];
  private readonly lastSpans = new Map<number, Versioned<TaskSpan>>();

  constructor(private readonly now = Date.now) {}

  /** Called when a task ends. `assignedMs` may overlap the worker's previous task. */
  recordTask(worker: number, kind: TaskKind, run: string, assignedMs: number): void {
    const end = this.now();
    const last = this.lastSpans.get(worker);
    const [, , lastEnd = 0, lastKind, lastRun] = last?.item ?? [];
    const start = Math.min(end, Math.max(lastEnd, Math.round(end - assignedMs)));
    if (last && lastKind === kind && lastRun === run && start - lastEnd <= MAX_SPAN_MERGE_GAP_MS) {
      last.item[2] = end;
      last.version = ++this.version;
    } else {
      const span: TaskSpan = [worker, start, end, kind, run];
      this.lastSpans.set(worker, this.appendEntry(this.spans, span, HISTORY_LIMITS.spans));
    }
  }

  recordFailure(worker: WorkerIdentity, reason: string): void {
    this.appendEntry(this.faults, { ...worker, at: this.now(), reason }, HISTORY_LIMITS.faults);
  }

  recordDisconnect(worker: WorkerIdentity, reason: string): void {
    this.lastSpans.delete(worker.worker);
    const entry = { ...worker, at: this.now(), reason };
    this.appendEntry(this.departures, entry, HISTORY_LIMITS.departures);
  }

  getEventsSince(sinceVersion: number): ActivityEvents {
    const selectNewer = <Item>(list: Versioned<Item>[]): Item[] =>
      list.filter((entry) => entry.version > sinceVersion).map(({ item }) => item);
    return {
      spans: selectNewer(this.spans),
      faults: selectNewer(this.faults),
      departures: selectNewer(this.departures),
    };
  }

  private appendEntry<Item>(
    list: Versioned<Item>[],
    item: Item,
    maxLength: number,
  ): Versioned<Item> {
    const entry = { item, version: ++this.version };
    if (list.push(entry) > maxLength) list.shift();
    return entry;
  }
}
