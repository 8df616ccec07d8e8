/**
 * A structured-cloneable recipe. Building a recipe may fit a lexicon or BPE merges, which takes
 * seconds, so the coordinator builds it in a worker thread and restores it from the snapshot.
 */
import { getMethod } from "./methods/registry.js";
import type { EpochPlan, Objective, Recipe, StepUpdate } from "./recipe.js";
import type { RunInput } from "./run-plan.js";
import type { Settings } from "./settings.js";

interface EpochSnapshot extends Omit<EpochPlan, "objective" | "getStepUpdate"> {
  objective: Omit<Objective, "sampleBatches">;
  /** One for each step. Equal consecutive updates are one object, also in a structured clone. */
  updates: StepUpdate[];
}

export interface RecipeSnapshot extends Omit<Recipe, "epochs" | "getWordEmbeddingRow"> {
  epochs: EpochSnapshot[];
  /** The embedding row of each word of `input.vectors`. */
  wordRows: Map<string, number | undefined>;
}

export function buildRecipe(input: RunInput): Recipe {
  return getMethod(input.method).createRecipe(input, input.settings as Settings);
}

export function createRecipeSnapshot(input: RunInput): RecipeSnapshot {
  const { epochs, getWordEmbeddingRow, ...data } = buildRecipe(input);
  return {
    ...data,
    epochs: epochs.map((epoch) => {
      const objective = { ...epoch.objective, sampleBatches: undefined };
      const { steps, pseudoLabels } = epoch;
      return { objective, steps, pseudoLabels, updates: listUpdates(epoch) };
    }),
    wordRows: new Map(input.vectors?.map(([word]) => [word, getWordEmbeddingRow(word)])),
  };
}

/** Batches are not in the snapshot: the first call for one builds the recipe from `input`. */
export function restoreRecipe(input: RunInput, snapshot: RecipeSnapshot): Recipe {
  const { epochs, wordRows, ...data } = snapshot;
  let builtRecipe: Recipe | undefined;
  return {
    ...data,
    epochs: epochs.map(({ objective, updates, ...epoch }, index) => ({
      ...epoch,
      objective: {
        ...objective,
        sampleBatches: (...args) =>
          (builtRecipe ??= buildRecipe(input)).epochs[index].objective.sampleBatches(...args),
      },
      getStepUpdate: (stepInEpoch) => updates[stepInEpoch],
    })),
    getWordEmbeddingRow: (word) => wordRows.get(word),
  };
}

function listUpdates(epoch: EpochPlan): StepUpdate[] {
  const updates: StepUpdate[] = [];
  for (let step = 0; step < epoch.steps; step++) {
    const [update, previous] = [epoch.getStepUpdate(step), updates.at(-1)];
    const isRepeat =
      previous?.rate === update.rate &&
      previous.weight === update.weight &&
      previous.emaDecay === update.emaDecay;
    updates.push(isRepeat ? previous : update);
  }
  return updates;
}
