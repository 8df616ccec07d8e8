import { expect, test } from "vitest";
import { METHOD_NAMES } from "../../training/methods/registry.js";
import { filterByGroups } from "../../parser/models/parameters.js";
import { createTinyRunPlan, trainUntilStep } from "./run-fixtures.js";

test.each(METHOD_NAMES)("%s counts Adam's updates for each parameter", (method) => {
  const run = createTinyRunPlan(method, method === "setnet-plus" ? {} : { optimizer: "adam" });
  const { beta1, beta2 } = run.recipe.optimizer;
  const updateCounts = new Map();
  for (let step = 0; step < run.totalSteps; step++) {
    const ranges = run.getLearningRates(step);
    const { parameterGroups } = run.getEpoch(step).plan.objective;
    for (const parameter of filterByGroups(run.layout.student, parameterGroups)) {
      const count = (updateCounts.get(parameter) ?? 0) + 1;
      updateCounts.set(parameter, count);
      const correction = Math.sqrt(1 - beta2 ** count) / (1 - beta1 ** count);
      const range = ranges.find(
        ({ start, end }) => start <= parameter.start && parameter.end <= end,
      );
      expect(range.rate).toBeCloseTo(run.getStepSchedule(step).rate * correction, 9);
    }
  }
});

test("Adam's first update of an auxiliary decoder has the size of the learning rate", async () => {
  const run = createTinyRunPlan("setnet-ell", { optimizer: "adam" });
  const step = run.epochs.find(({ objective }) => objective === "entity-lexicon").steps.start;
  expect(step).toBeGreaterThan(0);
  const ranges = filterByGroups(run.layout.student, ["0.ell"]);
  const { trainer } = await trainUntilStep(run, step);
  const before = await trainer.readState(ranges);
  trainer.trainStep(step, undefined);
  const after = await trainer.readState(ranges);
  trainer.dispose();
  const largestChange = Math.max(...after.map((value, index) => Math.abs(value - before[index])));
  expect(largestChange / run.getStepSchedule(step).rate).toBeCloseTo(1, 2);
});
