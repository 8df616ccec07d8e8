import { atis } from "./atis.js";
import { geo } from "./geo.js";
import { jobs } from "./jobs.js";
import { demo } from "./demo/dataset.js";
import { mspars, msparsFull } from "./mspars.js";
import type { BenchmarkDefinition } from "./definition.js";

export const DATASETS: ReadonlyMap<string, BenchmarkDefinition> = new Map([
  ["demo", demo],
  ["geo", geo],
  ["jobs", jobs],
  ["atis", atis],
  ["mspars", mspars],
  ["mspars-full", msparsFull],
]);

export const DATASET_NAMES = [...DATASETS.keys()];
