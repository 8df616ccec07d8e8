/** The timeline's data: one lane of task spans per worker, within a time window. */
import { least } from "d3-array";
import type { TaskSpan } from "../../../protocol/api/live-feed.js";
import type { TaskKind } from "../../../protocol/api/status.js";
import type { ClusterState } from "../../data/cluster-state.js";

export const TASK_LABELS: Record<TaskKind, string> = {
  train: "training",
  gradient: "gradients",
  decode: "decoding",
};

export interface TimelineLane {
  worker: number;
  name: string;
  isDisconnected: boolean;
  spans: TaskSpan[];
  failureTimes: number[];
}

export interface TimelineWindow {
  start: number;
  end: number;
  lanes: TimelineLane[];
}

const MIN_WINDOW_MS = 10_000;

/** Returns a window of at most `lengthMs` that ends now, or with the last task if all are idle. */
export function computeTimelineWindow(cluster: ClusterState, lengthMs: number): TimelineWindow {
  const workers = [...cluster.workers.values()];
  const allSpans = [...cluster.spans.values()];
  const isActive = allSpans.length === 0 || workers.some(({ task }) => task);
  const end = isActive ? cluster.now : Math.max(...allSpans.map((span) => span[2]));
  const earliest = Math.min(end - MIN_WINDOW_MS, ...allSpans.map((span) => span[1]));
  const start = Math.max(earliest, end - lengthMs);

  const spans = Map.groupBy(
    allSpans.filter((span) => span[2] > start),
    ([worker]) => worker,
  );
  const createLane = (worker: number, name: string, isDisconnected: boolean): TimelineLane => ({
    worker,
    name,
    isDisconnected,
    spans: spans.get(worker) ?? [],
    failureTimes: cluster.faults
      .filter((fault) => fault.worker === worker && fault.at >= start)
      .map(({ at }) => at),
  });
  const lanes = [
    ...workers.map(({ id, name }) => createLane(id, name, false)),
    ...cluster.departures
      .filter(({ worker }) => spans.has(worker))
      .map(({ worker, name }) => createLane(worker, name, true)),
  ];
  return { start, end, lanes: lanes.sort((a, b) => a.worker - b.worker) };
}

export function findNearestSpan({ spans }: TimelineLane, time: number): TaskSpan | undefined {
  const distance = ([, start, end]: TaskSpan): number => Math.max(0, start - time, time - end);
  return least(spans, distance);
}
