/** Barriers: the steps at which training waits for evaluation or pseudo-labeling. */
import type { TaskOperation } from "../../protocol/wire/messages.js";
import type { SchedulablePlan } from "../../training/plan-queries.js";
import type { Epoch } from "../../training/run-plan.js";

export interface RunPosition {
  step: number;
  /** The teacher version of the current pseudo-labels, or 0. */
  teacherVersion: number;
  /** The last step at which the student and the teacher were evaluated. */
  lastEvalStep?: number;
}

const EVAL_OPERATIONS: TaskOperation[] = [
  { kind: "parse", role: "student" },
  { kind: "parse", role: "teacher" },
];

/** True if the coordinator needs the state at the epoch's start, so that no lease may cross it. */
export function isBarrierEpoch(epoch: Epoch): boolean {
  return epoch.refreshesPseudoLabels || epoch.evaluatesAtStart;
}

/** The operations to complete, in order, before training continues from this position. */
export function getPendingDecodeOperations(
  plan: SchedulablePlan,
  { step, teacherVersion, lastEvalStep }: RunPosition,
): TaskOperation[] {
  const evaluations = lastEvalStep === step ? [] : EVAL_OPERATIONS;
  if (step === plan.totalSteps)
    return [...(plan.evaluatesAtEnd ? evaluations : []), { kind: "parse", role: "final" }];
  const epoch = plan.getEpoch(step);
  if (step !== epoch.steps.start) return [];
  const operations = epoch.evaluatesAtStart ? [...evaluations] : [];
  if (epoch.refreshesPseudoLabels && teacherVersion !== epoch.teacherVersion) {
    operations.push({ kind: "label", version: epoch.teacherVersion });
  }
  return operations;
}
