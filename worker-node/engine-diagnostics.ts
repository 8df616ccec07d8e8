/** Probes each engine and GPU in a subprocess, because a broken driver can crash or hang a process. */
import { fork } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { ENGINE_CHOICES } from "../kernels/node/select-engine.js";
import { isGpuEngine, planWorkers } from "./device-assignment.js";
import type { EngineRequest } from "../kernels/node/engine-request.js";

const PROBE_TIMEOUT_MS = 120_000;

export interface ProbeResult {
  works: boolean;
  /** The device or library in use, or the error with a hint. */
  detail: string;
  /** Mean duration of a training step. */
  msPerStep?: number;
}

export type DiagnosticReport = EngineRequest & ProbeResult;

/** Probes run sequentially, so that they do not distort each other's timings. */
export async function* probeEngines(): AsyncGenerator<DiagnosticReport> {
  for (const engine of ENGINE_CHOICES.filter((choice) => choice !== "auto")) {
    for (const request of isGpuEngine(engine) ? await planWorkers(engine) : [{ engine }]) {
      yield { ...request, ...(await probeInSubprocess(request)) };
    }
  }
}

async function probeInSubprocess(request: EngineRequest): Promise<ProbeResult> {
  const script = createRequire(import.meta.url).resolve("#dist/worker-node/engine-probe.js");
  const child = fork(script, [JSON.stringify(request)], {
    execArgv: [],
    stdio: ["ignore", "ignore", "ignore", "ipc"],
    timeout: PROBE_TIMEOUT_MS,
    killSignal: "SIGKILL",
  });
  let result: ProbeResult | undefined;
  child.on("message", (message: ProbeResult) => (result = message));
  const [code, signal] = await once(child, "close");
  const outcome = child.killed ? "hung" : `crashed (${signal ?? `exit code ${code}`})`;
  const hint = `\`setnet worker --engine ${request.engine}\` shows what it prints`;
  return result ?? { works: false, detail: `it ${outcome}: ${hint}` };
}
