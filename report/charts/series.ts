import { mean } from "../../common/math.js";
import { computeStandardDeviation } from "../../common/statistics.js";
import type { RunHistory } from "../../protocol/api/run-history.js";
import type { ChartPoint, ChartSeries, ChartSpec } from "./chart-spec.js";

const METHOD_COLOR_ORDER = [
  "setnet-plus",
  "setnet",
  "self-train",
  "auto-encoder",
  "cvt",
  "setnet-tg",
  "setnet-ell",
];

/** Each method has the same color in all charts. The baseline is gray. */
export function getMethodColorIndex(method: string): ChartSeries["tone"] {
  return METHOD_COLOR_ORDER.includes(method) ? METHOD_COLOR_ORDER.indexOf(method) : "plain";
}

/** A percentage with a band of ± `spread`, clamped to [0, 100]. */
export function createPercentPoint(x: number, y: number, spread?: number): ChartPoint {
  if (spread === undefined) return { x, y };
  return { x, y, low: Math.max(0, y - spread), high: Math.min(100, y + spread) };
}

/** The mean of `percentages`, with a band of one standard deviation. */
export function createMeanPoint(x: number, percentages: number[]): ChartPoint {
  return createPercentPoint(x, mean(percentages), computeStandardDeviation(percentages));
}

export function buildLossChart({ epochs }: RunHistory): ChartSpec {
  return {
    title: "Loss by objective",
    x: { label: "step", min: 0 },
    y: { label: "mean loss of an example", log: true },
    series: [...Map.groupBy(epochs, ({ objective }) => objective)].map(([name, history]) => ({
      name,
      points: history.map(({ step, loss = NaN }) => ({ x: step, y: loss })),
    })),
  };
}
