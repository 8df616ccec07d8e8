import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { sum } from "../../../common/math.js";
import { formatInteger } from "../../../common/format.js";
import {
  MAX_INSPECTED_UTTERANCE_LENGTH,
  type MispredictionPage,
  type MispredictionQuery,
  type Misprediction,
} from "../../../protocol/api/inspection.js";
import type { RunStatus } from "../../../protocol/api/status.js";
import { fetchJson, useQuery } from "../../data/api-client.js";
import { hasModel, type ClusterState } from "../../data/cluster-state.js";
import { useRetainedState } from "../../data/use-retained-state.js";
import { createHref } from "../../data/router.js";
import { EmptyState, Notice, ToggleGroup } from "../../components/page-elements.js";
import { FormDiff } from "../../components/form-diff.js";

export function MispredictionsTab(props: { cluster: ClusterState; run: RunStatus }): JSX.Element {
  const { cluster, run } = props;
  if (hasModel(run)) return <MispredictionList cluster={cluster} id={run.id} />;
  return (
    <EmptyState title="No predictions to show">
      <p>
        {run.trial
          ? "This is a trial, which only serves another run."
          : "They appear here when the run has finished."}
      </p>
    </EmptyState>
  );
}

function MispredictionList({ cluster, id }: { cluster: ClusterState; id: string }): JSX.Element {
  const [{ kind, page }, setQuery] = useRetainedState<MispredictionQuery>(`mistakes/${id}`, {
    page: 0,
  });
  const query = new URLSearchParams({ page: String(page), ...(kind && { kind }) });
  const { value, error } = useQuery(
    () => fetchJson<MispredictionPage>(`runs/${id}/mistakes?${query}`),
    [cluster.coordinator, kind, page],
  );
  const list = useMemo(
    () => value?.mistakes.map((item) => <MispredictionItem id={id} item={item} />),
    [value],
  );
  if (error) return <Notice severity="error">{error}</Notice>;
  if (!value) return <p class="quiet">Reading its predictions…</p>;

  const errorCount = sum(value.kinds.map(([, count]) => count));
  const { pages } = value;
  const renderPageButton = (name: string, targetPage: number): JSX.Element => {
    const exists = targetPage >= 0 && targetPage < pages;
    return (
      <button
        aria-disabled={!exists}
        onClick={() => exists && setQuery({ kind, page: targetPage })}
      >
        {name}
      </button>
    );
  };
  return (
    <section class="card stack">
      <h2>
        {formatInteger(errorCount)} of {formatInteger(value.examples)} predictions are wrong
      </h2>
      {errorCount > 0 && (
        <div class="row">
          <ToggleGroup
            label="Kind of error"
            options={[
              { value: undefined, text: "all", count: errorCount },
              ...value.kinds.map(([text, count]) => ({ value: text, text, count })),
            ]}
            selected={kind}
            onSelect={(selectedKind) => setQuery({ kind: selectedKind, page: 0 })}
          />
          {pages > 1 && (
            <div class="row end">
              {renderPageButton("Previous", page - 1)}
              <span class="note" role="status">
                {page + 1} of {pages}
              </span>
              {renderPageButton("Next", page + 1)}
            </div>
          )}
        </div>
      )}
      <ul class="examples">{list}</ul>
    </section>
  );
}

function MispredictionItem({ id, item }: { id: string; item: Misprediction }): JSX.Element {
  const { utterance, kind, expected, parsed, times } = item;
  return (
    <li>
      <div class="row">
        <p>
          {utterance.length <= MAX_INSPECTED_UTTERANCE_LENGTH ? (
            <a href={createHref(`try/${id}`, { q: utterance })}>{utterance}</a>
          ) : (
            utterance
          )}
        </p>
        {times > 1 && <span class="note">{times} times</span>}
        <span class="tag end">{kind}</span>
      </div>
      <FormDiff
        forms={[expected, parsed]}
        labels={["expected", "parsed"]}
        preferredIndex={0}
        emptyMessage="no parse"
      />
    </li>
  );
}
