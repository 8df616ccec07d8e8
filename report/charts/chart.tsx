import type { JSX } from "preact";
import type { ChartSpec } from "./chart-spec.js";
import { describeChart, computeChartLayout } from "./layout.js";
import { LegendSwatch } from "./series-style.js";
import { Plot } from "./plot.js";

interface ChartProps extends ChartSpec {
  /** Height of the plot area in pixels. The width is the parent's. */
  height?: number;
  /** Shown instead of a plot without points. */
  emptyMessage?: string;
}

/** A chart with caption and legend. Requires theme.css. */
export function Chart({ height = 200, emptyMessage, ...spec }: ChartProps): JSX.Element {
  const layout = computeChartLayout(spec);
  return (
    <figure class="chart">
      <figcaption>{spec.title}</figcaption>
      {layout.series.length === 0 ? (
        <p class="quiet">{emptyMessage ?? "Nothing to show yet."}</p>
      ) : (
        <>
          <svg height={height} role="img" aria-label={describeChart(spec.title, layout)}>
            <Plot layout={layout} />
          </svg>
          <ul class="legend">
            {layout.series.map((series) => (
              <li>
                <LegendSwatch seriesStyle={series} />
                {series.name}
              </li>
            ))}
          </ul>
        </>
      )}
    </figure>
  );
}
