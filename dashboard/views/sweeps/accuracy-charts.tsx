/** Accuracy by labeled size for each dataset, updated as runs finish. */
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { sortBy } from "../../../common/collections.js";
import { createConditionLister } from "../../../protocol/api/run-conditions.js";
import type { RunStatus } from "../../../protocol/api/status.js";
import type { ChartPoint, ChartSeries } from "../../../report/charts/chart-spec.js";
import { Chart } from "../../../report/charts/chart.js";
import { createMeanPoint, getMethodColorIndex } from "../../../report/charts/series.js";
import { findSharedSettings, listSettings } from "./shared-settings.js";

export function AccuracyCharts({ runs }: { runs: RunStatus[] }): JSX.Element | null {
  const finishedCount = runs.filter(({ accuracy }) => accuracy).length;
  return useMemo(() => {
    const finalRuns = runs.filter(({ trial }) => !trial);
    const shared = findSharedSettings(runs);
    const listConditions = createConditionLister(runs);
    const getName = (run: RunStatus): string =>
      [getSeriesName(run, shared), ...listConditions(run)].join(", ");
    const names = [...new Set(finalRuns.map(getName))];
    const colorsByMethod = names.length === new Set(finalRuns.map(({ method }) => method)).size;
    const runsByDataset = [...Map.groupBy(finalRuns, ({ dataset }) => dataset)];
    const charts = runsByDataset.flatMap(([dataset, datasetRuns]) => {
      const series = [...Map.groupBy(datasetRuns, getName)]
        .filter(([, seriesRuns]) => listLabeledSizes(seriesRuns).length > 1)
        .map(([name, seriesRuns]): ChartSeries => ({
          name,
          tone: colorsByMethod ? getMethodColorIndex(seriesRuns[0].method) : names.indexOf(name),
          points: computeAccuracyPoints(seriesRuns),
          marks: true,
        }));
      const ticks = listLabeledSizes(datasetRuns);
      if (series.length === 0) return [];
      return (
        <Chart
          key={dataset}
          title={`Accuracy on ${dataset}`}
          x={{ label: "labeled pairs", log: true, min: ticks[0], max: ticks.at(-1), ticks }}
          y={{ label: "% right by tree" }}
          series={series}
          height={220}
          emptyMessage="Each run that finishes adds a point."
        />
      );
    });
    return charts.length > 0 ? <div class="charts">{charts}</div> : null;
  }, [runs.length, finishedCount]);
}

function getSeriesName(run: RunStatus, shared: string[]): string {
  // `probes` does not affect training, and grid search may select another value at each size.
  const ignored = ["probes", ...Object.keys(run.choice?.chosen ?? {})];
  const distinguishing = listSettings(run).filter(
    (setting) => !shared.includes(setting) && !ignored.includes(setting.split("=")[0]),
  );
  const chosen = Object.keys(run.choice?.chosen ?? {}).map((name) => `${name}=chosen`);
  return [run.method, ...distinguishing, ...chosen].join(" ");
}

function listLabeledSizes(runs: RunStatus[]): number[] {
  return sortBy([...new Set(runs.map(({ labeled }) => labeled))], Number);
}

function computeAccuracyPoints(runs: RunStatus[]): ChartPoint[] {
  return listLabeledSizes(runs).flatMap((x) => {
    // If a seed was run more than once (e.g. with other defaults), use the last run.
    const accuracyBySeed = new Map(
      runs.flatMap(({ labeled, seed, accuracy }) =>
        labeled === x && accuracy ? [[seed, accuracy.tree]] : [],
      ),
    );
    const values = [...accuracyBySeed.values()];
    return values.length > 0 ? createMeanPoint(x, values) : [];
  });
}
