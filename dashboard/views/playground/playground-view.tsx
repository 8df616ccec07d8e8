import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { maxBy } from "../../../common/collections.js";
import { formatAccuracy } from "../../../common/format.js";
import {
  type InspectedParse,
  type MispredictionPage,
  MAX_INSPECTED_UTTERANCE_LENGTH,
} from "../../../protocol/api/inspection.js";
import type { RunStatus } from "../../../protocol/api/status.js";
import { EmptyState, Notice, PageHeading } from "../../components/page-elements.js";
import { fetchJson, useQuery } from "../../data/api-client.js";
import { type ClusterState, hasModel, indexRunsById } from "../../data/cluster-state.js";
import { createHref, type RouteProps } from "../../data/router.js";
import { useRetainedState } from "../../data/use-retained-state.js";
import { DownloadButton } from "../run/download-button.js";
import { ParseResultPanel } from "./parse-result.js";

export function PlaygroundView({ cluster, route }: RouteProps): JSX.Element {
  const models = [...indexRunsById(cluster).values()].filter(hasModel);
  const model = route.id
    ? models.find(({ id }) => id === route.id)
    : cluster.previousRuns && maxBy(models, ({ accuracy }) => accuracy!.tree);
  const sentence = route.query.get("q") ?? "";
  // Pin the model in the URL, so that a better run that finishes later does not replace it.
  useLayoutEffect(() => {
    if (model && !route.id)
      location.replace(createHref(`try/${model.id}`, sentence ? { q: sentence } : undefined));
  }, [model?.id, route.id]);

  if (model) return <Playground {...{ cluster, models, model, sentence }} />;
  return (
    <>
      <PageHeading text="Try a sentence" hidden />
      {cluster.previousRuns && route.id && (
        <Notice severity="error" title="Unknown model">
          No finished run has the id {route.id}.{" "}
          <a href={createHref("try", { q: sentence })}>Choose another model</a>.
        </Notice>
      )}
      {cluster.previousRuns && !route.id && (
        <EmptyState title="No model has finished yet">
          <p>
            You can try each one here as soon as <a href={createHref("sweeps")}>its run</a> is done.
          </p>
        </EmptyState>
      )}
    </>
  );
}

interface PlaygroundProps {
  cluster: ClusterState;
  models: RunStatus[];
  model: RunStatus;
  sentence: string;
}

function Playground({ cluster, models, model, sentence }: PlaygroundProps): JSX.Element {
  const { id } = model;
  const [text, setText] = useRetainedState(`try/${sentence}`, sentence);
  const [retryCount, setRetryCount] = useState(0);
  const navigateToModel = (modelId: string): void => {
    // The draft moves into the URL, so Back shows the earlier sentence beside its parse.
    setText(sentence);
    location.hash = createHref(`try/${modelId}`, { q: text });
  };
  const options = useMemo(
    () =>
      [...Map.groupBy(models, ({ sweep }) => sweep)].map(([sweep, sweepModels]) => (
        <optgroup key={sweep} label={sweep}>
          {sweepModels.map((run) => (
            <option key={run.id} value={run.id}>
              {run.title}: {formatAccuracy(run.accuracy!.tree)}
            </option>
          ))}
        </optgroup>
      )),
    [models.length],
  );

  return (
    <>
      <form
        class="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          // An unchanged URL fires no `hashchange` event.
          if (text === sentence) setRetryCount(retryCount + 1);
          else navigateToModel(id);
        }}
      >
        <header class="row">
          <PageHeading text="Try a sentence" />
          <div class="row end">
            <select
              aria-label="Model"
              value={id}
              onChange={(event) => navigateToModel(event.currentTarget.value)}
            >
              {options}
            </select>
            <DownloadButton run={model} />
          </div>
        </header>
        <div class="row sentence">
          <input
            type="text"
            aria-label="Sentence"
            placeholder="Type a sentence"
            autocomplete="off"
            required
            maxLength={MAX_INSPECTED_UTTERANCE_LENGTH}
            value={text}
            onInput={(event) => setText(event.currentTarget.value)}
          />
          <button class="primary">Parse</button>
        </div>
        <SampleUtterances key={id} {...{ cluster, id, retryCount }} />
      </form>
      {sentence && (
        <ParseQuery key={`${id} ${retryCount} ${sentence}`} {...{ cluster, id, sentence }} />
      )}
    </>
  );
}

interface ModelProps {
  cluster: ClusterState;
  id: string;
}

function SampleUtterances(props: ModelProps & { retryCount: number }): JSX.Element {
  const { cluster, id, retryCount } = props;
  const page = useQuery(
    () => fetchJson<MispredictionPage>(`runs/${id}/mistakes`),
    [cluster.coordinator, retryCount],
  );
  return (
    <div class="row note">
      {page.value?.samples.map((sample) => (
        <a class="tag" href={createHref(`try/${id}`, { q: sample })}>
          {sample}
        </a>
      ))}
    </div>
  );
}

/** Mounted with a `key` per request, so that it never renders the response to an earlier one. */
function ParseQuery({ cluster, id, sentence }: ModelProps & { sentence: string }): JSX.Element {
  const { value, error } = useQuery(
    () => fetchJson<InspectedParse>(`runs/${id}/parse`, { utterance: sentence }),
    [cluster.coordinator],
  );
  if (error) return <Notice severity="error">{error}</Notice>;
  if (!value) {
    return (
      <p class="note" role="status">
        Parsing…
      </p>
    );
  }
  return (
    <>
      <Notice severity="warning">{value.hint}</Notice>
      <ParseResultPanel parse={value} />
    </>
  );
}
