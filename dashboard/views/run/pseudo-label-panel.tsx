import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { formatAccuracy, formatInteger } from "../../../common/format.js";
import type { PseudoLabelStats } from "../../../protocol/api/run-history.js";
import type { ChartSeries } from "../../../report/charts/chart-spec.js";
import { Chart } from "../../../report/charts/chart.js";
import { FormDiff } from "../../components/form-diff.js";

export function PseudoLabelPanel({ teachers }: { teachers: PseudoLabelStats[] }): JSX.Element {
  /** Undefined selects the latest teacher version. */
  const [selectedIndex, setSelectedIndex] = useState<number>();
  const index = Math.min(selectedIndex ?? Infinity, teachers.length - 1);
  const { version, step, changed, labelled, examples } = teachers[index];
  const buildSeries = (name: string, field: "changed" | "labelled"): ChartSeries => ({
    name,
    marks: teachers.length <= 30,
    points: teachers.map((stats) => ({ x: stats.version, y: 100 * (stats[field] ?? NaN) })),
  });
  return (
    <section class="card halves" aria-label="Pseudo-labels">
      <Chart
        title="Pseudo-labels, from one teacher to the next"
        x={{ label: "teacher version", ticks: teachers.map((stats) => stats.version) }}
        y={{ label: "% of the corpus", min: 0, max: 100 }}
        series={[buildSeries("has a label", "labelled"), buildSeries("label changed", "changed")]}
        height={280}
      />
      <div class="stack">
        <div class="row">
          <label for="version">Teacher {version}</label>
          <input
            id="version"
            type="range"
            min={0}
            max={teachers.length - 1}
            value={index}
            aria-valuetext={`version ${version}`}
            onInput={(event) => setSelectedIndex(event.currentTarget.valueAsNumber)}
          />
        </div>
        <p class="note">
          At step {formatInteger(step)} it labelled {formatAccuracy(100 * labelled)} of the corpus
          {changed !== undefined && `, and changed ${formatAccuracy(100 * changed)}`}.
          {examples.length > 0 && " For example:"}
        </p>
        <ul class="examples">
          {examples.map(({ utterance, before = "", after }) => (
            <li>
              <p>{utterance}</p>
              <FormDiff
                forms={[before, after]}
                labels={["was", "now"]}
                preferredIndex={1}
                emptyMessage="no label"
              />
            </li>
          ))}
        </ul>
      </div>
    </section>
  );
}
