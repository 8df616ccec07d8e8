/** Builds a `RunPlan` from a method's recipe: schedule, batches, initial state and export. */
import { arange, splitEvenly } from "../common/collections.js";
import { mean, power, sum } from "../common/math.js";
import { Random } from "../common/random.js";
import { type Range, mergeAdjacentRanges } from "../common/range.js";
import type { Engine } from "../kernels/engine.js";
import { createDecodeBatches, type DecodeBatches } from "../parser/decoding/decode-batches.js";
import { type SavedModel, createTokenizer } from "../parser/model-config.js";
import type { EncodedExample } from "../parser/models/network.js";
import { filterByGroups } from "../parser/models/parameters.js";
import { getModelDefinition, isSourceEmbedding } from "../parser/models/registry.js";
import type { Tokenizer } from "../parser/tokenizers/tokenizer.js";
import type { Pair } from "../parser/tokens.js";
import { buildRecipe } from "./recipe-snapshot.js";
import type { RangeWithUpdateCount, Recipe, ScheduledEpoch, StepUpdate } from "./recipe.js";
import type {
  Epoch,
  ModelRole,
  PseudoLabel,
  PseudoLabelSet,
  RunInput,
  RunPlan,
  StepSchedule,
  Trainer,
} from "./run-plan.js";
import type { Settings } from "./settings.js";
import { StateLayout } from "./state-layout.js";
import { EngineTrainer, type TrainablePlan } from "./trainer.js";

/** Adds `stepCount` to each parameter's entry in `updateCounts`. Returns the prior counts. */
function countUpdates(
  parameters: Range[],
  stepCount: number,
  updateCounts: Map<Range, number>,
): RangeWithUpdateCount[] {
  const ranges: RangeWithUpdateCount[] = [];
  for (const parameter of parameters) {
    const { start, end } = parameter;
    const priorUpdateCount = updateCounts.get(parameter) ?? 0;
    updateCounts.set(parameter, priorUpdateCount + stepCount);
    const last = ranges.at(-1);
    if (last?.end === start && last.priorUpdateCount === priorUpdateCount) last.end = end;
    else ranges.push({ start, end, priorUpdateCount });
  }
  return ranges;
}

function scheduleEpochs(recipe: Recipe, layout: StateLayout, settings: Settings): ScheduledEpoch[] {
  const plans = recipe.epochs.filter((plan) => plan.steps > 0);
  const evaluatedEpochs = new Set(
    splitEvenly(arange(plans.length), settings.probes).map(([first]) => first),
  );
  let step = 0;
  let version = 0;
  const { architecture } = recipe.modelConfig;
  const definition = getModelDefinition(architecture);
  const updateCounts = new Map<Range, number>();
  return plans.map((plan, index) => {
    const { name, unlabeled, batchSize, meanLengths, parameterGroups } = plan.objective;
    const parameters = filterByGroups(layout.student, parameterGroups);
    if (plan.pseudoLabels === "new") version++;
    const { source, target } = meanLengths;
    const exampleFlops = definition.estimateForwardFlops(architecture, source, target);
    return {
      plan,
      adamRanges: countUpdates(parameters, plan.steps, updateCounts),
      objective: name,
      steps: { start: step, end: (step += plan.steps) },
      shardsPerStep: Math.ceil(batchSize / settings.shardSize),
      unlabeled,
      teacherVersion: plan.pseudoLabels ? version : 0,
      refreshesPseudoLabels: plan.pseudoLabels === "new",
      evaluatesAtStart: evaluatedEpochs.has(index),
      updatedRanges: mergeAdjacentRanges(parameters),
      stepFlops: 3 * batchSize * exampleFlops,
    };
  });
}

/** Maps each averaged checkpoint's step to its weight in the running mean. */
function computeCheckpointWeights(
  totalSteps: number,
  { checkpoints, average }: Settings,
): Map<number, number> {
  const count = Math.min(checkpoints, totalSteps);
  const steps = arange(count).map((i) => Math.round(((i + 1) * totalSteps) / count) - 1);
  return new Map(steps.slice(-average).map((step, i) => [step, 1 / (i + 1)]));
}

export class RecipeRunPlan implements TrainablePlan {
  readonly recipe: Recipe;
  readonly layout: StateLayout;
  readonly tokenizer: Tokenizer;
  readonly corpus: DecodeBatches;
  readonly epochs: ScheduledEpoch[];
  readonly totalSteps: number;
  readonly evaluatesAtEnd: boolean;
  readonly stateSize: number;
  readonly labelBatchSizes: number[];
  readonly pseudoLabelFlops: number;
  readonly targetVocabularySize: number;
  private readonly checkpointWeights: Map<number, number>;
  private cachedBatches?: { epoch: Epoch; labels?: PseudoLabelSet; batches: EncodedExample[][] };

  constructor(
    readonly input: RunInput,
    recipe = buildRecipe(input),
  ) {
    const settings = input.settings as Settings;
    const { surface } = input;
    this.recipe = {
      ...recipe,
      modelConfig: { ...recipe.modelConfig, ...(surface && { surface }) },
    };
    const { architecture } = this.recipe.modelConfig;
    this.layout = new StateLayout(this.recipe, settings.average > 1);
    this.tokenizer = createTokenizer(this.recipe.modelConfig);
    this.corpus = createDecodeBatches(this.recipe.corpus);
    this.epochs = scheduleEpochs(this.recipe, this.layout, settings);
    this.totalSteps = this.epochs.at(-1)!.steps.end;
    this.evaluatesAtEnd = settings.probes > 0;
    this.checkpointWeights = computeCheckpointWeights(this.totalSteps, settings);
    this.stateSize = this.layout.size;
    this.labelBatchSizes = this.corpus.batches.map((batch) => batch.length);
    this.targetVocabularySize = architecture.targetSize;
    const sourceLength = mean(input.labeled.map((pair) => pair.utterance.length));
    // On average about two beam hypotheses are active.
    const targetLength = 2 * mean(input.labeled.map((pair) => pair.form.length));
    const definition = getModelDefinition(architecture);
    const exampleFlops = definition.estimateForwardFlops(architecture, sourceLength, targetLength);
    this.pseudoLabelFlops = sum(this.labelBatchSizes) * architecture.members * exampleFlops;
  }

  getEpoch(step: number): ScheduledEpoch {
    const epoch = this.epochs.find(({ steps }) => steps.start <= step && step < steps.end);
    if (!epoch) throw new RangeError(`step must be in [0, ${this.totalSteps}), got ${step}`);
    return epoch;
  }

  getStepUpdate(step: number): StepUpdate & { checkpointWeight?: number } {
    const { plan, steps } = this.getEpoch(step);
    return {
      ...plan.getStepUpdate(step - steps.start),
      checkpointWeight: this.checkpointWeights.get(step),
    };
  }

  getLearningRates(step: number): (Range & { rate: number })[] {
    const { updatedRanges, adamRanges, steps } = this.getEpoch(step);
    const { rate } = this.getStepSchedule(step);
    const { beta2, beta1 } = this.recipe.optimizer;
    if (beta1 === undefined) return updatedRanges.map((range) => ({ ...range, rate }));
    return adamRanges.map(({ start, end, priorUpdateCount }) => {
      const count = priorUpdateCount + step - steps.start + 1;
      const correction = Math.sqrt(1 - power(beta2, count)) / (1 - power(beta1, count));
      return { start, end, rate: rate * correction };
    });
  }

  getStepSchedule(step: number): StepSchedule {
    const { rate, weight } = this.getStepUpdate(step);
    return { rate, weight };
  }

  getBatch(step: number, labels: PseudoLabelSet | undefined): EncodedExample[] {
    const epoch = this.getEpoch(step);
    const { teacherVersion, plan, steps } = epoch;
    if (teacherVersion > 0 && labels?.version !== teacherVersion) {
      throw new Error(`expected labels.version=${teacherVersion}, got ${labels?.version}`);
    }
    if (
      this.cachedBatches?.epoch !== epoch ||
      (teacherVersion > 0 && this.cachedBatches.labels !== labels)
    ) {
      const corpusLabels = teacherVersion
        ? this.corpus.inverseIndices.map((index) => labels!.labels[index])
        : [];
      const random = new Random(this.input.seed, "epoch", steps.start);
      const batches = plan.objective.sampleBatches(plan.steps, random, corpusLabels);
      this.cachedBatches = { epoch, labels, batches };
    }
    return this.cachedBatches.batches[step - steps.start];
  }

  getStateRanges(role: ModelRole): Range[] {
    return mergeAdjacentRanges(
      role === "student" ? this.layout.student : this.layout.getParameters(role),
    );
  }

  decodePseudoLabel(index: number, { tokens }: PseudoLabel): Pair {
    const utterance = this.recipe.corpus[this.corpus.inverseIndices.indexOf(index)];
    return { utterance, form: this.tokenizer.decodeForm(tokens, utterance) };
  }

  createInitialState(): Float32Array {
    const state = new Float32Array(this.stateSize);
    for (const parameter of this.layout.student) {
      const random = new Random(this.input.seed, "weights", parameter.initFrom ?? parameter.name);
      const values = state.subarray(parameter.start, parameter.end);
      for (let i = 0; i < values.length; i++) {
        values[i] = (parameter.initMean ?? 0) + parameter.initRange * (2 * random.nextFloat() - 1);
      }
      if (!isSourceEmbedding(parameter)) continue;
      for (const [word, vector] of this.input.vectors ?? []) {
        const row = this.recipe.getWordEmbeddingRow(word);
        if (row !== undefined) values.set(vector, row * parameter.cols);
      }
    }
    for (const { teacher, student } of this.layout.emaPairs) {
      state.copyWithin(teacher.start, student.start, student.end);
    }
    return state;
  }

  createTrainer(engine: Engine): Trainer {
    return new EngineTrainer(engine, this);
  }

  exportModel(state: Float32Array): SavedModel {
    return {
      description: this.recipe.modelConfig,
      tensors: this.layout.getParameters("final").map(({ name, rows, cols, start, end }) => ({
        name,
        shape: [rows, cols],
        values: state.slice(start, end),
      })),
    };
  }
}

export function createRunPlan(input: RunInput, recipe?: Recipe): RunPlan {
  return new RecipeRunPlan(input, recipe);
}
