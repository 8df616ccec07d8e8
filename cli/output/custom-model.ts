/** The output of `train --train`, which describes the user's model rather than a sweep of runs. */
import { join } from "node:path";
import type { CustomData } from "../../datasets/custom/create-dataset.js";
import { FALLBACK_MIN_CONFIDENCE } from "../../parser/confidence.js";
import { quoteShellArgument } from "../../common/shell-quote.js";
import { formatAccuracy, formatCount, formatDuration } from "../../common/format.js";
import type { RunResult } from "../../protocol/api/results.js";
import { formatSettings } from "../../protocol/api/run-title.js";
import type { RunStatus } from "../../protocol/api/status.js";
import type { SettingValues, Sweep, SweepEntry } from "../../protocol/api/sweep.js";
import type { TrainOutcome } from "../../library/train.js";
import { formatTable } from "../../common/text-table.js";
import { toSingleLine } from "../../common/escape.js";
import { formatMixedRuns } from "./cost-summary.js";
import { formatResultsTable } from "./results-table.js";

const formatOptionalAccuracy = (value?: number): string =>
  value === undefined ? "-" : formatAccuracy(value);

export function formatDataSummary(data: CustomData): string {
  const lists = {
    pair: data.train,
    "dev pair": data.dev,
    "test pair": data.test,
    "unlabeled utterance": data.unlabeled,
    "entity name": data.entities,
    "schema token": data.schema,
    "lexicon link": data.lexicon,
  };
  const counts = Object.entries(lists).flatMap(([noun, list]) =>
    list ? formatCount(list.length, noun) : [],
  );
  return `Read ${counts.join(", ")}.`;
}

/** On custom data: "model" or "trial on ...", with only the settings that the user varied. */
export function getRunLabel(run: RunStatus, sweep: Sweep): string {
  if (!sweep.data) return run.title;
  const label = run.trial ? `trial on ${run.scoredOn}` : "model";
  return `${label}${formatVariedSettings(run, sweep)}`;
}

function formatVariedSettings(run: RunStatus | RunResult, sweep: Sweep): string {
  const getFields = ({
    method,
    labeled,
    seed,
    set,
  }: RunStatus | RunResult | SweepEntry): SettingValues => ({ method, labeled, seed, ...set });
  const requests = sweep.runs.map(getFields);
  const varied = Object.entries(getFields(run)).filter(([name]) =>
    requests.some((request) => !(name in request) || request[name] !== requests[0][name]),
  );
  return varied.length > 0 ? ` (${formatSettings(Object.fromEntries(varied))})` : "";
}

function formatModelAccuracy({ accuracy, labeled, estimate, scoredOn }: RunResult): string {
  if (!estimate) return `Accuracy: ${formatAccuracy(accuracy.tree)}, on the ${scoredOn} pairs.`;
  const [low, high] = estimate.treeInterval.map(Math.round);
  return (
    `Estimated accuracy: ${formatAccuracy(accuracy.tree)} (95% interval ${low} to ${high}), on ${formatCount(estimate.examples, "held-out pair")}.\n` +
    `The model itself was trained on all ${formatCount(labeled, "pair")}.`
  );
}

function formatConfidenceThresholds({ confidence }: RunResult): string {
  if (!confidence) return "No pairs were held out, so its confidence is not calibrated.";
  const rows = confidence.cutoffs.map(({ minConfidence, coverage, precision }) => [
    minConfidence.toFixed(2),
    formatOptionalAccuracy(coverage),
    formatOptionalAccuracy(precision),
  ]);
  const table = formatTable(
    [["--min-confidence", "coverage", "precision"], undefined, ...rows],
    ["right", "right", "right"],
  );
  const pairs = formatCount(confidence.examples, `${confidence.on} pair`);
  return `Coverage (utterances that get a parse) and precision (parses that are correct), on ${pairs}:\n\n${table}`;
}

/** Compares the models if there are several, then describes the one that `out` resolves to. */
export function formatOutcome(outcome: TrainOutcome, sweep: Sweep, out: string): string {
  const { results, shipped } = outcome;
  const { wallSeconds } = outcome.sweep.sinceStart;
  const time = wallSeconds > 0 ? `Trained for ${formatDuration(wallSeconds)}.` : "Already trained.";
  return [
    ...(sweep.runs.length > 1 || !shipped ? [formatResultsTable(results)] : []),
    `${time} Details are in ${join(out, "results.json")}.${formatMixedRuns(results)}`,
    ...(shipped ? [formatModelSummary(shipped.result, sweep, out)] : []),
  ].join("\n\n");
}

function formatModelSummary(run: RunResult, sweep: Sweep, out: string): string {
  const example = toSingleLine(sweep.data!.train[0].utterance);
  const [directory, sentence] = [out, example].map(quoteShellArgument);
  return [
    `Your model${formatVariedSettings(run, sweep)} is in ${out}. To deploy it, copy only ${join(out, run.model)}`,
    formatModelAccuracy(run),
    formatConfidenceThresholds(run),
    `By default it returns no parse below a confidence of ${run.confidence?.minConfidence ?? FALLBACK_MIN_CONFIDENCE}. --min-confidence sets another threshold.`,
    [
      "Next:",
      `  setnet parse ${directory} ${sentence}`,
      `  setnet serve ${directory}`,
      `  setnet suggest ${directory} UNLABELED-FILE`,
    ].join("\n"),
  ].join("\n\n");
}
