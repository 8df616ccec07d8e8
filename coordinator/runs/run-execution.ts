/** An in-memory run: its committed state and progress, and the effect of each kind of commit. */
import { isDeepStrictEqual } from "node:util";
import { sortBy } from "../../common/collections.js";
import { areAllFinite } from "../../common/float-arrays.js";
import { Stopwatch } from "../../common/stopwatch.js";
import type { RunSpec } from "../../experiments/run-spec.js";
import type { Engine } from "../../kernels/engine.js";
import type { ParseResult } from "../../parser/confidence.js";
import type { Tokens } from "../../parser/tokens.js";
import type { CurvePoint } from "../../protocol/api/results.js";
import type { RunHistory } from "../../protocol/api/run-history.js";
import type { FloatPool } from "../../protocol/wire/float-pool.js";
import type { TaskMessage, TaskOperation, TaskSpec } from "../../protocol/wire/messages.js";
import type { Checkpoint, DecodedPartition, RunProgress } from "../../storage/checkpoint-store.js";
import type { RunArtifacts } from "../../storage/run-artifacts.js";
import { computeRemainingFlops } from "../../training/plan-queries.js";
import type { ModelRole, RunPlan } from "../../training/run-plan.js";
import { getPendingDecodeOperations, type RunPosition } from "../scheduler/barriers.js";
import { sharesCoordinatorOptimizer } from "../scheduler/numeric-class-affinity.js";
import type { RunSchedulingSpec, StageCommit } from "../scheduler/scheduler-state.js";
import type { CacheDelta } from "../scheduler/worker-cache-mirror.js";
import { CommittedState, type StateRef } from "./committed-state.js";
import { computePseudoLabelStats } from "./pseudo-label-stats.js";
import { computeReferenceGradient } from "./reference-gradient.js";
import { type TaskResult, validateTaskResult } from "./result-validation.js";
import { RunEvaluator, type RunScores } from "./run-evaluator.js";

/** Listed among a run's numeric classes if split steps were rounded differently from unsplit ones. */
const COORDINATOR_OPTIMIZER = "the coordinator's optimizer";

interface TaskPayload {
  messageFields: Pick<TaskMessage, "ranges" | "definition" | "labels" | "utterances">;
  stateRef: StateRef;
}

export class RunExecution {
  readonly progress: RunProgress;
  /** True if it has commits that are not yet checkpointed. */
  isDirty = false;
  /** See `RunSchedulingSpec.unverifiedWorkers`. */
  readonly unverifiedWorkers: Map<string, number>;
  private readonly state: CommittedState;
  private readonly evaluator: RunEvaluator;
  private readonly stopwatch: Stopwatch;
  private decodedPartitions: DecodedPartition[];
  private studentMetrics?: CurvePoint["student"];
  private scores?: RunScores;
  private remainingFlopsCache?: { step: number; flops: number };

  constructor(
    readonly spec: RunSpec,
    private readonly plan: RunPlan,
    private readonly engine: Engine,
    pool: FloatPool,
    buildHash: string,
    checkpoint?: Checkpoint,
  ) {
    this.evaluator = new RunEvaluator(spec.dataset, plan.input);
    const values = checkpoint?.state ?? plan.createInitialState();
    this.state = new CommittedState(plan, engine, pool, values);
    this.progress = checkpoint?.progress ?? {
      buildHash,
      step: 0,
      aggregatedSteps: 0,
      shardedLabels: 0,
      retriedTasks: 0,
      numericClasses: [],
      seconds: 0,
      workerSeconds: 0,
      losses: {},
      curve: [],
      teachers: [],
    };
    this.decodedPartitions = checkpoint?.decoded ?? [];
    this.unverifiedWorkers = new Map(this.progress.unverifiedWorkers?.map((id) => [id, 0]));
    this.stopwatch = new Stopwatch(this.progress.seconds);
  }

  get schedulingSpec(): RunSchedulingSpec {
    const { title, split, reproducible } = this.spec;
    return {
      title,
      plan: this.plan,
      split,
      getParseBatchCount: (role) => this.evaluator.getBatches(role).length,
      getDecodedRanges: (operation) =>
        this.getDecodedPartitions(operation).map(({ range }) => range),
      reproducible,
      numericClass:
        this.decodedPartitions.at(-1)?.result.numericClass ?? this.progress.numericClasses.at(-1),
      unverifiedWorkers: this.unverifiedWorkers,
    };
  }

  get position(): RunPosition {
    const { step, labels, curve } = this.progress;
    return { step, teacherVersion: labels?.version ?? 0, lastEvalStep: curve.at(-1)?.step };
  }

  get phase(): string {
    if (!this.stopwatch.isRunning) return "waiting";
    const [decoding] = getPendingDecodeOperations(this.plan, this.position);
    if (!decoding) return this.plan.getEpoch(this.progress.step).objective;
    return decoding.kind === "label" ? "labelling" : "scoring";
  }

  /** Cached: a status reads it several times, and a plan may have thousands of epochs. */
  get remainingFlops(): number {
    const { step } = this.progress;
    if (this.remainingFlopsCache?.step !== step)
      this.remainingFlopsCache = { step, flops: computeRemainingFlops(this.plan, step) };
    return this.remainingFlopsCache.flops;
  }

  get isEvaluated(): boolean {
    return this.scores !== undefined;
  }

  get history(): RunHistory {
    const { losses, teachers } = this.progress;
    const epochs = this.plan.epochs.map(({ steps, objective }) => {
      const { sum, examples } = losses[steps.start] ?? { sum: 0, examples: 0 };
      const loss = examples > 0 ? sum / examples : undefined;
      return { step: steps.start, objective, loss, ...this.plan.getStepSchedule(steps.start) };
    });
    return { epochs, teachers };
  }

  async createTaskPayload(taskSpec: TaskSpec, cacheDelta: CacheDelta): Promise<TaskPayload> {
    const { title, reproducible } = this.spec;
    this.stopwatch.setRunning(true);
    return {
      messageFields: {
        ranges: cacheDelta.ranges,
        definition: cacheDelta.needsDefinition
          ? { title, reproducible, input: this.plan.input }
          : undefined,
        labels: cacheDelta.needsLabels ? this.progress.labels : undefined,
        utterances: this.getUtteranceBatches(taskSpec),
      },
      stateRef: await this.state.acquire(cacheDelta.ranges),
    };
  }

  /** Retains the current weights, and returns a single-use function that computes the reference result. */
  async createReferenceTask({ operation, range }: TaskSpec): Promise<() => Promise<TaskResult>> {
    const { plan, engine } = this;
    const { floats: weights, release } = await this.state.acquire(plan.getStateRanges("student"));
    const batchStep = operation.kind === "verify" ? operation.batchStep : 0;
    return async () => {
      const floats = await computeReferenceGradient(plan, weights, batchStep, range).finally(
        release,
      );
      return { output: { kind: "verify" }, floats, numericClass: engine.numericClass };
    };
  }

  validateResult(taskSpec: TaskSpec, result: TaskResult): string | undefined {
    // The coordinator's engine is plain SIMD, the class of reproducible runs.
    if (this.spec.reproducible && result.numericClass !== this.engine.numericClass) {
      return `a reproducible run requires numeric class ${this.engine.numericClass}, got ${result.numericClass}`;
    }
    return validateTaskResult(this.plan, taskSpec, this.getUtteranceBatches(taskSpec), result);
  }

  /** Decoding may take hours, so each partition is checkpointed without waiting for the others. */
  recordDecodedPartition(
    { operation, range }: TaskSpec,
    { output, numericClass }: TaskResult,
  ): void {
    if (!isDecodeOperation(operation)) return;
    // `job` and `answer` are keys of the checkpoint format.
    const result = { answer: output, numericClass };
    this.decodedPartitions.push({ job: operation, range, result });
    this.isDirty = true;
  }

  /** A decode operation's results come from `recordDecodedPartition`, possibly before a restart. */
  applyCommit({ operation, partitions }: StageCommit<TaskResult>): void {
    const { progress } = this;
    const results = isDecodeOperation(operation)
      ? this.getDecodedPartitions(operation).map(({ result }) => ({
          output: result.answer,
          numericClass: result.numericClass,
        }))
      : partitions.map(({ result }) => result);
    const outputs = results.map(({ output }) => output);
    this.decodedPartitions = this.decodedPartitions.filter(
      (partition) => !isDeepStrictEqual(partition.job, operation),
    );
    switch (operation.kind) {
      case "train":
        this.state.replaceState(partitions[0].result.floats);
        progress.step = partitions[0].range.end;
        break;
      case "gradient":
        this.state.applyAggregatedGradients(
          progress.step,
          partitions.map(({ range, result }) => ({ shards: range, gradient: result.floats })),
        );
        progress.step++;
        progress.aggregatedSteps++;
        break;
      case "label": {
        const labels = outputs.flatMap((output) => ("labels" in output ? output.labels : []));
        const next = { version: operation.version, labels };
        progress.teachers.push(
          computePseudoLabelStats(this.plan, progress.step, progress.labels, next),
        );
        progress.labels = next;
        progress.shardedLabels += labels.length;
        break;
      }
      case "parse": {
        const parses = outputs.flatMap((output) => ("parses" in output ? output.parses : []));
        this.recordEvaluation(operation.role, parses);
      }
    }
    for (const result of results) this.accumulateStats(result);
    this.isDirty = true;
  }

  async createCheckpoint(): Promise<Checkpoint & Pick<StateRef, "release">> {
    const { progress } = this;
    const { floats, release } = await this.state.acquire();
    // The labels are immutable, so they need no copy.
    const copy = structuredClone({ ...progress, labels: undefined });
    return {
      progress: {
        ...copy,
        labels: progress.labels,
        seconds: this.stopwatch.elapsedSeconds,
        unverifiedWorkers: [...this.unverifiedWorkers.keys()],
      },
      decoded: [...this.decodedPartitions],
      state: floats[0],
      release,
    };
  }

  /** Requires `isEvaluated`. */
  async createArtifacts(): Promise<RunArtifacts> {
    const { plan, progress } = this;
    const { id, dataset, request, provenance, reproducible } = this.spec;
    const model = plan.exportModel((await this.state.acquire()).floats[0]);
    if (!model.tensors.every(({ values }) => areAllFinite(values))) {
      throw new Error("training diverged: its weights are not finite");
    }
    const { predictions, devPredictions, ...accuracies } = this.scores!;
    const result = {
      id,
      dataset: dataset.name,
      ...request,
      settings: plan.input.settings,
      ...provenance,
      reproducible,
      ...accuracies,
      steps: plan.totalSteps,
      aggregatedSteps: progress.aggregatedSteps,
      shardedLabels: progress.shardedLabels,
      teacherVersions: progress.labels?.version ?? 0,
      retriedTasks: progress.retriedTasks,
      numericClasses: progress.numericClasses,
      ...(this.unverifiedWorkers.size > 0 && {
        unverifiedWorkers: [...this.unverifiedWorkers.keys()],
      }),
      seconds: this.stopwatch.elapsedSeconds,
      workerSeconds: progress.workerSeconds,
      curve: progress.curve,
    };
    return { result, model, predictions, devPredictions, history: this.history };
  }

  dispose(): void {
    this.state.dispose();
  }

  private getDecodedPartitions(operation: TaskOperation): DecodedPartition[] {
    const partitions = this.decodedPartitions.filter((partition) =>
      isDeepStrictEqual(partition.job, operation),
    );
    return sortBy(partitions, ({ range }) => range.start);
  }

  private getUtteranceBatches({ operation, range }: TaskSpec): Tokens[][] | undefined {
    if (operation.kind !== "parse") return undefined;
    return this.evaluator.getBatches(operation.role).slice(range.start, range.end);
  }

  private recordEvaluation(role: ModelRole, parses: ParseResult[]): void {
    if (role === "final") this.scores = this.evaluator.computeFinalScores(parses);
    else if (role === "student") this.studentMetrics = this.evaluator.computeTestMetrics(parses);
    else {
      const { step, curve } = this.progress;
      curve.push({
        step,
        student: this.studentMetrics!,
        teacher: this.evaluator.computeTestMetrics(parses),
      });
    }
  }

  private accumulateStats({ output, numericClass }: Omit<TaskResult, "floats">): void {
    const { numericClasses, losses } = this.progress;
    if (!numericClasses.includes(numericClass)) numericClasses.push(numericClass);
    const isInexactSplit = output.kind === "gradient" && !sharesCoordinatorOptimizer(numericClass);
    // Prepended, since a resumed run continues in the last class of the list.
    if (isInexactSplit && !numericClasses.includes(COORDINATOR_OPTIMIZER))
      numericClasses.unshift(COORDINATOR_OPTIMIZER);
    for (const { step, sum, examples } of "losses" in output ? output.losses : []) {
      const total = (losses[this.plan.getEpoch(step).steps.start] ??= { sum: 0, examples: 0 });
      total.sum += sum;
      total.examples += examples;
    }
  }
}

function isDecodeOperation({ kind }: TaskOperation): boolean {
  return kind === "label" || kind === "parse";
}
