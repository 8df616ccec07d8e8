import {
  ABLATION_SETTING,
  PAPER_TABLES,
  PAPER_ABLATIONS,
} from "../../datasets/benchmarks/published-results.js";
import { MSPARS_PRESETS } from "./mspars-presets.js";
import type { SweepGrid, SweepConfig } from "./schema.js";

const SEEDS = [1, 2, 3];

/** The methods in the paper's figures 4 and 5. */
const LEARNING_CURVE_METHODS = ["supervised", "auto-encoder", "setnet-ell", "setnet-tg"];
const LEARNING_CURVE_POINT_COUNT = 30;

/** A run for each cell of tables 2 to 4. ATIS takes most of the time, so it gets one seed. */
const PAPER_TABLE_GRIDS = Object.entries(PAPER_TABLES).flatMap(([dataset, { labeled, methods }]) =>
  Object.entries(methods).flatMap(([method, accuracies]) =>
    labeled.slice(0, accuracies.length).map((size): SweepGrid => {
      const hasLearningCurve =
        dataset === ABLATION_SETTING.dataset &&
        size === ABLATION_SETTING.labeled &&
        LEARNING_CURVE_METHODS.includes(method);
      return {
        dataset: [dataset],
        labeled: [size],
        method: [method],
        seed: dataset === "atis" ? [1] : SEEDS,
        set: hasLearningCurve ? { probes: [LEARNING_CURVE_POINT_COUNT] } : {},
      };
    }),
  ),
);

export const PRESETS = new Map<string, SweepConfig>([
  [
    "demo",
    {
      dataset: ["demo"],
      labeled: [30, 40, 50, 60, 70, 80, 100, 120, 140, 160, 200, 250, 300],
      method: ["supervised", "setnet"],
    },
  ],
  [
    "paper",
    {
      method: ["setnet"],
      // The 13 settings: every size short of a whole training set.
      grids: Object.entries(PAPER_TABLES).map(([dataset, { labeled }]) => ({
        dataset: [dataset],
        labeled: labeled.slice(0, -1),
      })),
    },
  ],
  [
    "paper-full",
    {
      seed: SEEDS,
      grids: [
        ...PAPER_TABLE_GRIDS,
        ...PAPER_ABLATIONS.map(({ method, setting, values }) => ({
          dataset: [ABLATION_SETTING.dataset],
          labeled: [ABLATION_SETTING.labeled],
          method: [method],
          set: { [setting]: values },
        })),
      ],
    },
  ],
  [
    "plus",
    {
      method: ["setnet-plus"],
      seed: SEEDS,
      grids: Object.entries(PAPER_TABLES).map(([dataset, { labeled }]) => ({
        dataset: [dataset],
        labeled,
      })),
    },
  ],
  ...MSPARS_PRESETS,
]);
