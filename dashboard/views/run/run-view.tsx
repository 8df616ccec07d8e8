import type { JSX } from "preact";
import {
  formatAccuracy,
  formatDuration,
  formatEta,
  formatInteger,
  formatPercent,
} from "../../../common/format.js";
import type { RunDetail } from "../../../protocol/api/run-history.js";
import type { RunStatus } from "../../../protocol/api/status.js";
import { EmptyState, Notice, PageHeading, StatList } from "../../components/page-elements.js";
import { fetchJson, useQuery } from "../../data/api-client.js";
import { type ClusterState, hasModel, indexRunsById } from "../../data/cluster-state.js";
import { createHref, type RouteProps } from "../../data/router.js";
import { DownloadButton } from "./download-button.js";
import { MispredictionsTab } from "./mispredictions-tab.js";
import { TrainingTab } from "./training-tab.js";

export function RunView({ cluster, route }: RouteProps): JSX.Element | null {
  const run = indexRunsById(cluster).get(route.id ?? "");
  if (run)
    return <RunPanel cluster={cluster} run={run} showsMispredictions={route.tab === "mistakes"} />;
  return cluster.previousRuns ? (
    <>
      <PageHeading text="Run" hidden />
      <EmptyState title="This coordinator has no such run">
        <a href={createHref("sweeps")}>See its sweeps</a>
      </EmptyState>
    </>
  ) : null;
}

interface RunPanelProps {
  cluster: ClusterState;
  run: RunStatus;
  showsMispredictions: boolean;
}

function RunPanel({ cluster, run, showsMispredictions }: RunPanelProps): JSX.Element {
  const { id, title, state, phase, step, progress, accuracy, secondsLeft } = run;
  const { value: detail, error } = useQuery(
    () => fetchJson<RunDetail>(`runs/${id}`),
    [cluster.coordinator, state, phase, step],
  );
  const result = detail?.result;
  const scoredOn = result?.estimate ? "estimated" : `on ${run.scoredOn}`;
  const renderTab = (path: string, name: string, isCurrent: boolean): JSX.Element => (
    <a href={createHref(path)} aria-current={isCurrent ? "page" : undefined}>
      {name}
    </a>
  );
  return (
    <>
      <section class="card stack">
        <header class="row">
          <PageHeading text={title} />
          <span class={`pill ${state}`}>{phase ?? state}</span>
          {hasModel(run) && (
            <div class="row end">
              <a class="button primary" href={createHref(`try/${id}`)}>
                Try a sentence
              </a>
              <DownloadButton run={run} />
            </div>
          )}
        </header>
        <Notice severity="error" title="The run failed">
          {run.error}
        </Notice>
        <StatList
          stats={{
            [`right by tree, ${scoredOn}`]: accuracy && formatAccuracy(accuracy.tree),
            "exactly right": accuracy && formatAccuracy(accuracy.exact),
            "of the work": !accuracy && formatPercent(progress),
            steps: formatInteger(step) + (accuracy ? "" : ` / ${formatInteger(run.totalSteps)}`),
            "time left": state === "running" && (secondsLeft ? formatEta(secondsLeft) : "–"),
            "worker time": result && formatDuration(result.workerSeconds),
            "pseudo-labels": run.shardedLabels > 0 && formatInteger(run.shardedLabels),
            "tasks retried": run.retriedTasks > 0 && formatInteger(run.retriedTasks),
          }}
        />
        {!accuracy && <progress class={state} value={progress} aria-label="Progress" />}
      </section>
      <nav class="tabs" aria-label="This run">
        {renderTab(`runs/${id}`, "Training", !showsMispredictions)}
        {renderTab(`runs/${id}/mistakes`, "Wrong predictions", showsMispredictions)}
      </nav>
      <Notice severity="error">{error}</Notice>
      {showsMispredictions ? (
        <MispredictionsTab cluster={cluster} run={run} />
      ) : (
        detail && <TrainingTab run={run} detail={detail} />
      )}
    </>
  );
}
