/** Chart specifications. The keys are public: they appear in `setnet tables --json`. */

export interface ChartPoint {
  x: number;
  y: number;
  /** Bounds of the error band, such as the standard deviation over seeds. */
  low?: number;
  high?: number;
}

/** The keys are public: `setnet tables --json` prints them. */
export interface ChartSeries {
  name: string;
  /** Sorted by x. Points that an axis cannot show, such as NaN, are omitted. */
  points: ChartPoint[];
  /** Index of the color and marker shape. Defaults to the index of the series. */
  tone?: number | "plain";
  /** A dashed line with hollow markers: the reference for the solid line of the same `tone`. */
  dashed?: boolean;
  /** Whether to draw a marker with a tooltip at each point. Always true for a single point. */
  marks?: boolean;
}

export interface ChartAxis {
  label: string;
  log?: boolean;
  /** Defaults to the extent of the points. */
  min?: number;
  max?: number;
  /** Defaults to round numbers. Overlapping ticks are omitted. */
  ticks?: number[];
  format?: (value: number) => string;
}

export interface ChartSpec {
  title: string;
  x: ChartAxis;
  y: ChartAxis;
  series: ChartSeries[];
}
