/** Draws the timeline on a canvas, because 10,000 DOM elements would render too slowly. */
import { ticks } from "d3-array";
import { memoize } from "../../../common/collections.js";
import { clamp } from "../../../common/math.js";
import type { TaskSpan } from "../../../protocol/api/live-feed.js";
import { formatClockTime } from "../../../common/format.js";
import type { TimelineLane, TimelineWindow } from "./timeline-data.js";

const AXIS_HEIGHT = 22;
const TEXT_HEIGHT = 13;
const CHARACTER_WIDTH = 7.5;
const TICK_WIDTH = 110;

interface TimelineLayout {
  width: number;
  height: number;
  laneHeight: number;
  /** The x offset of the time axis in pixels. Lane names are to its left. */
  left: number;
}

interface TimelineStyle {
  /** Returns the name of a CSS custom property. */
  getColor(span: TaskSpan): string;
  /** If set, the spans of all other runs are dimmed. */
  highlightedRunId?: string;
  selectedSpan?: TaskSpan;
}

export function computeTimelineLayout(width: number, lanes: TimelineLane[]): TimelineLayout {
  const laneHeight = Math.round(clamp(480 / lanes.length, 5, 34));
  const maxNameLength = Math.max(0, ...lanes.map(({ name }) => name.length));
  const left =
    laneHeight >= TEXT_HEIGHT ? Math.min(CHARACTER_WIDTH * (maxNameLength + 2), width / 4) : 0;
  return { width, height: lanes.length * laneHeight + AXIS_HEIGHT, laneHeight, left };
}

export function drawTimeline(
  canvas: HTMLCanvasElement,
  layout: TimelineLayout,
  timelineWindow: TimelineWindow,
  style: TimelineStyle,
): void {
  const { width, height, laneHeight, left } = layout;
  const { start, end, lanes } = timelineWindow;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  canvas.style.height = `${height}px`;
  const theme = getComputedStyle(canvas);
  const getColor = memoize((property: string) => theme.getPropertyValue(property));
  const context = canvas.getContext("2d")!;
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `12px ${theme.fontFamily}`;
  context.textBaseline = "middle";
  const toX = (time: number): number =>
    left + (width - left) * Math.max(0, (time - start) / (end - start));
  const fillRect = (property: string, x: number, y: number, w: number, h: number): void => {
    context.fillStyle = getColor(property);
    context.fillRect(x, y, w, h);
  };
  const fillText = (property: string, text: string, x: number, y: number): void => {
    context.fillStyle = getColor(property);
    context.fillText(text, x, y);
  };

  const gap = laneHeight >= TEXT_HEIGHT ? 3 : 1;
  const barHeight = laneHeight - gap;
  lanes.forEach(({ name, isDisconnected, spans, failureTimes }, row) => {
    const y = row * laneHeight;
    const middle = y + barHeight / 2 + 1;
    fillRect("--page", left, y, width - left, barHeight);
    const nameColor = isDisconnected ? "--quiet" : "--text";
    if (left > 0) fillText(nameColor, truncateToWidth(context, name, left - 8), 0, middle);
    for (const span of spans) {
      const x = toX(span[1]);
      const barWidth = Math.max(1, toX(span[2]) - x - 1);
      context.globalAlpha = (style.highlightedRunId ?? span[4]) === span[4] ? 1 : 0.25;
      fillRect(style.getColor(span), x, y, barWidth, barHeight);
      context.globalAlpha = 1;
      if (span === style.selectedSpan) {
        context.strokeStyle = getColor("--text");
        context.lineWidth = 2;
        context.strokeRect(x, y + 1, barWidth, barHeight - 2);
      }
    }
    for (const time of failureTimes) {
      fillText("--error", "✕", Math.min(toX(time) + 1, width - 10), middle);
    }
  });

  const axisY = height - AXIS_HEIGHT;
  const tickCount = Math.min((end - start) / 1000, (width - left) / TICK_WIDTH);
  for (const time of ticks(start, end, tickCount)) {
    const [x, text] = [toX(time), formatClockTime(time)];
    const halfWidth = context.measureText(text).width / 2;
    if (x < halfWidth || x > width - halfWidth) continue;
    fillRect("--quiet", x, axisY, 1, 4);
    fillText("--quiet", text, x - halfWidth, axisY + 14);
  }
}

/** Truncates the start, because the end distinguishes the workers of one machine. */
function truncateToWidth(context: CanvasRenderingContext2D, text: string, width: number): string {
  const fraction = width / context.measureText(text).width;
  return fraction >= 1 ? text : `…${text.slice(2 - Math.floor(text.length * fraction))}`;
}
