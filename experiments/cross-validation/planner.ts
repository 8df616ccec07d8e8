/**
 * Cross-validation for custom data. The main run trains on all pairs, and each trial on all but one
 * fold. The trials' predictions calibrate confidence and, without a test set, estimate accuracy.
 */
import { getPaperSettings } from "../../datasets/custom/create-dataset.js";
import type { Dataset } from "../../training/dataset.js";
import { InputError } from "../../common/errors.js";
import { clamp } from "../../common/math.js";
import { countDistinctUtterances, createFolds, clampUnlabeledCount } from "./folds.js";
import { withTrials, type RunSpec, type RunSpecInput, type RunPlanner } from "../run-spec.js";

const MIN_FOLD_COUNT = 5;
/**
 * Each fold costs a training run, so only enough folds to hold out about this many pairs are used.
 */
const TARGET_HELD_OUT_PAIRS = 200;
/** Large datasets use more than `MIN_FOLD_COUNT` folds, to keep each near this size. */
const TARGET_MAX_FOLD_SIZE = 2000;

export class CrossValidationPlanner {
  /** Preprocessing is cached by dataset identity, so runs share these objects. */
  private readonly datasetsByLabeledCount = new Map<number, Dataset>();
  private readonly foldCache = new Map<string, RunSpecInput[]>();

  /** If the user sets `foldCount`, every fold is trained. */
  constructor(
    private readonly planner: RunPlanner,
    private readonly foldCount?: number,
  ) {}

  /**
   * Sets the default schedule for the labeled size, and evaluates on `dev` if there is no test set.
   */
  adaptInput({ dataset, request }: RunSpecInput): RunSpecInput {
    const { labeled } = request;
    if (!this.datasetsByLabeledCount.has(labeled)) {
      const test = dataset.test.length > 0 ? dataset.test : (dataset.dev ?? []);
      this.datasetsByLabeledCount.set(labeled, {
        ...dataset,
        test,
        paperSettings: getPaperSettings(labeled),
      });
    }
    return { dataset: this.datasetsByLabeledCount.get(labeled)!, request };
  }

  async addFoldTrials(run: RunSpec): Promise<RunSpec> {
    const { dataset, request, provenance } = run;
    if (dataset.dev) {
      return dataset.test === dataset.dev
        ? { ...run, provenance: { ...provenance, scoredOn: "dev" } }
        : run;
    }
    const trials: RunSpec[] = [];
    const folds = this.getFolds(run);
    for (const [index, fold] of folds.entries()) {
      const { method, set } = request;
      const input = clampUnlabeledCount({ ...fold, request: { ...fold.request, method, set } });
      trials.push(await this.planner.planRun(input, `fold ${index + 1} of ${folds.length}`));
    }
    if (dataset.test.length > 0) return withTrials(run, trials);
    if (trials.length === 0) {
      throw new InputError(
        this.foldCount === 0
          ? "With --folds 0, only --test or --dev can score the model. Give one of them."
          : `Training needs at least ${MIN_FOLD_COUNT} different utterances, so that some can be held out, and about 100 to be of use.`,
      );
    }
    if (run.settings.probes) throw new InputError("A learning curve needs --test or --dev.");
    return withTrials({ ...run, provenance: { ...provenance, scoredOn: "held-out" } }, trials);
  }

  private getFolds(input: RunSpecInput): RunSpecInput[] {
    const { labeled, seed } = input.request;
    const key = `${labeled} ${seed}`;
    if (!this.foldCache.has(key)) this.foldCache.set(key, this.splitIntoFolds(input));
    return this.foldCache.get(key)!;
  }

  private splitIntoFolds(input: RunSpecInput): RunSpecInput[] {
    if (this.foldCount !== undefined)
      return this.foldCount ? createFolds(input, this.foldCount) : [];
    const distinctCount = countDistinctUtterances(input);
    if (distinctCount < MIN_FOLD_COUNT) return [];
    const foldCount = Math.max(MIN_FOLD_COUNT, Math.floor(distinctCount / TARGET_MAX_FOLD_SIZE));
    const usedCount = clamp(
      Math.round((TARGET_HELD_OUT_PAIRS * foldCount) / distinctCount),
      1,
      foldCount,
    );
    return createFolds(input, foldCount, usedCount);
  }
}
