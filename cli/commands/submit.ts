import { connectToCoordinator } from "../../coordinator/admin-client.js";
import type { SweepFlags } from "../../experiments/sweep-file/flags.js";
import { formatCount } from "../../common/format.js";
import { printStderr, printStdout } from "../output/print.js";
import { loadSweepArgument } from "../hints/sweep-argument.js";

export async function run(
  source: string | undefined,
  flags: SweepFlags & { out: string },
): Promise<void> {
  const sweep = await loadSweepArgument(source, { ...flags, onNotice: printStderr });
  const coordinator = await connectToCoordinator(flags.out);
  const { name, runs, finishedRuns, folder } = await coordinator.submitSweep(sweep);
  printStdout(`Sweep ${name}: ${formatCount(runs, "run")}, ${finishedRuns} finished, in ${folder}`);
}
