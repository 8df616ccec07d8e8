import { extent, nice, range, ticks } from "d3-array";
import type { ChartAxis } from "./chart-spec.js";

interface AxisTick {
  value: number;
  /** Whether the tick fits only in a wide chart. */
  isWideOnly: boolean;
}

export interface AxisScale {
  label: string;
  /** Maps the domain to [0, 1], with clamping. */
  normalize(value: number): number;
  ticks: AxisTick[];
  format(value: number): string;
}

const TICK_COUNT = 4;
/** Below this magnitude, tick steps underflow. */
const EPSILON = 1e-100;
/** Fractions of the axis length that fit four digits, in a narrow and in a wide chart. */
const MIN_TICK_GAPS = [0.13, 0.07];

const compactFormat = new Intl.NumberFormat("en", {
  notation: "compact",
  maximumSignificantDigits: 3,
});
const plainFormat = new Intl.NumberFormat("en", {
  maximumSignificantDigits: 4,
  useGrouping: false,
});

function formatNumber(value: number): string {
  const magnitude = Math.abs(value);
  if (magnitude > 0 && magnitude < 1e-3) return Number(value.toPrecision(2)).toExponential();
  return (magnitude >= 1e4 ? compactFormat : plainFormat).format(value);
}

export function isPlottable({ log }: ChartAxis, value: number | undefined): value is number {
  return value !== undefined && Number.isFinite(value) && (!log || value > EPSILON);
}

/** `values` must contain a plottable value. `round` extends the domain to round numbers. */
export function createScale(
  axis: ChartAxis,
  values: (number | undefined)[],
  round: boolean,
): AxisScale {
  const [low, high] = computeDomain(axis, values, round);
  const transform = axis.log ? Math.log10 : Number;
  const normalize = (value: number): number =>
    value <= low
      ? 0
      : Math.min(1, (transform(value) - transform(low)) / (transform(high) - transform(low)));
  const candidates =
    axis.ticks ?? (axis.log ? computeLogTicks(low, high) : ticks(low, high, TICK_COUNT));
  const inDomain = candidates.filter((value) => value >= low && value <= high);
  const spaced: AxisTick[] = [];
  for (const [pass, gap] of MIN_TICK_GAPS.entries()) {
    for (const value of inDomain) {
      const position = normalize(value);
      const fits = spaced.every((tick) => Math.abs(position - normalize(tick.value)) >= gap);
      if (fits) spaced.push({ value, isWideOnly: pass > 0 });
    }
  }
  return { label: axis.label, normalize, ticks: spaced, format: axis.format ?? formatNumber };
}

function computeDomain(
  axis: ChartAxis,
  values: (number | undefined)[],
  round: boolean,
): [number, number] {
  const [min, max] = [axis.min, axis.max].map((end) => (isPlottable(axis, end) ? end : undefined));
  const [dataMin = 1, dataMax = 1] = extent(values.filter((value) => isPlottable(axis, value)));
  let [low, high] = [
    min ?? Math.min(dataMin, max ?? dataMin),
    max ?? Math.max(dataMax, min ?? dataMax),
  ];
  if (high - low <= Math.max(EPSILON, 1e-9 * Math.abs(low))) {
    if (axis.log) return [min ?? low / 2, 2 * low];
    // All plotted quantities are non-negative.
    if (Math.abs(low) <= EPSILON) return [0, 1];
    const padding = Math.abs(low) / 2;
    return min === undefined ? [low - padding, low + padding] : [low, low + padding];
  }
  if (round) [low, high] = axis.log ? [low / 1.05, high * 1.05] : nice(low, high, TICK_COUNT);
  return [min ?? low, max ?? high];
}

function computeLogTicks(low: number, high: number): number[] {
  const decades = Math.log10(high) - Math.log10(low);
  if (decades < 1) return ticks(low, high, TICK_COUNT);
  const powers = range(Math.floor(Math.log10(low)), Math.ceil(Math.log10(high)) + 1);
  const digits = decades < 2.5 ? [1, 2, 5] : [1];
  return powers.flatMap((power) => digits.map((digit) => Number(`${digit}e${power}`)));
}
