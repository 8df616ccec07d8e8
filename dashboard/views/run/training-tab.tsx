import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { RunDetail } from "../../../protocol/api/run-history.js";
import type { RunStatus } from "../../../protocol/api/status.js";
import type { ChartSeries } from "../../../report/charts/chart-spec.js";
import { Chart } from "../../../report/charts/chart.js";
import { buildLossChart } from "../../../report/charts/series.js";
import { EmptyState } from "../../components/page-elements.js";
import { PseudoLabelPanel } from "./pseudo-label-panel.js";

const RAMP_AXIS = { label: "weight of the teacher's labels", min: 0 };
const RATE_AXIS = { label: "at each epoch's start", min: 0 };
const NO_CURVE_HINT =
  "They are scored during training only if the sweep asks for it: tick the box under New sweep, or add --set probes=12.";

interface TrainingTabProps {
  run: RunStatus;
  detail: RunDetail;
}

export function TrainingTab({ run, detail }: TrainingTabProps): JSX.Element {
  const { epochs, teachers, settings } = detail;
  const charts = useMemo(() => <TrainingCharts run={run} detail={detail} />, [detail]);
  return (
    <>
      {epochs.length > 0 ? (
        charts
      ) : (
        <EmptyState title="Nothing to draw yet">
          <p>Its charts appear when it is in training.</p>
        </EmptyState>
      )}
      {teachers.length > 0 && <PseudoLabelPanel teachers={teachers} />}
      <section class="card stack">
        <h2>Settings</h2>
        <dl class="settings">
          {Object.entries(settings).map(([name, value]) => (
            <div class={name in run.set ? "changed" : undefined}>
              <dt>{name}</dt>
              <dd>{String(value)}</dd>
            </div>
          ))}
        </dl>
      </section>
    </>
  );
}

function TrainingCharts({ run, detail }: TrainingTabProps): JSX.Element {
  const { epochs, curve, settings } = detail;
  const x = { label: "step", min: 0, max: run.totalSteps };
  const objectives = [...Map.groupBy(epochs, ({ objective }) => objective)];
  const buildSeries = (field: "rate" | "weight"): ChartSeries[] =>
    objectives.map(([name, history]) => ({
      name,
      points: history.map((epoch) => ({ x: epoch.step, y: epoch[field] ?? NaN })),
    }));
  const hasRamp = epochs.some(({ weight }) => weight !== undefined);
  const charts = [
    <Chart {...buildLossChart(detail)} x={x} emptyMessage="No task has finished yet." />,
    <Chart
      title="Teacher against student"
      x={x}
      y={{ label: "% right by tree", min: 0 }}
      series={(["student", "teacher"] as const).map((name) => ({
        name,
        marks: curve.length <= 31,
        points: curve.map((point) => ({ x: point.step, y: point[name].accuracy.tree })),
      }))}
      emptyMessage={settings.probes ? "They have yet to be scored." : NO_CURVE_HINT}
    />,
    hasRamp && <Chart title="The ramp ω" x={x} y={RAMP_AXIS} series={buildSeries("weight")} />,
    <Chart title="Learning rate" x={x} y={RATE_AXIS} series={buildSeries("rate")} />,
  ];
  return (
    <div class="halves">{charts.map((chart) => chart && <div class="card">{chart}</div>)}</div>
  );
}
