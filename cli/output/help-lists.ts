import { PRESETS } from "../../experiments/sweep-file/presets.js";
import { DATASET_NAMES } from "../../datasets/benchmarks/registry.js";
import { METHOD_NAMES } from "../../training/methods/registry.js";
import { MODEL_NAMES } from "../../parser/models/registry.js";
import { formatTable } from "../../common/text-table.js";

const HELP_LISTS = {
  Presets: [...PRESETS.keys()],
  Datasets: DATASET_NAMES,
  Methods: METHOD_NAMES,
  Models: MODEL_NAMES,
};

export type HelpListName = keyof typeof HELP_LISTS;

/** Formats the valid names of each list, for a command's help text. */
export function formatHelpLists(lists: HelpListName[]): string {
  return formatTable(lists.map((list) => [`${list}:`, HELP_LISTS[list].join(", ")]));
}
