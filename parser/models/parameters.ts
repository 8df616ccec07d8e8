/** The layout of named parameters in a flat buffer. A dotted name prefix is a parameter group. */
import type { Range } from "../../common/range.js";
import type { Tensor } from "../../kernels/tensor.js";

export interface ParameterSpec {
  name: string;
  rows: number;
  cols: number;
  /** Initial values are uniform in `initMean` ± `initRange`. */
  initRange: number;
  initMean?: number;
  /** The name of a parameter whose initial values it copies. */
  initFrom?: string;
}

export type ParameterSlice = ParameterSpec & Range;

export type WeightLookup = (name: string) => Tensor;

export function addNamePrefix(group: string, parameters: ParameterSpec[]): ParameterSpec[] {
  return parameters.map((parameter) => ({ ...parameter, name: `${group}.${parameter.name}` }));
}

export function assignOffsets(parameters: readonly ParameterSpec[], from = 0): ParameterSlice[] {
  let end = from;
  return parameters.map((parameter) => {
    const start = end;
    end += parameter.rows * parameter.cols;
    return { ...parameter, start, end };
  });
}

export function filterByGroups<T extends ParameterSpec>(
  parameters: T[],
  groups: readonly string[],
): T[] {
  return parameters.filter(({ name }) =>
    groups.some((group) => name === group || name.startsWith(`${group}.`)),
  );
}

export function createWeightLookup(tensors: Iterable<readonly [string, Tensor]>): WeightLookup {
  const byName = new Map(tensors);
  return (name) => {
    const tensor = byName.get(name);
    if (!tensor) throw new Error(`Unknown parameter name: ${name}`);
    return tensor;
  };
}
