/** Compares a teacher version's pseudo-labels with those of the previous version. */
import { splitEvenly, arange } from "../../common/collections.js";
import type { PseudoLabelSet, RunPlan } from "../../training/run-plan.js";
import type { PseudoLabelStats } from "../../protocol/api/run-history.js";

const SAMPLE_COUNT = 3;

export function computePseudoLabelStats(
  plan: Pick<RunPlan, "decodePseudoLabel">,
  step: number,
  previous: PseudoLabelSet | undefined,
  { version, labels }: PseudoLabelSet,
): PseudoLabelStats {
  const indices = arange(labels.length);
  const changed = indices.filter(
    (index) => labels[index].tokens.join() !== (previous?.labels[index].tokens.join() ?? ""),
  );
  const getFraction = ({ length }: number[]): number => length / Math.max(1, indices.length);
  // The corpus is sorted by length, so these range from short to long.
  const sampleIndices = splitEvenly(changed, Math.min(SAMPLE_COUNT, changed.length)).map(
    (group) => group[group.length >> 1],
  );
  return {
    version,
    step,
    labelled: getFraction(indices.filter((index) => labels[index].tokens.length > 0)),
    changed: previous && getFraction(changed),
    examples: sampleIndices.map((index) => {
      const { utterance, form } = plan.decodePseudoLabel(index, labels[index]);
      return {
        utterance: utterance.join(" "),
        before: previous && plan.decodePseudoLabel(index, previous.labels[index]).form.join(" "),
        after: form.join(" "),
      };
    }),
  };
}
