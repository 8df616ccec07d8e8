import { isPlottable, createScale, type AxisScale } from "./scale.js";
import type { ChartSpec, ChartPoint, ChartSeries } from "./chart-spec.js";

export interface ChartLayout {
  x: AxisScale;
  y: AxisScale;
  /** Only series with at least one plottable point. */
  series: Required<ChartSeries>[];
}

export function computeChartLayout(spec: ChartSpec): ChartLayout {
  const series = spec.series.flatMap((series, index) => {
    const { name, tone = index, dashed = false, marks = false } = series;
    const points = series.points.filter(
      ({ x, y }) => isPlottable(spec.x, x) && isPlottable(spec.y, y),
    );
    if (points.length === 0) return [];
    return [{ name, tone, dashed, points, marks: marks || points.length === 1 }];
  });
  const points = series.flatMap(({ points }) => points);
  const xs = points.map(({ x }) => x);
  const ys = points.flatMap(({ y, low, high }) => [y, low, high]);
  return { x: createScale(spec.x, xs, false), y: createScale(spec.y, ys, true), series };
}

export function describePoint({ x, y }: ChartLayout, point: ChartPoint): string {
  return `${y.format(point.y)} at ${x.format(point.x)}`;
}

/** Returns the chart's alternative text: the first and last point of each series. */
export function describeChart(title: string, layout: ChartLayout): string {
  const lines = layout.series.map(({ name, points }) => {
    const ends = new Set([points[0], points[points.length - 1]]);
    return `${name}: ${[...ends].map((point) => describePoint(layout, point)).join(" to ")}.`;
  });
  return [`${title}: ${layout.y.label} against ${layout.x.label}.`, ...lines].join(" ");
}
