import { createHash } from "node:crypto";
import type { RecipeRunPlan } from "../../training/create-run-plan.js";

/**
 * Hashes what gives a checkpoint's floats, step and labels their meaning. A run's id covers only its
 * input, from which another version of setnet may derive another vocabulary, layout or schedule.
 */
export function hashPlan({ recipe, layout, epochs, corpus, stateSize }: RecipeRunPlan): string {
  const plan = [
    recipe.modelConfig.coding,
    layout.student.map(({ name, rows, cols }) => [name, rows, cols]),
    stateSize,
    epochs.map(({ objective, steps, teacherVersion }) => [objective, steps.end, teacherVersion]),
    corpus.inverseIndices,
    corpus.batches.map((batch) => batch.length),
  ];
  return createHash("sha256").update(JSON.stringify(plan)).digest("hex");
}
