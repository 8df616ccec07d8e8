/** Schema of `results.json`. Accuracies are in percent; paths are relative to the sweep directory. */
import * as z from "zod";
import { gridSearchSpaceSchema, settingValuesSchema } from "./sweep.js";

export const RESULTS_FORMAT_VERSION = 1;

const accuracySchema = z.object({ exact: z.number(), tree: z.number() });

const evalMetricsSchema = z.object({ accuracy: accuracySchema, entityErrorRate: z.number() });

/** Test-set metrics of the student and the teacher at the start of an epoch. */
export const curvePointSchema = z.object({
  step: z.int(),
  student: evalMetricsSchema,
  teacher: evalMetricsSchema,
});

const gridSearchResultSchema = z.object({
  choose: gridSearchSpaceSchema,
  chosen: settingValuesSchema,
  /** Each candidate's accuracy over all its trials, with their ids. */
  scores: z.array(
    z.object({ set: settingValuesSchema, tree: z.number(), trials: z.array(z.string()) }),
  ),
});

const crossValidationEstimateSchema = z.object({
  /** Number of held-out pairs in the estimate. */
  examples: z.int(),
  /** 95% confidence interval. */
  treeInterval: z.tuple([z.number(), z.number()]),
  trials: z.array(z.string()),
});

const calibrationSummarySchema = z.object({
  /** The calibration split. */
  on: z.enum(["dev", "held-out"]),
  examples: z.int(),
  /** The model's default threshold. Absent if the model stores none. */
  minConfidence: z.number().optional(),
  /** Coverage and precision on the calibration split at each threshold. */
  cutoffs: z.array(
    z.object({ minConfidence: z.number(), coverage: z.number(), precision: z.number().optional() }),
  ),
});

export const runResultSchema = z.object({
  id: z.string(),
  /** The first sweep that requested this run. */
  sweep: z.string(),
  dataset: z.string(),
  labeled: z.int(),
  method: z.string(),
  seed: z.int(),
  /** `set` has the user's overrides; `settings` has every setting that the method read. */
  set: settingValuesSchema,
  settings: settingValuesSchema,
  /** The entries of `set` that the method read and that differ from their defaults. */
  changed: settingValuesSchema,
  /** The grid search that selected some of the settings, if any. */
  choice: gridSearchResultSchema.optional(),
  /** Hash of all the dataset's pairs and word vectors. */
  dataHash: z.string(),
  /** How many of the dataset's words have a vector from `--embeddings`. */
  wordVectors: z.int(),
  /** The evaluation split: "test", "dev", "held-out", or a fold such as "fold 2 of 5". */
  scoredOn: z.string(),
  /**
   * Whether the run is only a trial for a grid search, a cross-validation estimate or calibration.
   */
  trial: z.boolean(),
  reproducible: z.boolean(),
  accuracy: accuracySchema,
  /** Present if `accuracy` is a cross-validation estimate rather than this model's own score. */
  estimate: crossValidationEstimateSchema.optional(),
  /** Present if the model's confidence is calibrated. */
  confidence: calibrationSummarySchema.optional(),
  /** On the test pairs that do not occur in the labeled subset. Absent if there are none. */
  accuracyUnseen: accuracySchema.extend({ examples: z.int() }).optional(),
  /** The fraction of test pairs in which a named entity's predicate is missing or wrong. */
  entityErrorRate: z.number(),
  /** Present if the dataset has question types. */
  accuracyByType: z
    .array(accuracySchema.extend({ type: z.string(), examples: z.int() }))
    .optional(),
  /** For forms with literal entities: the number of inexact predictions by error category. */
  errorKinds: z.record(z.string(), z.int()).optional(),
  devAccuracy: accuracySchema.optional(),
  weightsSha256: z.string(),
  model: z.string(),
  /** JSON Lines, one test pair a line. */
  predictions: z.string(),
  /** JSON, the mean loss of each epoch. */
  losses: z.string(),
  steps: z.int(),
  /** Steps whose gradients came from workers and were applied by the coordinator. */
  aggregatedSteps: z.int(),
  /** The number of pseudo-labels that workers returned from `label` tasks. */
  shardedLabels: z.int(),
  teacherVersions: z.int(),
  /** Tasks rescheduled because a worker disconnected, timed out or failed. */
  retriedTasks: z.int(),
  /** With more than one class, the run is not bit-reproducible. */
  numericClasses: z.array(z.string()),
  /** Worker instances that disconnected before their last results were verified. Absent if none. */
  unverifiedWorkers: z.array(z.string()).optional(),
  /** Wall time from the first task to the last, excluding coordinator downtime. */
  seconds: z.number(),
  /** Total compute time on workers. */
  workerSeconds: z.number(),
  curve: z.array(curvePointSchema),
});

const sweepSummarySchema = z.object({
  /** The time during which the sweep had unfinished runs, over all starts of the coordinator. */
  wallSeconds: z.number(),
  workerSeconds: z.number(),
  steps: z.int(),
  aggregatedSteps: z.int(),
  /** The number of pseudo-labels that workers returned from `label` tasks. */
  shardedLabels: z.int(),
});

export const sweepResultsSchema = z.object({
  format: z.literal(RESULTS_FORMAT_VERSION),
  /** Totals over all sweeps that shared the directory. */
  summary: sweepSummarySchema.extend({
    /** The ids of the runs and trials with several `numericClasses`. */
    mixedRuns: z.array(z.string()).optional(),
  }),
  /** In order of completion, except that the last entry has the directory's default model. */
  runs: z.array(runResultSchema),
  /** Runs with `trial` set. Their models are not stored. */
  trials: z.array(runResultSchema),
});

export type GridSearchResult = z.infer<typeof gridSearchResultSchema>;
export type CurvePoint = z.infer<typeof curvePointSchema>;
export type RunResult = z.infer<typeof runResultSchema>;
export type RunResultFields = Omit<RunResult, "weightsSha256" | "model" | "predictions" | "losses">;
export type SweepSummary = z.infer<typeof sweepSummarySchema>;
export type SweepResults = z.infer<typeof sweepResultsSchema>;

/** Whether several numeric classes computed the run, so that its weights depend on scheduling. */
export function hasMixedNumericClasses({ numericClasses }: RunResult): boolean {
  return numericClasses.length > 1;
}
