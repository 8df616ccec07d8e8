/** Validates a run request against its dataset, and derives the run's id. */
import type { Dataset } from "../training/dataset.js";
import { resolveSettings } from "../training/prepare-run-input.js";
import type { RunRequest } from "../training/run-plan.js";
import type { GridSearchResult, RunResult } from "../protocol/api/results.js";
import { formatRunTitle } from "../protocol/api/run-title.js";
import type { SettingValues, SplitMode, Sweep } from "../protocol/api/sweep.js";
import { hashToId, type DataHashes } from "./preprocessing/operations.js";
import { runPreprocessing } from "./preprocessing/preprocess-client.js";

/** Lightweight, so that a sweep can queue thousands. The full plan is rebuilt when the run starts. */
export interface RunSpec {
  /** Hash of all inputs that determine the result. */
  id: string;
  /** Base name of the run's files and directories. */
  name: string;
  title: string;
  dataset: Dataset;
  request: RunRequest;
  /** Every setting that the method reads. */
  settings: SettingValues;
  /** Result fields that record the run's origin and determine which results can be averaged. */
  provenance: Pick<
    RunResult,
    "sweep" | "changed" | "choice" | "dataHash" | "wordVectors" | "scoredOn" | "trial"
  >;
  split: SplitMode;
  reproducible: boolean;
  totalSteps: number;
  totalFlops: number;
  stateSize: number;
  /** A checkpoint with another hash is not resumed. */
  planHash: string;
  /**
   * Cross-validation trials. The run is stored only after their held-out predictions are available.
   */
  trials?: RunSpec[];
}

export type RunSpecInput = Pick<RunSpec, "dataset" | "request">;

export class RunPlanner {
  private readonly hashCache = new Map<Dataset, DataHashes>();

  constructor(
    private readonly sweep: Sweep,
    private readonly signal?: AbortSignal,
  ) {}

  /**
   * Throws `InputError` if the run is invalid. For a trial, `trialSplit` names its evaluation split.
   */
  async planRun({ dataset, request }: RunSpecInput, trialSplit?: string): Promise<RunSpec> {
    const { split, reproducible, scoreOn } = this.sweep;
    const { labeled, method, seed } = request;
    const scoredOn = trialSplit ?? scoreOn;
    const purpose =
      scoredOn === "test" ? "" : `, ${trialSplit ? "trial" : "scored"} on ${scoredOn}`;
    const hashes = await this.getDataHashes(dataset);

    const idParts = [hashes.heldOut, reproducible, purpose];
    const summary = await runPreprocessing(
      "summarizePlan",
      [dataset, request, idParts],
      this.signal,
    );
    const { id, settings } = summary;
    const defaults: SettingValues = resolveSettings(dataset, { ...request, set: {} });
    const changed = Object.entries(settings)
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .filter(([name, value]) => name in request.set && value !== defaults[name]);

    const trial = trialSplit !== undefined;
    return {
      ...summary,
      name: `${dataset.name}-${labeled}-${method}-seed${seed}-${id}`,
      title: formatRunTitle({ ...request, dataset: dataset.name, settings, trial, scoredOn }),
      dataset,
      request,
      provenance: {
        sweep: this.sweep.name,
        changed: Object.fromEntries(changed),
        dataHash: hashes.whole,
        wordVectors: dataset.vectors?.size ?? 0,
        scoredOn,
        trial,
      },
      split,
      reproducible,
    };
  }

  private async getDataHashes(dataset: Dataset): Promise<DataHashes> {
    const hashes =
      this.hashCache.get(dataset) ??
      (await runPreprocessing("hashDataset", [dataset], this.signal));
    this.hashCache.set(dataset, hashes);
    return hashes;
  }
}

/** Derives a new id, so that a grid search's final run never shares a result with a plain run. */
export function withGridSearchResult(run: RunSpec, choice: GridSearchResult): RunSpec {
  return {
    ...deriveRunId(run, choice),
    title: `${run.title}, as chosen`,
    provenance: { ...run.provenance, choice },
  };
}

export function withTrials(run: RunSpec, trials: RunSpec[]): RunSpec {
  const trialIds = trials.map(({ id }) => id);
  return { ...deriveRunId(run, trialIds), trials };
}

function deriveRunId(run: RunSpec, idInput: unknown): RunSpec {
  const id = hashToId([run.id, idInput]);
  return { ...run, id, name: run.name.replace(run.id, id) };
}
