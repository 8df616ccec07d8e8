/** Subprocess entry point: benchmarks the `EngineRequest` in argv[2], and sends a `ProbeResult` over IPC. */
import { createDemoDataset } from "../datasets/benchmarks/demo/dataset.js";
import type { Engine } from "../kernels/engine.js";
import { createRunPlan } from "../training/create-run-plan.js";
import { prepareRunInput } from "../training/prepare-run-input.js";
import { getErrorMessage } from "../common/errors.js";
import { createRequestedEngine } from "../kernels/node/engine-request.js";
import type { ProbeResult } from "./engine-diagnostics.js";

/** The size of the paper's models. */
const PROBE_SETTINGS = { hidden: 200, embedding: 100, batch: 20 };
const WARM_UP_MS = 300;
const MEASURE_MS = 700;

async function measureMsPerStep(engine: Engine): Promise<number> {
  const request = { labeled: 200, method: "supervised", seed: 1, set: PROBE_SETTINGS };
  const plan = createRunPlan(prepareRunInput(createDemoDataset(), request));
  const trainer = plan.createTrainer(engine);
  trainer.writeState(plan.createInitialState());
  let step = 0;
  async function measureSteps(durationMs: number): Promise<number> {
    const [firstStep, startedAt] = [step, performance.now()];
    do {
      trainer.trainStep(step++ % plan.totalSteps, undefined);
      await engine.waitForQueueCapacity?.();
    } while (performance.now() - startedAt < durationMs);
    // The read waits for the GPU's queued steps.
    await trainer.readAndResetLoss();
    return (performance.now() - startedAt) / (step - firstStep);
  }
  await measureSteps(WARM_UP_MS);
  return measureSteps(MEASURE_MS);
}

async function probeEngine(): Promise<ProbeResult> {
  try {
    const { engine, reason } = await createRequestedEngine(JSON.parse(process.argv[2]));
    return { works: true, detail: reason, msPerStep: await measureMsPerStep(engine) };
  } catch (error) {
    return { works: false, detail: getErrorMessage(error).replace(/^\w+ is unavailable: /, "") };
  }
}

process.send?.(await probeEngine(), () => process.exit());
