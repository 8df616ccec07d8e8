import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { countOccurrences } from "../../../common/collections.js";
import { formatAccuracy, formatEta, formatPercent } from "../../../common/format.js";
import type { RunState, RunStatus } from "../../../protocol/api/status.js";
import { ToggleGroup } from "../../components/page-elements.js";
import { createHref } from "../../data/router.js";
import { useRetainedState } from "../../data/use-retained-state.js";
import { findSharedSettings, stripSettingsFromTitle } from "./shared-settings.js";

/** Rendering time grows with the row count, and a sweep may have 10,000 runs. */
const INITIAL_ROW_COUNT = 40;
const ROW_COUNT_INCREMENT = 300;
const STATE_ORDER: RunState[] = ["failed", "running", "done", "queued", "paused", "cancelled"];

const titleCollator = new Intl.Collator("en", { numeric: true });

type RunComparator = (a: RunStatus, b: RunStatus) => number;

const COMPARATORS = {
  Run: (a, b) => titleCollator.compare(a.title, b.title),
  Phase: (a, b) => STATE_ORDER.indexOf(a.state) - STATE_ORDER.indexOf(b.state),
  Progress: (a, b) => b.progress - a.progress,
  Left: (a, b) => (b.secondsLeft ?? -1) - (a.secondsLeft ?? -1),
  Accuracy: (a, b) => (b.accuracy?.tree ?? -1) - (a.accuracy?.tree ?? -1),
} satisfies Record<string, RunComparator>;

type SortColumn = keyof typeof COMPARATORS;

const DEFAULT_ORDER: [column: SortColumn, sign: number] = ["Phase", 1];

export function RunTable({ name, runs }: { name: string; runs: RunStatus[] }): JSX.Element {
  const [state, setState] = useRetainedState<RunState | undefined>(`runs/${name}/state`, undefined);
  const [search, setSearch] = useRetainedState(`runs/${name}/search`, "");
  const [[column, sign], setOrder] = useRetainedState(`runs/${name}/order`, DEFAULT_ORDER);
  const [rowLimit, setRowLimit] = useRetainedState(`runs/${name}/rowCount`, INITIAL_ROW_COUNT);

  const shared = useMemo(() => findSharedSettings(runs), [runs.length]);
  const counts = countOccurrences(runs.map((run) => run.state));
  const words = search.toLowerCase().split(/\s+/);
  const matching = runs
    .filter((run) => (state ?? run.state) === run.state)
    .filter(({ title }) => words.every((word) => title.toLowerCase().includes(word)))
    .sort((a, b) => sign * COMPARATORS[column](a, b));
  const isAscending = (column === "Run" || column === "Phase") === sign > 0;
  const hiddenCount = matching.length - rowLimit;

  return (
    <div class="stack">
      <div class="row">
        <ToggleGroup
          label="Show runs that are"
          options={[
            { value: undefined, text: "all", count: runs.length },
            ...STATE_ORDER.filter((key) => counts.has(key) || key === state).map((key) => ({
              value: key,
              text: key,
              count: counts.get(key) ?? 0,
            })),
          ]}
          selected={state}
          onSelect={setState}
        />
        <input
          class="end"
          type="search"
          placeholder="Filter runs"
          aria-label="Filter runs"
          value={search}
          onInput={(event) => setSearch(event.currentTarget.value)}
        />
      </div>
      <table class="run-table" aria-label={`Runs of ${name}`}>
        <thead>
          <tr>
            {(Object.keys(COMPARATORS) as SortColumn[]).map((key) => (
              <th
                class={key.toLowerCase()}
                aria-sort={key === column ? (isAscending ? "ascending" : "descending") : undefined}
              >
                <button onClick={() => setOrder([key, key === column ? -sign : 1])}>{key}</button>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {matching.slice(0, rowLimit).map((run) => (
            <RunRow key={run.id} run={run} shared={shared} />
          ))}
        </tbody>
      </table>
      {shared.length > 0 && <p class="note">All with {shared.join(", ")}.</p>}
      {matching.length === 0 && <p class="quiet">No run matches.</p>}
      {hiddenCount > 0 && (
        <button onClick={() => setRowLimit(rowLimit + ROW_COUNT_INCREMENT)}>
          Show{" "}
          {hiddenCount > ROW_COUNT_INCREMENT
            ? `${ROW_COUNT_INCREMENT} of the other ${hiddenCount}`
            : `the other ${hiddenCount}`}
        </button>
      )}
    </div>
  );
}

/** De-emphasizes the seed and the settings at the end of the title. */
function RunTitle({ title }: { title: string }): JSX.Element {
  const [main] = title.split(" seed ");
  return (
    <>
      {main}
      <span class="note">{title.slice(main.length)}</span>
    </>
  );
}

function RunRow({ run, shared }: { run: RunStatus; shared: string[] }): JSX.Element {
  const { id, title, state, phase, progress, secondsLeft, accuracy, error } = run;
  return useMemo(
    () => (
      <tr>
        <td class="run">
          <a href={createHref(`runs/${id}`)}>
            <RunTitle title={stripSettingsFromTitle(shared, title)} />
          </a>
          {error && <p class="why">{error}</p>}
        </td>
        <td class="phase">
          <span class={`dot ${state}`}>{phase ?? state}</span>
        </td>
        <td class="progress">
          <div>
            <progress class={state} value={progress} aria-label="Progress" />
            <span aria-hidden="true">{formatPercent(progress)}</span>
          </div>
        </td>
        <td class="left">{secondsLeft ? formatEta(secondsLeft) : ""}</td>
        <td class="accuracy">{accuracy && formatAccuracy(accuracy.tree)}</td>
      </tr>
    ),
    [run, shared],
  );
}
