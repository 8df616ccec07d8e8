/** Validates a task result against its task before it is committed. */
import { areAllFinite } from "../../common/float-arrays.js";
import { sum } from "../../common/math.js";
import { sumRangeLengths } from "../../common/range.js";
import { UNCERTAINTY_FEATURES } from "../../parser/confidence.js";
import type { Tokens } from "../../parser/tokens.js";
import type { EpochLoss, TaskOutput, TaskSpec } from "../../protocol/wire/messages.js";
import type { RunPlan } from "../../training/run-plan.js";

export interface TaskResult {
  output: TaskOutput;
  floats: Float32Array;
  numericClass: string;
}

/** Returns an error message if the result is invalid. `utterances` are the batches of a `parse` task. */
export function validateTaskResult(
  plan: RunPlan,
  { operation, step, range }: TaskSpec,
  utterances: Tokens[][] | undefined,
  { output, floats }: TaskResult,
): string | undefined {
  const formatMismatch = (field: string, expected: unknown, actual: unknown): string =>
    `invalid ${operation.kind} result: expected ${field} to be ${expected}, got ${actual}`;
  const checkEqual = <Value>(field: string, expected: Value, actual: Value): string | undefined =>
    actual === expected ? undefined : formatMismatch(field, expected, actual);
  const checkRange = (
    field: string,
    min: number,
    max: number,
    values: number[],
  ): string | undefined => {
    const actual = values.find((value) => value < min || value > max);
    return actual === undefined ? undefined : formatMismatch(field, `in [${min}, ${max}]`, actual);
  };
  const checkFinite = (values: number[]): string | undefined =>
    values.every(Number.isFinite) && areAllFinite(floats)
      ? undefined
      : `training diverged from step ${step}: its values are no longer finite. Try a lower rate`;
  const checkUpdate = (size: number, end: number, losses: EpochLoss[]): string | undefined =>
    checkEqual("floats.length", size, floats.length) ??
    checkRange(
      "losses[].step",
      step,
      end - 1,
      losses.map((loss) => loss.step),
    ) ??
    checkFinite(losses.map((loss) => loss.sum));

  if (output.kind !== operation.kind) return formatMismatch("kind", operation.kind, output.kind);
  switch (output.kind) {
    case "train":
      return (
        checkRange("end", range.start + 1, range.end, [output.end]) ??
        checkUpdate(plan.stateSize, output.end, output.losses)
      );
    case "gradient":
      return checkUpdate(
        sumRangeLengths(plan.getEpoch(step).updatedRanges),
        step + 1,
        output.losses,
      );
    case "verify":
      return undefined;
    case "label": {
      const { labels, version } = output;
      const labelCount = sum(plan.labelBatchSizes.slice(range.start, range.end));
      const tokenIds = labels.flatMap(({ tokens }) => tokens);
      return (
        checkEqual("the teacher version", plan.getEpoch(step).teacherVersion, version) ??
        checkEqual("labels.length", labelCount, labels.length) ??
        checkRange("labels[].tokens", 0, plan.targetVocabularySize - 1, tokenIds) ??
        checkFinite(labels.map(({ confidence }) => confidence))
      );
    }
    case "parse": {
      const features = output.parses.map(({ doubts }) => doubts);
      const invalid = features.find(({ length }) => length !== UNCERTAINTY_FEATURES.length);
      return (
        checkEqual("parses.length", utterances?.flat().length, features.length) ??
        (invalid && formatMismatch("doubts.length", UNCERTAINTY_FEATURES.length, invalid.length)) ??
        checkFinite(features.flat())
      );
    }
  }
}
