import { getRangeLength, sumRangeLengths } from "../../common/range.js";
import type { TaskSpec } from "../../protocol/wire/messages.js";
import {
  computeFlopsForSteps,
  getOverlappingEpochs,
  type SchedulablePlan,
} from "../../training/plan-queries.js";
import type { TaskCost } from "./scheduler-state.js";

/** The plan has no FLOP estimate for parsing, so a batch counts as this many training steps until measured. */
const STEPS_PER_PARSE_BATCH = 2;

export function estimateTaskCost(
  plan: SchedulablePlan,
  { operation, step, range }: TaskSpec,
): TaskCost {
  const getBatchedCost = (batchFlops: number): TaskCost => ({
    key: operation.kind,
    flops: batchFlops * getRangeLength(range),
    longestStepFlops: batchFlops,
    resultFloatCount: 0,
  });
  switch (operation.kind) {
    case "train":
      return {
        key: "",
        flops: computeFlopsForSteps(plan, range),
        longestStepFlops: Math.max(
          ...getOverlappingEpochs(plan, range).map((epoch) => epoch.stepFlops),
        ),
        resultFloatCount: plan.stateSize,
      };
    case "gradient":
    case "verify": {
      const epoch = plan.getEpoch(operation.kind === "verify" ? operation.batchStep : step);
      const flops = (epoch.stepFlops * getRangeLength(range)) / epoch.shardsPerStep;
      const resultFloatCount =
        operation.kind === "verify" ? 0 : sumRangeLengths(epoch.updatedRanges);
      return { key: epoch.objective, flops, longestStepFlops: flops, resultFloatCount };
    }
    case "label":
      return getBatchedCost(plan.pseudoLabelFlops / Math.max(1, plan.labelBatchSizes.length));
    case "parse":
      return getBatchedCost(STEPS_PER_PARSE_BATCH * plan.epochs[0].stepFlops);
  }
}
