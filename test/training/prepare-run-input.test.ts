import { expect, test } from "vitest";
import { InputError } from "../../common/errors.js";
import { METHOD_NAMES } from "../../training/methods/registry.js";
import { prepareRunInput } from "../../training/prepare-run-input.js";
import { smallDemoDataset, createTinyRunPlan, trainUntilStep } from "./run-fixtures.js";

const prepareInput = (request) =>
  prepareRunInput(smallDemoDataset, {
    labeled: 20,
    method: "setnet",
    seed: 1,
    set: {},
    ...request,
  });

test("for a seed, all methods get the same subset, and subsets are nested", () => {
  const { labeled } = prepareInput({ labeled: 50, method: "supervised" });
  for (const method of METHOD_NAMES)
    expect(prepareInput({ method }).labeled).toEqual(labeled.slice(0, 20));
  expect(prepareInput({ seed: 2 }).labeled).not.toEqual(labeled.slice(0, 20));
});

test.each(METHOD_NAMES)(
  "%s ignores the forms outside its subset, and the test set",
  async (method) => {
    const run = createTinyRunPlan(method);
    const hidden = smallDemoDataset.train.filter((pair) => !run.input.labeled.includes(pair));
    const train = smallDemoDataset.train.map((pair) => {
      const index = hidden.indexOf(pair);
      return index < 0 ? pair : { ...pair, form: hidden.at(index - 1).form };
    });
    expect(train).not.toEqual(smallDemoDataset.train);
    const other = createTinyRunPlan(
      method,
      {},
      { ...smallDemoDataset, train, dev: undefined, test: smallDemoDataset.dev },
    );
    const trainToBytes = async (plan) =>
      Buffer.from((await (await trainUntilStep(plan)).trainer.readState()).buffer);
    expect((await trainToBytes(other)).equals(await trainToBytes(run))).toBe(true);
  },
);

test("with schema=false, the schema has only labeled tokens and corpus placeholders", () => {
  const { schema, labeled, unlabeled } = prepareInput({ labeled: 3, set: { schema: false } });
  const expected = [
    ...labeled.flatMap((pair) => pair.form),
    ...unlabeled.flat().filter((w) => /\d$/.test(w)),
  ];
  expect(new Set(schema)).toEqual(new Set(expected));
  expect(schema.length).toBeLessThan(prepareInput({}).schema.length);
});

test("a setting that the method does not use does not change the run input", () => {
  const method = "supervised";
  expect(prepareInput({ method, set: { emaDecay: 0.5 } })).toEqual(prepareInput({ method }));
});

test.each(METHOD_NAMES)("%s trains on one pair and no corpus", async (method) => {
  const { trainer } = await trainUntilStep(
    createTinyRunPlan(method, { unlabeled: 0 }, smallDemoDataset, 1),
  );
  expect((await trainer.readState()).every(Number.isFinite)).toBe(true);
});

test.each([
  [{ labeled: 91 }, /demo has 90 training pairs.* not 91/],
  [{ method: "magic" }, /no method "magic"/],
  [{ set: { hiden: 3 } }, /no setting "hiden"/],
  [{ set: { constructor: 3 } }, /no setting "constructor"/],
  [{ set: { hidden: 33 } }, /hidden cannot be 33/],
  [{ set: { dropout: "much" } }, /dropout cannot be "much"/],
  [{ set: { unlabeled: 91 } }, /unlabeled size must be from 0 to 90/],
])("%j is rejected", (request, message) => {
  expect(() => prepareInput(request)).toThrow(message);
  expect(() => prepareInput(request)).toThrow(InputError);
});
