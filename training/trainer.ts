/** Runs training steps on one engine: gradients, optimizer update, teacher EMA and decoding. */
import { memoize } from "../common/collections.js";
import { Random } from "../common/random.js";
import {
  type Range,
  getRangeLength,
  mergeAdjacentRanges,
  sumRangeLengths,
} from "../common/range.js";
import { ArenaScope } from "../kernels/arena-scope.js";
import { Tape } from "../kernels/autograd-tape.js";
import type { Engine } from "../kernels/engine.js";
import { type Tensor, view, withGrad } from "../kernels/tensor.js";
import type { ParseResult } from "../parser/confidence.js";
import { BatchDecoder } from "../parser/decoding/batch-decoder.js";
import type { DecodeBatches } from "../parser/decoding/decode-batches.js";
import { ParsePipeline } from "../parser/decoding/parse-pipeline.js";
import {
  type ParameterSlice,
  type WeightLookup,
  assignOffsets,
  createWeightLookup,
  filterByGroups,
} from "../parser/models/parameters.js";
import type { EncodedExample } from "../parser/models/network.js";
import { getModelDefinition } from "../parser/models/registry.js";
import { createSumRow } from "../parser/models/sparse-rows.js";
import type { Tokenizer } from "../parser/tokenizers/tokenizer.js";
import type { Tokens } from "../parser/tokens.js";
import { reduceGradients, type ShardGradientFn } from "./gradient-reduction-tree.js";
import type { Recipe, ScheduledEpoch, StepUpdate } from "./recipe.js";
import type {
  LossSum,
  ModelRole,
  PartialGradient,
  PseudoLabel,
  PseudoLabelSet,
  RunPlan,
  Trainer,
} from "./run-plan.js";
import type { StateLayout } from "./state-layout.js";

export const GRADIENT_CLIP = 5;
const OPTIMIZER_EPSILON = 1e-8;

/** What the trainer needs of a plan, beyond the interface that the cluster uses. */
export interface TrainablePlan extends RunPlan {
  readonly recipe: Recipe;
  readonly layout: StateLayout;
  readonly tokenizer: Tokenizer;
  readonly corpus: DecodeBatches;
  getEpoch(step: number): ScheduledEpoch;
  getStepUpdate(step: number): StepUpdate & { checkpointWeight?: number };
  /** The ranges that `step` updates, in gradient order. `rate` includes Adam's bias correction. */
  getLearningRates(step: number): (Range & { rate: number })[];
  getBatch(step: number, labels: PseudoLabelSet | undefined): EncodedExample[];
}

function sliceRange(tensor: Tensor, range: Range, offset = 0): Tensor {
  return view(tensor, range.start + offset, 1, getRangeLength(range));
}

function viewParameter(tensor: Tensor, { start, rows, cols }: ParameterSlice): Tensor {
  return view(tensor, start, rows, cols);
}

export class EngineTrainer implements Trainer {
  private readonly state: Tensor;
  private readonly lossSum: Tensor;
  private lossExampleCount = 0;
  private readonly decoder: BatchDecoder;
  private pipeline?: ParsePipeline;
  /** The offset of each parameter of `groups` in the packed gradient. */
  private readonly getGradientSlices = memoize(
    (groups: string[]) =>
      new Map(
        assignOffsets(filterByGroups(this.run.layout.student, groups)).map((p) => [p.name, p]),
      ),
    new WeakMap(),
  );

  constructor(
    private readonly engine: Engine,
    private readonly run: TrainablePlan,
  ) {
    this.state = engine.allocate(1, run.stateSize);
    this.lossSum = engine.allocate(1, 1);
    this.decoder = new BatchDecoder(engine, run.recipe.modelConfig, run.tokenizer);
  }

  writeState(values: Float32Array, ranges = [{ start: 0, end: this.run.stateSize }]): void {
    const size = sumRangeLengths(ranges);
    if (values.length !== size)
      throw new RangeError(`expected values.length=${size}, got ${values.length}`);
    let offset = 0;
    for (const range of ranges) {
      const part = values.subarray(offset, (offset += getRangeLength(range)));
      this.engine.write(sliceRange(this.state, range), part);
    }
  }

  async readState(
    ranges = [{ start: 0, end: this.run.stateSize }],
    into?: Float32Array,
  ): Promise<Float32Array> {
    if (ranges.length === 1) return this.engine.read(sliceRange(this.state, ranges[0]), into);
    const parts = await Promise.all(ranges.map((r) => this.engine.read(sliceRange(this.state, r))));
    const values = new Float32Array(sumRangeLengths(ranges));
    parts.reduce((offset, part) => (values.set(part, offset), offset + part.length), 0);
    return values;
  }

  trainStep(step: number, labels: PseudoLabelSet | undefined): void {
    this.updateWeights(step, this.createShardGradientFn(step, labels));
  }

  computeGradient(
    step: number,
    shards: Range,
    labels: PseudoLabelSet | undefined,
    into?: Float32Array,
  ): Promise<Float32Array> {
    const size = sumRangeLengths(this.run.getEpoch(step).updatedRanges);
    const computeShard = this.createShardGradientFn(step, labels);
    using _scope = new ArenaScope(this.engine);
    return this.engine.read(reduceGradients(this.engine, size, shards, computeShard), into);
  }

  applyGradients(step: number, parts: PartialGradient[]): void {
    this.updateWeights(step, ({ start, end }, out) => {
      const part = parts.find(({ shards }) => shards.start === start && shards.end === end);
      if (part) this.engine.write(out, part.gradient);
      else if (end - start === 1) throw new Error(`step ${step}: parts lacks shard ${start}`);
      return part !== undefined;
    });
  }

  async readAndResetLoss(): Promise<LossSum> {
    const examples = this.lossExampleCount;
    const pendingSum = this.engine.read(this.lossSum);
    this.engine.zero(this.lossSum);
    this.lossExampleCount = 0;
    return { sum: (await pendingSum)[0], examples };
  }

  async generatePseudoLabels(version: number, batch: number): Promise<PseudoLabel[]> {
    const { recipe, input, corpus } = this.run;
    const random = new Random(input.seed, "label", version, batch);
    const dropoutConfig = recipe.teacherDropout && { ...recipe.teacherDropout, random };
    const weights = this.getWeights("teacher");
    const ranked = await this.decoder.decodeAndRerank(weights, corpus.batches[batch], {
      dropoutConfig,
    });
    return ranked.map(([best]) =>
      best?.isValid
        ? { tokens: best.tokens, confidence: best.posterior }
        : { tokens: [], confidence: 0 },
    );
  }

  parse(utterances: readonly Tokens[], role: ModelRole): Promise<ParseResult[]> {
    const { recipe, tokenizer } = this.run;
    this.pipeline ??= new ParsePipeline(this.decoder, recipe.modelConfig, tokenizer);
    return this.pipeline.parse(this.getWeights(role), utterances);
  }

  dispose(): void {
    this.engine.release(this.state);
    this.engine.release(this.lossSum);
  }

  private getWeights(role: ModelRole): WeightLookup {
    return createWeightLookup(
      this.run.layout.getParameters(role).map((p) => [p.name, viewParameter(this.state, p)]),
    );
  }

  /** The student's weights. Those in `groups` accumulate their gradients into `gradient`. */
  private getTrainableWeights(groups: string[], gradient: Tensor): WeightLookup {
    const packed = this.getGradientSlices(groups);
    return createWeightLookup(
      this.run.layout.student.map((parameter) => {
        const slot = packed.get(parameter.name);
        const grad = slot && viewParameter(gradient, slot);
        return [parameter.name, withGrad(viewParameter(this.state, parameter), grad)];
      }),
    );
  }

  /** Computes single shards. Examples are assigned round-robin, to balance shard lengths. */
  private createShardGradientFn(step: number, labels: PseudoLabelSet | undefined): ShardGradientFn {
    const { engine, run } = this;
    const { plan, shardsPerStep } = run.getEpoch(step);
    const { parameterGroups, member, dropout, loss } = plan.objective;
    const batch = run.getBatch(step, labels);
    return ({ start: shard, end }, out) => {
      if (end - shard > 1) return false;
      engine.zero(out);
      const examples = batch.filter((_, i) => i % shardsPerStep === shard);
      if (examples.length === 0) return true;
      using _scope = new ArenaScope(engine);
      const tape = new Tape(engine);
      const random = new Random(run.input.seed, "dropout", step, shard);
      const { architecture } = run.recipe.modelConfig;
      const weights = this.getTrainableWeights(parameterGroups, out);
      const network = getModelDefinition(architecture).createNetwork({
        tape,
        architecture,
        weights,
        member,
        dropoutConfig: { ...dropout, random },
      });
      for (const losses of network.computeLosses(examples, loss)) {
        engine.axpby(this.lossSum, tape.gather(losses, createSumRow(losses.rows)), 1, 1);
      }
      this.lossExampleCount += examples.length;
      tape.backward();
      return true;
    };
  }

  private updateWeights(step: number, computeShard: ShardGradientFn): void {
    const { engine, state } = this;
    const { layout, recipe } = this.run;
    const { plan, shardsPerStep, updatedRanges } = this.run.getEpoch(step);
    const { emaDecay, checkpointWeight } = this.run.getStepUpdate(step);
    const { beta2, beta1 } = recipe.optimizer;
    const shards = { start: 0, end: shardsPerStep };
    const size = sumRangeLengths(updatedRanges);
    using _scope = new ArenaScope(engine);
    const gradient = reduceGradients(engine, size, shards, computeShard);
    let offset = 0;
    for (const range of this.run.getLearningRates(step)) {
      engine.optimizerStep({
        weights: sliceRange(state, range),
        gradient: sliceRange(gradient, { start: offset, end: (offset += getRangeLength(range)) }),
        secondMoment: sliceRange(state, range, layout.weightCount),
        momentum:
          beta1 === undefined
            ? undefined
            : { firstMoment: sliceRange(state, range, 2 * layout.weightCount), beta1 },
        gradientScale: 1 / plan.objective.batchSize,
        clip: GRADIENT_CLIP,
        beta2,
        epsilon: OPTIMIZER_EPSILON,
        learningRate: range.rate,
      });
    }
    if (emaDecay !== undefined) this.updateTeacherEma(plan.objective.member, emaDecay);
    if (checkpointWeight) this.updateCheckpointAverage(checkpointWeight);
  }

  private updateCheckpointAverage(weight: number): void {
    for (const { mean, source } of this.run.layout.checkpointAverages) {
      this.engine.axpby(
        sliceRange(this.state, mean),
        sliceRange(this.state, source),
        1 - weight,
        weight,
      );
    }
  }

  /** SETNet's equation 1 for one ensemble member, whose EMA parameters are contiguous. */
  private updateTeacherEma(member: number, decay: number): void {
    const { engine, state } = this;
    const pairs = this.run.layout.emaPairs.filter((p) => p.student.name.startsWith(`${member}.`));
    if (pairs.length === 0) return;
    const [teacher] = mergeAdjacentRanges(pairs.map((pair) => pair.teacher));
    const [student] = mergeAdjacentRanges(pairs.map((pair) => pair.student));
    engine.axpby(sliceRange(state, teacher), sliceRange(state, student), decay, 1 - decay);
  }
}
