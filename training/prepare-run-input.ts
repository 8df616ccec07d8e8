/** Resolves a run's settings and selects the data that it may train on. */
import { sortUnique } from "../common/collections.js";
import { InputError } from "../common/errors.js";
import { Random } from "../common/random.js";
import { DEFAULT_MODEL, MODELS } from "../parser/models/registry.js";
import { isEntity } from "../parser/notation/entity-mentions.js";
import { type Pair, type Tokens, isPlaceholder, splitAtSpaces } from "../parser/tokens.js";
import type { Dataset } from "./dataset.js";
import { delexicalizeDataset } from "./delexicalize-dataset.js";
import { getMethod } from "./methods/registry.js";
import type { RunInput, RunRequest, VisibleData } from "./run-plan.js";
import { type Settings, validateSettings } from "./settings.js";

const MAX_CACHE_ENTRIES = 4;
const visibleDataCache = new WeakMap<Dataset, Map<string, VisibleData>>();

/** Fitting the delexicalizer takes seconds, and each run is prepared at least twice. */
function getCachedVisibleData(
  dataset: Dataset,
  key: string,
  compute: () => VisibleData,
): VisibleData {
  const entries = [...(visibleDataCache.get(dataset) ?? [])];
  const visible = new Map(entries).get(key) ?? compute();
  visibleDataCache.set(dataset, new Map([...entries.slice(1 - MAX_CACHE_ENTRIES), [key, visible]]));
  return visible;
}

/** Empty for custom data, whose corpus is filtered by domain and not limited by `unlabeled`. */
function getExtraUtterances({ notation, unlabeled = [] }: Dataset): string[] {
  return notation ? [] : unlabeled;
}

function validateSubsetSize(dataset: Dataset, subset: "labeled" | "unlabeled", size: number): void {
  const extra = subset === "labeled" ? 0 : getExtraUtterances(dataset).length;
  const [min, max] = [Number(subset === "labeled"), dataset.train.length + extra];
  const extraClause = extra > 0 ? ` and ${extra} more utterances` : "";
  if (!Number.isInteger(size) || size < min || size > max) {
    throw new InputError(
      `${dataset.name} has ${dataset.train.length} training pairs${extraClause}, so the ${subset} size must be from ${min} to ${max}, not ${size}.`,
    );
  }
}

function resolveEmbeddingSize(dataset: Dataset, overrides: Partial<Settings>): Partial<Settings> {
  const [vector] = dataset.vectors?.values() ?? [];
  if (!vector) return {};
  if ((overrides.embedding ?? vector.length) !== vector.length) {
    throw new InputError(
      `The word vectors have dimension ${vector.length}, so embedding cannot be ${overrides.embedding}.`,
    );
  }
  return validateSettings({ embedding: vector.length });
}

function selectWordVectors({ vectors }: Dataset, utterances: Tokens[]): Pick<RunInput, "vectors"> {
  if (!vectors) return {};
  const words = sortUnique(utterances.flat()).filter((word) => vectors.has(word));
  return { vectors: words.map((word) => [word, [...vectors.get(word)!]]) };
}

function omitQuestionType(pair: Pair): Pair {
  return pair.type === undefined ? pair : { utterance: pair.utterance, form: pair.form };
}

/** Merges the defaults with `request.set`, omitting settings that the method does not use. */
export function resolveSettings(dataset: Dataset, request: RunRequest): Settings {
  const method = getMethod(request.method);
  const overrides = validateSettings(request.set);
  const corpusSize =
    overrides.unlabeled ?? dataset.train.length + getExtraUtterances(dataset).length;
  validateSubsetSize(dataset, "labeled", request.labeled);
  validateSubsetSize(dataset, "unlabeled", corpusSize);
  const { model: name = DEFAULT_MODEL } = overrides;
  const model = MODELS[name];
  const defaults = {
    model: name,
    maxSteps: 0,
    shardSize: 64,
    unlabeled: corpusSize,
    ...(dataset.notation ? { stem: true } : { schema: true }),
    probes: 0,
    checkpoints: 50,
    average: 1,
    ...method.getDefaults({
      labeledCount: request.labeled,
      unlabeledCount: corpusSize,
      hasLiteralEntities: dataset.entityRule !== undefined,
      trainingDefaults: model.getTrainingDefaults(dataset.paperSettings),
    }),
    ...model.defaults,
    ...resolveEmbeddingSize(dataset, overrides),
  };
  if (dataset.entityRule && !("merges" in defaults)) {
    throw new InputError(
      `${request.method} needs placeholders for entities, and ${dataset.name} has literal entities. Use another method, with --set copy=true.`,
    );
  }
  if (dataset.codes && "merges" in defaults) defaults.merges = dataset.codes.length;
  const used = Object.entries(overrides).filter(([name]) => name in defaults);
  return { ...defaults, ...Object.fromEntries(used) } as Settings;
}

/**
 * A run's labeled subset is a prefix of this permutation. It depends only on `seed`, so all methods
 * get the same subset and subsets of different sizes are nested.
 */
export function shuffleForSubset<T>(train: readonly T[], seed: number): T[] {
  return new Random(seed, "subset").toShuffled(train);
}

export function prepareRunInput(dataset: Dataset, request: RunRequest): RunInput {
  const { method, seed } = request;
  const settings = resolveSettings(dataset, request);
  const pairs = shuffleForSubset(dataset.train, seed);
  const labeled = pairs.slice(0, request.labeled).map(omitQuestionType);
  const sliceUtterances = (start: number): Tokens[] =>
    pairs.slice(start).map((pair) => pair.utterance);
  const extra = shuffleForSubset(getExtraUtterances(dataset), seed).slice(0, settings.unlabeled);
  // The corpus is a suffix, so that a small one does not just repeat the labeled utterances.
  const corpusStart = pairs.length + extra.length - settings.unlabeled;

  const { notation, entityRule } = dataset;
  let visible: VisibleData;
  if (notation) {
    const unlabeledTrain = sliceUtterances(Math.max(corpusStart, labeled.length));
    const key = [seed, labeled.length, unlabeledTrain.length, settings.stem].join();
    visible = getCachedVisibleData(dataset, key, () =>
      delexicalizeDataset(dataset, notation, labeled, unlabeledTrain, settings.stem),
    );
  } else {
    const unlabeled = [...sliceUtterances(corpusStart), ...extra.map(splitAtSpaces)];
    const schema = settings.schema
      ? pairs.flatMap((pair) => pair.form)
      : [...labeled.flatMap((pair) => pair.form), ...unlabeled.flat().filter(isPlaceholder)];
    visible = {
      labeled,
      unlabeled,
      schema: sortUnique(schema).filter((token) => !isEntity(token, entityRule)),
      unorderedOperators: dataset.unorderedOperators,
      ...(entityRule && { entityRule }),
    };
  }
  const utterances = [...visible.labeled.map((pair) => pair.utterance), ...visible.unlabeled];
  const codes = settings.merges > 0 &&
    dataset.codes && { codes: dataset.codes.slice(0, settings.merges) };
  const vectors = selectWordVectors(dataset, utterances);
  return { method, seed, settings, ...visible, ...vectors, ...codes };
}
