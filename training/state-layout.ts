/** Offsets in a run's flat state: weights, optimizer moments, EMA teacher, checkpoint average. */
import { sumRangeLengths } from "../common/range.js";
import { assignOffsets, filterByGroups, type ParameterSlice } from "../parser/models/parameters.js";
import { listInferenceParameters } from "../parser/models/registry.js";
import type { Recipe } from "./recipe.js";
import type { ModelRole } from "./run-plan.js";

export class StateLayout {
  readonly student: ParameterSlice[];
  /** A weight's second moment is at this offset from it, and Adam's first moment at twice this. */
  readonly weightCount: number;
  /** Each EMA parameter of the teacher, with the student parameter that it tracks. */
  readonly emaPairs: { teacher: ParameterSlice; student: ParameterSlice }[];
  /** Each parameter of the checkpoint average, with the one that it averages. Empty if off. */
  readonly checkpointAverages: { mean: ParameterSlice; source: ParameterSlice }[];
  readonly size: number;
  private readonly inferenceParameters: ParameterSlice[];

  constructor(
    private readonly recipe: Recipe,
    averagesCheckpoints: boolean,
  ) {
    const inference = listInferenceParameters(recipe.modelConfig.architecture);
    this.student = assignOffsets([...inference, ...recipe.auxiliaryParameters]);
    this.inferenceParameters = this.student.slice(0, inference.length);
    this.weightCount = sumRangeLengths(this.student);
    const teacherStart = this.weightCount * (recipe.optimizer.beta1 === undefined ? 2 : 3);
    const tracked = filterByGroups(this.student, recipe.teacherGroups);
    this.emaPairs = assignOffsets(tracked, teacherStart).map((teacher, i) => ({
      teacher,
      student: tracked[i],
    }));
    const meanStart = teacherStart + sumRangeLengths(tracked);
    const exported = averagesCheckpoints ? this.getParameters(recipe.exportedRole) : [];
    this.checkpointAverages = assignOffsets(exported, meanStart).map((mean, i) => ({
      mean,
      source: exported[i],
    }));
    this.size = meanStart + sumRangeLengths(exported);
  }

  /** The inference parameters of `role`. */
  getParameters(role: ModelRole): ParameterSlice[] {
    if (role === "final" && this.checkpointAverages.length > 0)
      return this.checkpointAverages.map(({ mean }) => mean);
    if ((role === "final" ? this.recipe.exportedRole : role) === "student")
      return this.inferenceParameters;
    return this.inferenceParameters.map(
      (parameter) =>
        this.emaPairs.find(({ student }) => student === parameter)?.teacher ?? parameter,
    );
  }
}
