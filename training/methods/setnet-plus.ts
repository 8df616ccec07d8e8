/** `setnet-plus`: lexicon-tied embeddings, data recombination, reranking and self-training. */
import { arange } from "../../common/collections.js";
import { clamp, maxOrZero } from "../../common/math.js";
import { PARSING_LOSS } from "../../parser/models/network.js";
import { createArchitecture } from "../../parser/models/registry.js";
import type { AlignmentCounts } from "../../parser/reranking/ibm-model1.js";
import type { RerankerConfig } from "../../parser/reranking/lexicon-grammar-reranker.js";
import { createRecombiner, type RecombineFn } from "../augmentation/recombination.js";
import { type PreprocessedData, preprocessInput } from "../preprocess.js";
import {
  type EpochPlan,
  type Objective,
  OPTIMIZERS,
  type StepUpdate,
  type TrainingMethod,
} from "../recipe.js";
import type { Settings } from "../settings.js";
import { computeMeanLengths } from "./seq2seq-setup.js";
import { createBatchSampler } from "./setnet-plus-batches.js";
import { composeEmbeddings } from "./setnet-plus-embeddings.js";

type SetnetPlusSettings = Pick<
  Settings,
  | "embedding"
  | "hidden"
  | "dropout"
  | "rate"
  | "batch"
  | "beam"
  | "emaDecay"
  | "steps"
  | "members"
  | "rounds"
  | "smoothing"
  | "lexicon"
  | "recombine"
  | "rerank"
>;

/** Steps grow with the square root of the labeled size. */
const STEPS_PER_SQRT_PAIR = 80;
const MIN_STEPS = 660;
/** Below this many labeled pairs self-training helps; above it, a second ensemble member does. */
const LOW_RESOURCE_THRESHOLD = 300;

const WARMUP_STEPS = 20;
/** The learning rate decays linearly over this final fraction of the run. */
const DECAY_PHASE_FRACTION = 0.33;
/** Pseudo-labeling starts after this fraction of the run. */
const SUPERVISED_PHASE_FRACTION = 0.5;
/** The fraction of valid pseudo-labels that is used in the first and the last round. */
const INITIAL_KEEP_FRACTION = 0.5;
const FINAL_KEEP_FRACTION = 0.9;
/** An epoch's batches are sampled at once, so this bounds their memory and latency. */
const MAX_EPOCH_STEPS = 100;
/** Decoding length limit, in tokens beyond the longest labeled form. */
const MAX_LENGTH_MARGIN = 15;

/**
 * Fitted jointly on held-out training pairs of the three benchmarks, then rounded. `surplus`
 * (fitted: -1.9) and `breach` were set by hand and only validated on such pairs.
 */
const RERANKER_FEATURE_WEIGHTS = {
  support: 0.6,
  channel: 0.7,
  missing: -2,
  surplus: -1.7,
  fault: -2.5,
  breach: -2,
  edges: -1.6,
  signatures: -2.2,
  outline: -1.2,
};

function createRerankerConfig({ lexicon, grammar, constraints }: PreprocessedData): RerankerConfig {
  const serialize = (counts: AlignmentCounts): RerankerConfig["wordCounts"] =>
    [...counts].map(([given, row]) => [given, [...row]]);
  return {
    grammar: grammar.config,
    habits: constraints,
    required: [...lexicon.required],
    wordCounts: serialize(lexicon.wordCounts),
    nameCounts: serialize(lexicon.nameCounts),
    weights: RERANKER_FEATURE_WEIGHTS,
  };
}

function getDefaultStepCount(pairCount: number): number {
  return Math.round(Math.max(MIN_STEPS, STEPS_PER_SQRT_PAIR * Math.sqrt(pairCount)));
}

/** `step` is 1-based and counts the steps of one ensemble member. */
function computeStepUpdate(step: number, steps: number, settings: SetnetPlusSettings): StepUpdate {
  const scale = Math.min(1, step / WARMUP_STEPS, 0.1 + (1 - step / steps) / DECAY_PHASE_FRACTION);
  return { rate: settings.rate * scale, emaDecay: Math.min(settings.emaDecay, 1 - 1 / step) };
}

/** Ensemble members train in alternation, on pseudo-labels decoded by the whole ensemble. */
function planEpochs(
  data: PreprocessedData,
  settings: SetnetPlusSettings & Pick<Settings, "maxSteps">,
): EpochPlan[] {
  const { members, batch, dropout, smoothing, maxSteps } = settings;
  const fullSteps = settings.steps || getDefaultStepCount(data.pairs.length);
  const steps = maxSteps ? clamp(Math.round(maxSteps / members), 1, fullSteps) : fullSteps;
  const rounds = data.corpus.length > 0 ? settings.rounds : 0;
  // Created lazily, because the coordinator plans runs without sampling batches.
  let recombiner: RecombineFn | undefined;
  const recombine: RecombineFn = (pair, random) =>
    settings.recombine ? (recombiner ??= createRecombiner(data))(pair, random) : pair;
  const meanLengths = computeMeanLengths(
    data.pairs.map(({ words, symbols }) => ({ source: words, target: data.units.encode(symbols) })),
  );
  const getRoundEnd = (round: number): number =>
    round === rounds
      ? steps
      : Math.ceil(
          steps * (SUPERVISED_PHASE_FRACTION + ((1 - SUPERVISED_PHASE_FRACTION) * round) / rounds),
        );

  return arange(rounds + 1).flatMap((round) => {
    const keepFraction =
      INITIAL_KEEP_FRACTION +
      ((FINAL_KEEP_FRACTION - INITIAL_KEEP_FRACTION) * (round - 1)) / Math.max(1, rounds - 1);
    const createObjective = (member: number): Objective => ({
      name: round === 0 ? "parse" : "self-training",
      member,
      parameterGroups: [String(member)],
      loss: { ...PARSING_LOSS, smoothing },
      dropout: { source: dropout, target: dropout, state: dropout, output: 0 },
      unlabeled: round > 0,
      batchSize: batch,
      meanLengths,
      sampleBatches: createBatchSampler(data, recombine, batch, keepFraction),
    });
    const plans: EpochPlan[] = [];
    const firstStep = round === 0 ? 0 : getRoundEnd(round - 1);
    for (let start = firstStep; start < getRoundEnd(round); start += MAX_EPOCH_STEPS) {
      for (const member of arange(members)) {
        plans.push({
          objective: createObjective(member),
          steps: Math.min(MAX_EPOCH_STEPS, getRoundEnd(round) - start),
          pseudoLabels: round === 0 ? undefined : plans.length === 0 ? "new" : "last",
          getStepUpdate: (index) => computeStepUpdate(start + index + 1, steps, settings),
        });
      }
    }
    return plans;
  });
}

export const setnetPlusMethod: TrainingMethod<SetnetPlusSettings> = {
  getDefaults: ({ labeledCount }) => ({
    embedding: 64,
    hidden: 128,
    dropout: 0.4,
    rate: 0.005,
    batch: 32,
    beam: 16,
    emaDecay: 0.98,
    steps: getDefaultStepCount(labeledCount),
    members: labeledCount < LOW_RESOURCE_THRESHOLD ? 1 : 2,
    rounds: labeledCount < LOW_RESOURCE_THRESHOLD ? 3 : 0,
    smoothing: 0.1,
    lexicon: true,
    recombine: true,
    rerank: true,
  }),

  createRecipe(input, settings) {
    const data = preprocessInput(input);
    const { bracketStyle, sourceVocabulary, units, pairs } = data;
    const { shared, getWordEmbeddingRow } = composeEmbeddings(data, settings.lexicon);
    const { members, beam } = settings;
    const sizes = { sourceSize: shared.source.length, targetSize: shared.target.length };
    const maxTargetLength = maxOrZero(pairs.map(({ symbols }) => units.encode(symbols).length));
    const epochs = planEpochs(data, settings);
    return {
      modelConfig: {
        architecture: createArchitecture(settings, { ...sizes, shared }),
        coding: {
          kind: "compact",
          notation: bracketStyle,
          words: [...sourceVocabulary.entries],
          units: units.entries,
          evidence: settings.rerank ? createRerankerConfig(data) : undefined,
        },
        beam,
        maxTokens: maxTargetLength + MAX_LENGTH_MARGIN,
        unorderedOperators: input.unorderedOperators,
      },
      auxiliaryParameters: [],
      optimizer: OPTIMIZERS.adam,
      teacherGroups: arange(members).map(String),
      exportedRole: "teacher",
      corpus: epochs.some((epoch) => epoch.pseudoLabels) ? data.corpus : [],
      epochs,
      getWordEmbeddingRow,
    };
  },
};
