/** The worker thread of `createInspector`. It caches the most recently used model. */
import { join } from "node:path";
import { serveOperations } from "../../common/node/thread-rpc.js";
import type { RunResultRef } from "./inspector-api.js";
import { readPredictions } from "../../storage/run-artifacts.js";
import { splitEvenly, sortBy } from "../../common/collections.js";
import { InputError, catchInputError } from "../../common/errors.js";
import { sum } from "../../common/math.js";
import type { InferenceModel } from "../../parser/inference-model.js";
import { tokenizeForm } from "../../parser/tokens.js";
import {
  MAX_INSPECTED_UTTERANCE_LENGTH,
  type MispredictionPage,
  type MispredictionQuery,
  type InspectedParse,
  type Misprediction,
} from "../../protocol/api/inspection.js";
import { loadModel } from "../load-model.js";
import { createErrorClassifier } from "../error-analysis.js";
import { parseTexts } from "../parse-texts.js";
import { createOovHinter } from "../oov-hints.js";

const N_BEST_COUNT = 5;
const PAGE_SIZE = 25;
const SAMPLE_COUNT = 3;

let cachedModel: { key: string; model: InferenceModel } | undefined;

async function getModel({ sweepDirectory, result }: RunResultRef): Promise<InferenceModel> {
  const key = `${result.id} ${result.weightsSha256}`;
  if (cachedModel?.key !== key)
    cachedModel = { key, model: await loadModel(join(sweepDirectory, result.model), {}) };
  return cachedModel.model;
}

async function parseUtterance(run: RunResultRef, text: string): Promise<InspectedParse> {
  const model = await getModel(run);
  const [parsed] = await parseTexts(model, [text], { best: N_BEST_COUNT });
  const { best = [], reason, confidence } = parsed;
  return {
    best,
    reason,
    confidence,
    minConfidence: model.minConfidence,
    isCalibrated: model.config.calibration !== undefined,
    hint: createOovHinter(model)?.([text]),
    attention:
      best.length > 0
        ? await model.computeAttentionMap(model.language.tokenizeUtterance(text))
        : undefined,
  };
}

async function listMispredictions(
  run: RunResultRef,
  { kind, page }: MispredictionQuery,
): Promise<MispredictionPage> {
  const { language, config } = await getModel(run);
  const { sweepDirectory, result } = run;
  const predictions = await readPredictions(sweepDirectory, result);
  if (!predictions) throw new InputError(`${join(sweepDirectory, result.predictions)} is gone.`);
  const classifyError = createErrorClassifier(config);
  // A benchmark's form may have brackets that do not balance.
  const parseFormLeniently = (form: string): string[] =>
    catchInputError(() => language.parseForm(form)) ?? tokenizeForm(form);
  const incorrect = predictions.filter(({ tree }) => !tree);
  const mispredictions = [
    ...Map.groupBy(incorrect, ({ utterance, gold }) => `${utterance}\n${gold}`).values(),
  ].map(([{ utterance, gold, predicted }, ...duplicates]): Misprediction => {
    const pair = {
      utterance: language.tokenizeUtterance(utterance),
      form: parseFormLeniently(gold),
    };
    const { kind } = classifyError(pair, predicted ? parseFormLeniently(predicted) : []);
    return { kind, utterance, expected: gold, parsed: predicted, times: 1 + duplicates.length };
  });
  const counts = [...Map.groupBy(mispredictions, (entry) => entry.kind)].map(
    ([name, group]): [string, number] => [name, sum(group.map(({ times }) => times))],
  );
  const selected = mispredictions.filter((entry) => (kind ?? entry.kind) === entry.kind);
  const short = predictions.filter(
    ({ utterance }) => utterance.length <= MAX_INSPECTED_UTTERANCE_LENGTH,
  );
  return {
    examples: predictions.length,
    kinds: sortBy(counts, ([, count]) => -count),
    mistakes: selected.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE),
    pages: Math.ceil(selected.length / PAGE_SIZE),
    samples: splitEvenly(short, Math.min(SAMPLE_COUNT, short.length)).map(
      ([entry]) => entry.utterance,
    ),
  };
}

export const INSPECTOR_OPERATIONS = { parseUtterance, listMispredictions };
serveOperations(INSPECTOR_OPERATIONS);
