/** Exports a chart as a standalone SVG file, with no style sheet. */
import { renderToString } from "preact-render-to-string";
import type { ChartSpec } from "./chart-spec.js";
import { describeChart, computeChartLayout } from "./layout.js";
import { LegendSwatch, SWATCH_WIDTH } from "./series-style.js";
import { Plot } from "./plot.js";

const PLOT_AREA = { x: 60, y: 70, width: 460, height: 270 };
const MARGIN = 20;
const BOTTOM_MARGIN = 52;
const LEGEND_ROW_HEIGHT = 21;
/** Upper estimates in pixels, because no font metrics are available. */
const CHARACTER_WIDTH = { legend: 7, title: 9 };
const INVALID_XML_CHARACTERS = /[\p{Cc}\uFFFE\uFFFF]/gu;

/** `palette` is the content of palette.css. The light theme's values are used. */
export function renderChartSvg(spec: ChartSpec, palette: string): string {
  const layout = computeChartLayout(spec);
  const legendX = PLOT_AREA.x + PLOT_AREA.width + MARGIN;
  const nameX = SWATCH_WIDTH + 7;
  const longestName = Math.max(0, ...layout.series.map(({ name }) => name.length));
  const width =
    MARGIN +
    Math.max(
      legendX + nameX + CHARACTER_WIDTH.legend * longestName,
      CHARACTER_WIDTH.title * spec.title.length,
    );
  const height =
    PLOT_AREA.y +
    Math.max(PLOT_AREA.height + BOTTOM_MARGIN, LEGEND_ROW_HEIGHT * layout.series.length);
  const svg = renderToString(
    <svg
      xmlns="http://www.w3.org/2000/svg"
      width={width}
      height={height}
      viewBox={`0 0 ${width} ${height}`}
      role="img"
      font-family="var(--sans)"
      fill="var(--text)"
    >
      <title>{spec.title}</title>
      <desc>{describeChart(spec.title, layout)}</desc>
      <rect width={width} height={height} rx="12" fill="var(--card)" />
      <text x={MARGIN} y="31" font-size="15" font-weight="600">
        {spec.title}
      </text>
      <svg {...PLOT_AREA} overflow="visible">
        <Plot layout={layout} size={[PLOT_AREA.width, PLOT_AREA.height]} />
      </svg>
      {layout.series.map((series, row) => (
        <g transform={`translate(${legendX} ${PLOT_AREA.y + LEGEND_ROW_HEIGHT * row - 6})`}>
          <LegendSwatch seriesStyle={series} />
          <text x={nameX} y="10" font-size="12">
            {series.name}
          </text>
        </g>
      ))}
    </svg>,
  );
  // Quotes in text are escaped, so only attributes match. The light theme is declared first.
  const getValue = (name: string): string | undefined => palette.match(`${name}: (.+);`)?.[1];
  const filled = svg.replace(/="var\((--[\w-]+)\)"/g, (_, name) => `="${getValue(name)}"`);
  return `${filled.replace(INVALID_XML_CHARACTERS, "\uFFFD")}\n`;
}
