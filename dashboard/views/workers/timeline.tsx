import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { sortBy } from "../../../common/collections.js";
import { formatClockTime, formatCount } from "../../../common/format.js";
import type { TaskSpan } from "../../../protocol/api/live-feed.js";
import type { RunStatus, TaskKind } from "../../../protocol/api/status.js";
import { COLOR_COUNT, getSeriesColor } from "../../../report/charts/series-style.js";
import { ToggleGroup } from "../../components/page-elements.js";
import type { ClusterState } from "../../data/cluster-state.js";
import { createHref } from "../../data/router.js";
import { findSharedSettings, stripSettingsFromTitle } from "../sweeps/shared-settings.js";
import { computeTimelineLayout, drawTimeline } from "./timeline-canvas.js";
import { computeTimelineWindow, findNearestSpan, TASK_LABELS } from "./timeline-data.js";

const WINDOW_OPTIONS = [
  { value: 60_000, text: "1 min" },
  { value: 600_000, text: "10 min" },
  { value: Infinity, text: "all" },
];
const COLOR_MODE_OPTIONS = [
  { value: true, text: "by run" },
  { value: false, text: "by task" },
];
const TASK_KINDS = Object.keys(TASK_LABELS) as TaskKind[];
/** The selection offset of each key, in lanes and in spans. */
const KEY_OFFSETS: Record<string, [lanes: number, spans: number]> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

interface TimelineProps {
  cluster: ClusterState;
  runs: Map<string, RunStatus>;
}

export function Timeline({ cluster, runs }: TimelineProps): JSX.Element {
  const [lengthMs, setLengthMs] = useState(WINDOW_OPTIONS[0].value);
  const [isByRun, setIsByRun] = useState(true);
  const [selection, setSelection] = useState<TaskSpan>();
  const [isHovered, setIsHovered] = useState(false);
  const canvas = useRef<HTMLCanvasElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) => setWidth(contentRect.width));
    observer.observe(canvas.current!);
    return () => observer.disconnect();
  }, []);

  const timeWindow = useMemo(() => computeTimelineWindow(cluster, lengthMs), [cluster, lengthMs]);
  const { start, end, lanes } = timeWindow;
  const layout = computeTimelineLayout(width, lanes);
  const row = lanes.findIndex(({ worker }) => worker === selection?.[0]);
  // Match by start time, because each update replaces the object of a running span.
  const selectedSpan = lanes[row]?.spans.find((span) => span[1] === selection![1]);

  const runIndices = useMemo(() => new Map(runs.keys().map((id, index) => [id, index])), [runs]);
  const getColorIndex = ([, , , kind, run]: TaskSpan): number =>
    isByRun ? (runIndices.get(run) ?? 0) % COLOR_COUNT : TASK_KINDS.indexOf(kind);
  useLayoutEffect(() =>
    drawTimeline(canvas.current!, layout, timeWindow, {
      getColor: (span) => `--tone-${getColorIndex(span)}`,
      highlightedRunId: isHovered ? selectedSpan?.[4] : undefined,
      selectedSpan,
    }),
  );

  const spansByLegendKey = new Map(
    lanes.flatMap(({ spans }) => spans).map((span) => [span[isByRun ? 4 : 3], span]),
  );
  // If runs share a color, omit the legend: hovering identifies them.
  const hasDistinctColors =
    new Set([...spansByLegendKey.values()].map(getColorIndex)).size === spansByLegendKey.size;
  const legend = hasDistinctColors ? sortBy([...spansByLegendKey.values()], getColorIndex) : [];
  const shared = findSharedSettings(legend.flatMap((span) => runs.get(span[4]) ?? []));

  const handlePointer = ({ offsetX, offsetY }: PointerEvent): void => {
    const lane = lanes[Math.floor(offsetY / layout.laneHeight)];
    const time = start + ((end - start) * (offsetX - layout.left)) / (width - layout.left);
    if (lane) setSelection(findNearestSpan(lane, time));
  };

  const handleKeyDown = (event: KeyboardEvent): void => {
    if (!KEY_OFFSETS[event.key]) return;
    event.preventDefault();
    const [laneOffset, spanOffset] = KEY_OFFSETS[event.key];
    const activeLanes = lanes.filter(({ spans }) => spans.length > 0);
    if (!selectedSpan) return setSelection(activeLanes[0]?.spans.at(-1));
    const lane = activeLanes[activeLanes.indexOf(lanes[row]) + laneOffset];
    const next = spanOffset
      ? lane.spans[lane.spans.indexOf(selectedSpan) + spanOffset]
      : lane && findNearestSpan(lane, selectedSpan[1]);
    setSelection(next ?? selectedSpan);
  };

  return (
    <div class="timeline stack">
      <div class="row">
        <h2>Who ran what</h2>
        <div class="row end">
          <ToggleGroup
            label="Colour"
            options={COLOR_MODE_OPTIONS}
            selected={isByRun}
            onSelect={setIsByRun}
          />
          <ToggleGroup
            label="Time shown"
            options={WINDOW_OPTIONS}
            selected={lengthMs}
            onSelect={setLengthMs}
          />
        </div>
      </div>
      <p class="note readout" aria-live="polite">
        {selectedSpan ? (
          <SpanDetails
            span={selectedSpan}
            worker={lanes[row].name}
            run={runs.get(selectedSpan[4])}
          />
        ) : (
          "Point at a task, or use the arrow keys."
        )}
      </p>
      <canvas
        ref={canvas}
        tabIndex={0}
        role="application"
        aria-label={`Timeline of ${formatCount(lanes.length, "worker")}. The arrow keys move among their tasks.`}
        onPointerMove={handlePointer}
        onPointerDown={handlePointer}
        onKeyDown={handleKeyDown}
        onPointerEnter={() => setIsHovered(true)}
        onPointerLeave={() => setIsHovered(false)}
      />
      <ul class="legend">
        {legend.map((span) => (
          <li class="dot" style={{ "--tone": getSeriesColor(getColorIndex(span)) }}>
            {isByRun
              ? stripSettingsFromTitle(shared, runs.get(span[4])?.title ?? "")
              : TASK_LABELS[span[3]]}
          </li>
        ))}
        {lanes.some(({ failureTimes }) => failureTimes.length > 0) && <li class="fault">fault</li>}
      </ul>
    </div>
  );
}

function SpanDetails(props: { span: TaskSpan; worker: string; run?: RunStatus }): JSX.Element {
  const [, start, end, kind, id] = props.span;
  return (
    <>
      <b>{props.worker}</b>: {TASK_LABELS[kind]} for{" "}
      <a href={createHref(`runs/${id}`)}>{props.run?.title ?? id}</a>,{" "}
      {((end - start) / 1000).toFixed(1)} s from {formatClockTime(start)}
    </>
  );
}
