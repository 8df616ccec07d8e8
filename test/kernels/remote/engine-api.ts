/** The calls that tests make on an engine in another process or a browser tab. */
import type { Engine } from "../../../kernels/engine.js";
import { runSelfTest } from "../../../kernels/self-test.js";
import { createRunPlan } from "../../../training/create-run-plan.js";
import type { PseudoLabelSet, RunInput } from "../../../training/run-plan.js";
import { OPERATION_CASES } from "../operation-cases.js";
import { type CaseSampling, type MemoryPlacement, runCase } from "../case-runner.js";
import { LARGE_CASES } from "../large-cases.js";

export function createEngineApi(engine: Engine, reason = "") {
  return {
    describe: async () => ({ name: engine.name, reason }),
    runSelfTest: () => runSelfTest(engine),
    runCase: (name: string, sampling: CaseSampling, placement?: MemoryPlacement) =>
      runCase(engine, OPERATION_CASES[name] ?? LARGE_CASES[name], sampling, placement),

    /** The loss of each of the run's steps, under the given labels. */
    async train(input: RunInput, labels: PseudoLabelSet) {
      const run = createRunPlan(input);
      const trainer = run.createTrainer(engine);
      trainer.writeState(run.createInitialState());
      const losses = [];
      for (let step = 0; step < run.totalSteps; step++) {
        trainer.trainStep(step, { ...labels, version: run.getEpoch(step).teacherVersion });
        losses.push((await trainer.readAndResetLoss()).sum);
      }
      trainer.dispose();
      return losses;
    },

    /** Whether timers, such as heartbeats, fire between consecutive reads. */
    async yieldsToEventLoop() {
      let fired = false;
      setTimeout(() => (fired = true));
      const tensor = engine.allocate(1, 1);
      for (let reads = 0; reads < 5000 && !fired; reads++) await engine.read(tensor);
      engine.release(tensor);
      return fired;
    },

    async parse(input: RunInput, state: Float32Array, utterances: string[][]) {
      const trainer = createRunPlan(input).createTrainer(engine);
      trainer.writeState(state);
      const parses = await trainer.parse(utterances, "student");
      trainer.dispose();
      return parses;
    },
  };
}

export type EngineApi = ReturnType<typeof createEngineApi>;
