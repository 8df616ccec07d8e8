/**
 * Axes and lines that fill the enclosing <svg>, with labels outside it. Coordinates are
 * percentages, so the plot is responsive without a script and its text keeps its size.
 */
import type { JSX } from "preact";
import type { ChartPoint, ChartSeries } from "./chart-spec.js";
import { describePoint, type ChartLayout } from "./layout.js";
import { getSeriesColor, Line, Marker } from "./series-style.js";

interface PlotProps {
  layout: ChartLayout;
  /** The viewBox size. SVG export passes the real size: few editors support `vector-effect`. */
  size?: [width: number, height: number];
}

/** Horizontal padding as a fraction of the width, so that the outer markers are not clipped. */
const INSET = 0.02;

const toCssPercent = (fraction: number): string => `${(100 * fraction).toFixed(2)}%`;

export function Plot({ layout, size: [width, height] = [1000, 1000] }: PlotProps): JSX.Element {
  const toX = (x: number): number => INSET + (1 - 2 * INSET) * layout.x.normalize(x);
  const toY = (y: number): number => 1 - layout.y.normalize(y);
  const hasSingleX =
    new Set(layout.series.flatMap(({ points }) => points.map(({ x }) => x))).size === 1;
  /** If all points have the same x, offsets each series so that the markers do not overlap. */
  const getJitter = (line: ChartSeries): number => {
    const { length } = layout.series;
    const index = layout.series.findIndex((other) => other === line);
    return hasSingleX ? (index - (length - 1) / 2) * Math.min(0.04, 0.5 / length) : 0;
  };
  const buildPath = (line: ChartSeries, points = line.points): string =>
    `M${points.map(({ x, y }) => `${(width * (toX(x) + getJitter(line))).toFixed(1)} ${(height * toY(y)).toFixed(1)}`).join("L")}`;
  // Reversed, so that the first series is drawn on top.
  const series = layout.series.toReversed();
  const banded = series.filter(({ points }) => points.some(({ low }) => low !== undefined));
  return (
    <>
      <g fill="var(--quiet)" font-size="12">
        {layout.y.ticks.map(({ value: tick }) => (
          <svg key={tick} y={toCssPercent(toY(tick))} overflow="visible">
            <line x2="100%" stroke="var(--line)" />
            <text x="-7" y="4" text-anchor="end">
              {layout.y.format(tick)}
            </text>
          </svg>
        ))}
        <text x="-40" y="-16">
          {layout.y.label}
        </text>
        <svg y="100%" overflow="visible" text-anchor="middle">
          <line x2="100%" stroke="var(--tone-plain)" />
          {layout.x.ticks.map(({ value: tick, isWideOnly }) => (
            <svg key={tick} x={toCssPercent(toX(tick))} overflow="visible">
              <line y2="4" stroke="var(--tone-plain)" />
              <text y="18" class={isWideOnly ? "crowded" : undefined}>
                {layout.x.format(tick)}
              </text>
            </svg>
          ))}
          <text x="50%" y="36">
            {layout.x.label}
          </text>
        </svg>
      </g>
      <svg viewBox={`0 0 ${width} ${height}`} preserveAspectRatio="none" overflow="visible">
        {banded.map((line) =>
          // The band of a single point has no width, so it is drawn as an error bar.
          line.points.length === 1 ? (
            <Line seriesStyle={line} path={buildPath(line, getBandOutline(line.points))} />
          ) : (
            <path
              d={`${buildPath(line, getBandOutline(line.points))}z`}
              fill={getSeriesColor(line.tone)}
              fill-opacity={banded.length > 3 ? 0.07 : 0.13}
            />
          ),
        )}
        {series.map((line) => (
          <Line seriesStyle={line} path={buildPath(line)} />
        ))}
      </svg>
      {series
        .filter(({ marks }) => marks)
        .flatMap((line) =>
          line.points.map((point) => (
            <Marker
              seriesStyle={line}
              x={toCssPercent(toX(point.x) + getJitter(line))}
              y={toCssPercent(toY(point.y))}
            >
              <title>{`${line.name}: ${describePoint(layout, point)}`}</title>
            </Marker>
          )),
        )}
    </>
  );
}

/** Returns the band's polygon: the upper bound, then the lower bound reversed. */
function getBandOutline(points: ChartPoint[]): ChartPoint[] {
  const getBound = (side: "low" | "high"): ChartPoint[] =>
    points.map(({ x, y, [side]: end = y }) => ({ x, y: Number.isNaN(end) ? y : end }));
  return [...getBound("high"), ...getBound("low").reverse()];
}
