/**
 * Series colors and markers. Colors are SVG attributes that reference CSS variables: the CSP
 * forbids `style`, and SVG export substitutes the values.
 */
import type { ComponentChildren, JSX } from "preact";
import type { ChartSeries } from "./chart-spec.js";

type SeriesStyle = Required<Pick<ChartSeries, "tone" | "dashed" | "marks">>;

export const COLOR_COUNT = 8;
export const SWATCH_WIDTH = 26;

/** Shapes distinguish the series in print and for color-blind readers. */
const MARKER_SHAPES = [
  "M-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0z",
  "M-3-3h6v6h-6z",
  "M0-4.3L4.3 0L0 4.3L-4.3 0z",
  "M0-4L4 3H-4z",
  "M0 4L4-3H-4z",
];

export function getSeriesColor(tone: SeriesStyle["tone"]): string {
  return `var(--tone-${tone === "plain" ? tone : tone % COLOR_COUNT})`;
}

export function Line(props: { seriesStyle: SeriesStyle; path: string }): JSX.Element {
  const { tone, dashed } = props.seriesStyle;
  return (
    <path
      d={props.path}
      fill="none"
      stroke={getSeriesColor(tone)}
      stroke-width={dashed ? 1.5 : 2}
      stroke-dasharray={dashed ? "5 4" : undefined}
      stroke-linejoin="round"
      vector-effect="non-scaling-stroke"
    />
  );
}

interface MarkerProps {
  seriesStyle: SeriesStyle;
  x: number | string;
  y: number | string;
  children?: ComponentChildren;
}

export function Marker({
  seriesStyle: { tone, dashed },
  x,
  y,
  children,
}: MarkerProps): JSX.Element {
  return (
    <svg x={x} y={y} overflow="visible">
      {children}
      <path
        d={MARKER_SHAPES[tone === "plain" ? 0 : tone % MARKER_SHAPES.length]}
        fill={dashed ? "var(--card)" : getSeriesColor(tone)}
        stroke={getSeriesColor(tone)}
        stroke-width="1.25"
      />
    </svg>
  );
}

export function LegendSwatch({ seriesStyle }: { seriesStyle: SeriesStyle }): JSX.Element {
  return (
    <svg width={SWATCH_WIDTH} height="12" aria-hidden="true">
      <Line seriesStyle={seriesStyle} path={`M0 6H${SWATCH_WIDTH}`} />
      {seriesStyle.marks && <Marker seriesStyle={seriesStyle} x={SWATCH_WIDTH / 2} y={6} />}
    </svg>
  );
}
