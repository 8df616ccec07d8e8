import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { formatBytes, formatCount } from "../../common/format.js";
import { MAX_SWEEP_FILE_LENGTH, type PresetSummary } from "../../protocol/api/inspection.js";
import type { SweepStatus } from "../../protocol/api/status.js";
import { Notice, PageHeading } from "../components/page-elements.js";
import { fetchJson, useMutation, useQuery } from "../data/api-client.js";
import type { ClusterState } from "../data/cluster-state.js";
import { createHref } from "../data/router.js";
import { useRetainedState } from "../data/use-retained-state.js";

const EXAMPLE_SWEEP_FILE = `dataset: demo
labeled: [30, 60, 120]
method: [supervised, setnet]
seed: [1, 2]
`;
const LEARNING_CURVE_POINT_COUNT = 12;

interface SubmitResponse {
  sweep: SweepStatus;
  notices: string[];
}

export function NewSweepView({ cluster }: { cluster: ClusterState }): JSX.Element {
  const presets = useQuery(() => fetchJson<PresetSummary[]>("presets"), [cluster.coordinator]);
  /** Undefined if the sweep file is selected. */
  const [preset, setPreset] = useRetainedState<string | undefined>("new/preset", "demo");
  const [file, setFile] = useRetainedState("new/file", {
    text: EXAMPLE_SWEEP_FILE,
    fileName: "sweep.yaml",
  });
  const [name, setName] = useRetainedState("new/name", "");
  const [hasCurves, setHasCurves] = useRetainedState("new/hasCurves", false);
  const [submitted, setSubmitted] = useState<SubmitResponse>();
  const mutation = useMutation();

  const loadFile = (selectedFile: File): Promise<void> =>
    mutation.mutate(async () => {
      if (selectedFile.size > MAX_SWEEP_FILE_LENGTH)
        throw new Error(
          `${selectedFile.name} is over ${formatBytes(MAX_SWEEP_FILE_LENGTH)}. Give it to \`setnet submit\`.`,
        );
      setFile({ text: await selectedFile.text(), fileName: selectedFile.name });
    });

  const handleSubmit = (event: Event): void => {
    event.preventDefault();
    setSubmitted(undefined);
    mutation.mutate(async () => {
      const reply = await fetchJson<SubmitResponse>("sweep-files", {
        ...(preset ? { preset } : file),
        name: name.trim() || undefined,
        set: hasCurves ? { probes: LEARNING_CURVE_POINT_COUNT } : undefined,
      });
      // A retained name would add the next sweep to this one.
      setName("");
      if (reply.notices.length > 0) setSubmitted(reply);
      else location.hash = createHref("sweeps");
    });
  };

  const renderOption = (value: string | undefined, title: string, text: string): JSX.Element => (
    <label key={title} class="option">
      <input
        type="radio"
        name="what"
        checked={preset === value}
        onChange={() => setPreset(value)}
      />
      <b>{title}</b>
      <span class="quiet">{text}</span>
    </label>
  );

  return (
    <form class="card narrow stack" onSubmit={handleSubmit}>
      <PageHeading text="New sweep" />
      <Notice severity="error">{presets.error}</Notice>
      <fieldset class="options">
        <legend>What to train</legend>
        {presets.value?.map(({ name, runs, datasets, methods }) =>
          renderOption(
            name,
            name,
            `${formatCount(runs, "run")} of ${methods.length > 2 ? `${methods.length} methods` : methods.join(" and ")} on ${datasets.join(", ")}`,
          ),
        )}
        {renderOption(
          undefined,
          "A sweep file",
          "YAML or JSON, in which any setting may be a list",
        )}
      </fieldset>
      {!preset && (
        <div class="field">
          <label for="text">{file.fileName}</label>
          <textarea
            id="text"
            rows={8}
            spellcheck={false}
            value={file.text}
            onInput={(event) => setFile({ ...file, text: event.currentTarget.value })}
          />
          <input
            type="file"
            accept=".yaml,.yml,.json"
            aria-label="Load a sweep file"
            onChange={({ currentTarget: { files } }) => files?.[0] && loadFile(files[0])}
          />
        </div>
      )}
      <div class="field">
        <label for="name">Name</label>
        <input
          id="name"
          type="text"
          autocomplete="off"
          aria-describedby="name-note"
          placeholder={preset}
          value={name}
          onInput={(event) => setName(event.currentTarget.value)}
        />
        <p id="name-note" class="note">
          A name that is in use adds to that sweep, and resumes it.
        </p>
      </div>
      <label class="check">
        <input type="checkbox" checked={hasCurves} onChange={() => setHasCurves(!hasCurves)} />
        Score the teacher and the student {LEARNING_CURVE_POINT_COUNT} times as they train, which
        takes longer
      </label>
      <Notice severity="error" title="The sweep was not started">
        {mutation.error}
      </Notice>
      {submitted && (
        <Notice severity="warning" title={`Sweep ${submitted.sweep.name} has started`}>
          {submitted.notices.join(" ")} <a href={createHref("sweeps")}>Follow it</a>
        </Notice>
      )}
      <div class="row">
        <button class="primary" aria-disabled={mutation.isPending}>
          Start the sweep
        </button>
        <span class="quiet" role="status">
          {mutation.isPending && "Fetching its data and planning its runs…"}
        </span>
      </div>
    </form>
  );
}
