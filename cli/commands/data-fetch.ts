import {
  fetchBenchmarks,
  type LoadDatasetOptions,
} from "../../datasets/benchmarks/load-dataset.js";
import { PAPER_TABLES } from "../../datasets/benchmarks/published-results.js";
import { printStdout } from "../output/print.js";

export async function run(datasets: string[], flags: LoadDatasetOptions): Promise<void> {
  const names = datasets.length > 0 ? datasets : Object.keys(PAPER_TABLES);
  const directory = await fetchBenchmarks(names, flags);
  printStdout(`Downloaded and verified in ${directory}: ${names.join(", ")}`);
}
