/**
 * Pushes status to dashboards: a full snapshot on connection, then deltas. Without subscribers it
 * holds no timer or state.
 */
import type { WebSocket } from "ws";
import { clamp } from "../../common/math.js";
import {
  MAX_UPDATE_INTERVAL_MS,
  type RowChanges,
  type LiveUpdate,
} from "../../protocol/api/live-feed.js";
import type { CoordinatorStatus } from "../../protocol/api/status.js";
import type { ActivityLog } from "../activity-log.js";

const UPDATE_INTERVAL_MS = 1000;
/** The update interval grows with the cost of an update, to keep its event-loop share below this. */
const MAX_EVENT_LOOP_FRACTION = 0.01;
/**
 * A subscriber with more unsent bytes is disconnected, and gets a new snapshot when it reconnects.
 */
const MAX_BUFFERED_BYTES = 16 * 1024 * 1024;

interface LiveFeedSource {
  getStatus(): CoordinatorStatus;
  activityLog: ActivityLog;
  buildHash: string;
  directory: string;
}

/** The last JSON sent to subscribers for each row, by row key. */
interface SentSnapshot {
  sweeps: Map<string, string>;
  runs: Map<string, string>;
  workers: Map<string, string>;
  activityVersion: number;
}

export class LiveFeed {
  private readonly subscribers = new Set<WebSocket>();
  private snapshot?: SentSnapshot;
  private timer?: NodeJS.Timeout;

  constructor(private readonly source: LiveFeedSource) {}

  addSubscriber(socket: WebSocket): void {
    const { buildHash, directory } = this.source;
    const status = this.source.getStatus();
    // Existing subscribers are updated first, so that all share one snapshot.
    this.broadcastUpdate(status);
    this.snapshot = { sweeps: new Map(), runs: new Map(), workers: new Map(), activityVersion: 0 };
    const coordinator = { buildHash, directory };
    socket.send(JSON.stringify({ ...this.computeUpdate(this.snapshot, status), coordinator }));
    this.subscribers.add(socket);
    socket.on("close", () => this.removeSubscriber(socket));
    this.timer ??= setTimeout(() => this.handleTick(), UPDATE_INTERVAL_MS);
  }

  /** Sends the pending delta immediately. */
  broadcastUpdate(status?: CoordinatorStatus): void {
    if (!this.snapshot) return;
    const text = JSON.stringify(
      this.computeUpdate(this.snapshot, status ?? this.source.getStatus()),
    );
    for (const socket of this.subscribers) {
      if (socket.bufferedAmount > MAX_BUFFERED_BYTES) socket.terminate();
      else socket.send(text);
    }
  }

  private handleTick(lastCostMs = 0): void {
    const startMs = performance.now();
    this.broadcastUpdate();
    if (this.subscribers.size === 0) return;
    const costMs = performance.now() - startMs;
    // The minimum of two samples ignores a single outlier caused by machine load.
    const delayMs = Math.min(costMs, lastCostMs) / MAX_EVENT_LOOP_FRACTION;
    this.timer = setTimeout(
      () => this.handleTick(costMs),
      clamp(delayMs, UPDATE_INTERVAL_MS, MAX_UPDATE_INTERVAL_MS),
    );
  }

  private removeSubscriber(socket: WebSocket): void {
    this.subscribers.delete(socket);
    if (this.subscribers.size > 0) return;
    clearTimeout(this.timer);
    this.timer = this.snapshot = undefined;
  }

  /** Returns the delta from `sent` to `status`, and updates `sent` in place. */
  private computeUpdate(sent: SentSnapshot, status: CoordinatorStatus): LiveUpdate {
    const { sweeps, runs, workers, workerTotals, joinLink, unfinished } = status;
    const { activityLog } = this.source;
    const events = activityLog.getEventsSince(sent.activityVersion);
    sent.activityVersion = activityLog.version;
    return {
      now: Date.now(),
      joinLink,
      unfinished,
      sweeps: diffRows(sent.sweeps, sweeps, ({ folder }) => folder),
      runs: diffRows(sent.runs, runs, ({ sweep, id }) => `${sweep}/${id}`),
      workers: diffRows(sent.workers, workers, ({ id }) => String(id)),
      workerTotals,
      ...events,
    };
  }
}

function diffRows<Row>(
  sent: Map<string, string>,
  rows: Row[],
  getKey: (row: Row) => string,
): RowChanges<Row> {
  const changed: RowChanges<Row> = [];
  const deletedKeys = new Set(sent.keys());
  for (const row of rows) {
    const [key, json] = [getKey(row), JSON.stringify(row)];
    deletedKeys.delete(key);
    if (sent.get(key) !== json) changed.push([key, row]);
    sent.set(key, json);
  }
  for (const key of deletedKeys) {
    sent.delete(key);
    changed.push([key, null]);
  }
  return changed;
}
