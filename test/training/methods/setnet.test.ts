import { describe, expect, test } from "vitest";
import { computeRampWeight } from "../../../training/methods/epoch-schedule.js";
import { createFakePseudoLabels, createTinyRunPlan, trainUntilStep } from "../run-fixtures.js";

const listGroups = (parameters) => [...new Set(parameters.map(({ name }) => name.split(".")[1]))];

/** Trains one step of `objective`, and returns the parameter groups that changed. */
async function trainOneStep(run, objective) {
  const { steps, teacherVersion } = run.epochs.findLast((epoch) => epoch.objective === objective);
  const { trainer } = await trainUntilStep(run, steps.start);
  const before = await trainer.readState();
  trainer.trainStep(steps.start, createFakePseudoLabels(run, teacherVersion));
  const after = await trainer.readState();
  const isChanged = ({ start, end }) =>
    after.subarray(start, end).some((value, i) => value !== before[start + i]);
  const listChangedGroups = (parameters) => listGroups(parameters.filter(isChanged));
  const teacher = listChangedGroups(run.layout.emaPairs.map((pair) => pair.teacher));
  return { before, after, student: listChangedGroups(run.layout.student), teacher };
}

describe("a step of SETNet", () => {
  const run = createTinyRunPlan("setnet", { emaDecay: 0.8 });

  test("on labeled pairs does not update the ELL decoder", async () => {
    const { student, teacher } = await trainOneStep(run, "parse");
    expect(student).toEqual(["encoder", "source", "target", "parser"]);
    expect(teacher).toEqual(["target", "parser"]);
  });

  test("of ELL changes only the encoder, the shared target embedding and the ELL decoder", async () => {
    const { student, teacher } = await trainOneStep(run, "entity-lexicon");
    expect(student).toEqual(["encoder", "source", "target", "ell"]);
    expect(teacher).toEqual([]);
  });

  test("of TG changes only the parsing decoder and the teacher", async () => {
    const { student, teacher } = await trainOneStep(run, "target-generation");
    expect(student).toEqual(["parser"]);
    expect(teacher).toEqual(["target", "parser"]);
  });

  test.each(["parse", "target-generation"])(
    "of %s moves the teacher by equation 1",
    async (name) => {
      const { before, after } = await trainOneStep(run, name);
      let maxError = 0;
      for (const { teacher, student } of run.layout.emaPairs) {
        for (let i = 0; i < teacher.end - teacher.start; i++) {
          const expected = 0.8 * before[teacher.start + i] + 0.2 * after[student.start + i];
          maxError = Math.max(maxError, Math.abs(after[teacher.start + i] - expected));
        }
      }
      expect(maxError).toBeLessThan(1e-7);
    },
  );

  test("rejects pseudo-labels of another teacher version", async () => {
    const { steps, teacherVersion } = run.epochs.find((epoch) => epoch.refreshesPseudoLabels);
    const { trainer } = await trainUntilStep(run, 0);
    const stale = createFakePseudoLabels(run, teacherVersion + 1);
    expect(() => trainer.trainStep(steps.start, stale)).toThrow(/expected labels.version=1, got 2/);
  });
});

test("the teacher labels with the current encoder and its own decoder", () => {
  const { layout } = createTinyRunPlan("setnet");
  const parameters = layout.getParameters("teacher");
  const emaParameters = parameters.filter(({ start }) => start >= layout.weightCount);
  expect(listGroups(emaParameters)).toEqual(["target", "parser"]);
});

test.each([
  ["supervised", "pppppppp"],
  ["setnet", "ppepptppepp"],
  ["setnet-ell", "ppeppppepp"],
  ["setnet-tg", "pppptpppp"],
  ["auto-encoder", "ppappppapp"],
  ["cvt", "ppppcpppp"],
  ["self-train", "ppppppppss"],
])("%s follows its schedule", (method, initials) => {
  const run = createTinyRunPlan(method, { maxSteps: 0, epochs: 8, frequency: 2 });
  expect(run.epochs.map((epoch) => epoch.objective[0]).join("")).toBe(initials);
});

test("each TG epoch has its own teacher version", () => {
  const run = createTinyRunPlan("setnet", { maxSteps: 0, epochs: 7, frequency: 1 });
  const epochs = run.epochs.filter((epoch) => epoch.objective === "target-generation");
  expect(epochs.map((epoch) => [epoch.refreshesPseudoLabels, epoch.teacherVersion])).toEqual([
    [true, 1],
    [true, 2],
    [true, 3],
  ]);
});

test.each([10, 40, 200])("maxSteps=%i keeps every objective", (maxSteps) => {
  const run = createTinyRunPlan("setnet", { maxSteps });
  expect(Math.abs(run.totalSteps - maxSteps)).toBeLessThanOrEqual(4 + 0.15 * maxSteps);
  expect(new Set(run.epochs.map((epoch) => epoch.objective)).size).toBe(3);
});

test("the ramp is the recipe's Gaussian", () => {
  const values = [0, 0.25, 0.5, 0.8, 1].map(computeRampWeight);
  [-5, -1.25, 0, 0, -12.5].forEach((exponent, i) =>
    expect(Math.log(values[i])).toBeCloseTo(exponent, 9),
  );
});

test("cross-view training freezes the parser's own output head", () => {
  const { plan } = createTinyRunPlan("cvt").epochs.find((e) => e.objective === "cross-view");
  const groups = plan.objective.parameterGroups.filter((group) => group.startsWith("0.parser"));
  expect(groups).toEqual(["0.parser.trunk"]);
});
