import { availableParallelism } from "node:os";
import { probeEngines, type DiagnosticReport } from "../../worker-node/engine-diagnostics.js";
import { OperationalError } from "../../common/errors.js";
import { formatCount } from "../../common/format.js";
import { printStdout, printJson } from "../output/print.js";

export async function run({ json }: { json?: boolean }): Promise<void> {
  const { version: node, platform, arch } = process;
  const cores = availableParallelism();
  if (!json) printStdout(`Node ${node} on ${platform} ${arch}, ${formatCount(cores, "core")}\n`);
  const engines: DiagnosticReport[] = [];
  for await (const report of probeEngines()) {
    engines.push(report);
    if (!json)
      printStdout(`${formatEngineName(report)}: ${formatProbeResult(report)}\n  ${report.detail}`);
  }
  if (json) printJson({ node, platform, arch, cores, engines });

  const [fastest] = engines
    .filter(({ works }) => works)
    .sort((a, b) => a.msPerStep! - b.msPerStep!);
  if (!fastest) throw new OperationalError("No engine works here.");
  if (json) return;
  printStdout(
    `\nThe fastest is ${formatEngineName(fastest)}. A step trains an LSTM of 200 units on 20 demo pairs.`,
  );
}

function formatEngineName({ engine, gpu }: DiagnosticReport): string {
  return gpu === undefined ? engine : `${engine} on GPU ${gpu}`;
}

function formatProbeResult({ works, msPerStep }: DiagnosticReport): string {
  return works ? `works, ${msPerStep!.toFixed(1)} ms a step` : "does not work";
}
