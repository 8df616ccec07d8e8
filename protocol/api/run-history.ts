/** A run's training history, as stored in `losses.json` and plotted by the dashboard. */
import * as z from "zod";
import type { CurvePoint, RunResult } from "./results.js";
import type { SettingValues } from "./sweep.js";

const epochStatsSchema = z.object({
  /** The epoch's first step. */
  step: z.int(),
  objective: z.string(),
  /** Mean loss per example. Absent if the epoch has processed no examples. */
  loss: z.number().optional(),
  /** The learning rate and, if it ramps, the unsupervised loss weight ω, at the first step. */
  rate: z.number().optional(),
  weight: z.number().optional(),
});

/** Pseudo-label statistics of one teacher version. Fractions are of distinct corpus utterances. */
export const pseudoLabelStatsSchema = z.object({
  version: z.int(),
  step: z.int(),
  /** Fraction with a pseudo-label. */
  labelled: z.number(),
  /** Fraction whose label differs from the previous version's. Absent for the first version. */
  changed: z.number().optional(),
  /** Samples of changed labels (any labels, for the first version). An empty form means no label. */
  examples: z.array(
    z.object({ utterance: z.string(), before: z.string().optional(), after: z.string() }),
  ),
});

export const runHistorySchema = z.object({
  epochs: z.array(epochStatsSchema),
  teachers: z.array(pseudoLabelStatsSchema),
});

export type PseudoLabelStats = z.infer<typeof pseudoLabelStatsSchema>;
export type RunHistory = z.infer<typeof runHistorySchema>;

export interface RunDetail extends RunHistory {
  /** Every setting that the method reads. */
  settings: SettingValues;
  curve: CurvePoint[];
  /** Present once the run has finished. */
  result?: RunResult;
}
