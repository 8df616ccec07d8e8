import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { METHOD_NAMES } from "../../training/methods/registry.js";
import { MODEL_NAMES } from "../../parser/models/registry.js";
import { filterByGroups, assignOffsets } from "../../parser/models/parameters.js";
import { partitionShards } from "../../training/gradient-reduction-tree.js";
import { CPU_ENGINES, reproducibleEngine } from "../kernels/cpu-engines.js";
import { createFakePseudoLabels, createTinyRunPlan } from "./run-fixtures.js";

function getFirstEpochPerObjective(run) {
  return [...new Map(run.epochs.toReversed().map((epoch) => [epoch.objective, epoch])).values()];
}

const CASES = MODEL_NAMES.flatMap((model) => METHOD_NAMES.map((method) => [method, model]));

describe.each(CASES)("%s on the %s", (method, model) => {
  test("every parameter's gradient agrees with finite differences", async () => {
    const run = createTinyRunPlan(method, { model });
    const trainer = run.createTrainer(reproducibleEngine);
    // Scale up the initial weights, so that no gradient is lost in the rounding of the loss.
    const state = run
      .createInitialState()
      .map((value) => (Math.abs(value) < 0.08 ? 6 * value : value));
    // A large step crosses ReLU kinks, and a small one is dominated by rounding error.
    const [epsilon, digits] = model === "lstm" ? [0.02, 1.5] : [0.003, 1];
    for (const epoch of getFirstEpochPerObjective(run)) {
      const labels = createFakePseudoLabels(run, epoch.teacherVersion);
      const evaluate = async (values) => {
        trainer.writeState(values);
        const gradient = await trainer.computeGradient(
          epoch.steps.start,
          { start: 0, end: 1 },
          labels,
        );
        return { gradient, loss: (await trainer.readAndResetLoss()).sum };
      };
      const { gradient } = await evaluate(state);
      const parameters = filterByGroups(run.layout.student, epoch.plan.objective.parameterGroups);
      for (const [i, packed] of assignOffsets(parameters).entries()) {
        const slice = gradient.subarray(packed.start, packed.end);
        const norm = Math.hypot(...slice);
        const evaluateAtOffset = (distance) => {
          const values = state.slice();
          slice.forEach((g, j) => (values[parameters[i].start + j] += (distance * g) / norm));
          return evaluate(values);
        };
        const slope =
          ((await evaluateAtOffset(epsilon)).loss - (await evaluateAtOffset(-epsilon)).loss) /
          (2 * epsilon);
        expect(slope / norm, `${epoch.objective} ${packed.name}`).toBeCloseTo(1, digits);
      }
    }
    trainer.dispose();
  });
});

describe.for(CPU_ENGINES)("$name", ({ engine }) => {
  test.skipIf(!engine)("a step is bit-identical however its shards are partitioned", async () => {
    const arbitraries = [
      fc.constantFrom(...CASES),
      fc.integer({ min: 1, max: 5 }),
      fc.integer({ min: 1, max: 9 }),
      fc.nat(),
    ];
    const property = fc.asyncProperty(
      ...arbitraries,
      async ([method, model], shardSize, partCount, stepSeed) => {
        const run = createTinyRunPlan(method, { model, shardSize });
        const step = stepSeed % run.totalSteps;
        const { teacherVersion, shardsPerStep } = run.getEpoch(step);
        const labels = createFakePseudoLabels(run, teacherVersion);
        const [worker, coordinator] = [
          run.createTrainer(engine),
          run.createTrainer(reproducibleEngine),
        ];
        for (const trainer of [worker, coordinator]) trainer.writeState(run.createInitialState());
        const sums = [];
        for (const shards of partitionShards(shardsPerStep, partCount).reverse()) {
          sums.push({ shards, gradient: await worker.computeGradient(step, shards, labels) });
        }
        coordinator.applyGradients(step, sums);
        worker.trainStep(step, labels);
        const [split, whole] = [await coordinator.readState(), await worker.readState()];
        expect(Buffer.from(split.buffer).equals(Buffer.from(whole.buffer))).toBe(true);
        expect(Buffer.from(run.createInitialState().buffer).equals(Buffer.from(whole.buffer))).toBe(
          false,
        );
        for (const trainer of [worker, coordinator]) trainer.dispose();
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 35 });
  });
});
