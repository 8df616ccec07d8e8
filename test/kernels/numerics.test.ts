import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { Tape } from "../../kernels/autograd-tape.js";
import { OPERATION_CASES, CASE_SAMPLINGS } from "./operation-cases.js";
import { CPU_ENGINES, reproducibleEngine } from "./cpu-engines.js";
import { runCase } from "./case-runner.js";

const isDenormal = (value: number) => value !== 0 && Math.abs(value) < 2 ** -126;

for (const { name, engine } of CPU_ENGINES) {
  describe.skipIf(!engine)(name, () => {
    const toTensor = (values: number[], cols = 1) => {
      const tensor = engine.allocate(values.length / cols, cols);
      engine.write(tensor, Float32Array.from(values));
      return { ...tensor, grad: engine.allocate(tensor.rows, cols) };
    };
    const tanh = (values: number[]) => {
      const terms = [{ input: toTensor(values), weight: toTensor([1]) }];
      return engine.read(new Tape(engine).linear({ terms, activation: "tanh" }));
    };

    test("tanh has a relative error below 1e-6, and a magnitude of at most 1", async () => {
      const inputs = Array.from({ length: 40_000 }, (_, i) =>
        Math.fround((i % 2 ? 1 : -1) * 1e-7 * 1.0005 ** i),
      );
      const outputs = await tanh(inputs);
      expect(inputs.filter((x, i) => !(Math.abs(outputs[i] / Math.tanh(x) - 1) < 1e-6))).toEqual(
        [],
      );
      expect(outputs.filter((y) => Math.abs(y) > 1)).toHaveLength(0);
    });

    test("LSTM gates have an error below 5e-7 for any pre-activation", async () => {
      const sums = Array.from({ length: 4000 }, (_, i) =>
        Math.fround((i % 2 ? 1 : -1) * 1e-4 * 1.005 ** i),
      );
      const sigmoid = (x: number) => 1 / (1 + Math.exp(-x));
      // One step from a zero state. Each gate in turn gets the test value, and the others are
      // saturated.
      const gates = sums.flatMap((x) => [x, 0, 99, 99, 99, 0, x, 99]);
      const count = gates.length / 4;
      const hidden = await engine.read(
        new Tape(engine).lstm({
          projected: toTensor(gates, 4),
          tokens: new Int32Array(count).map((_, i) => i),
          offsets: new Int32Array(count + 1).map((_, i) => i),
          recurrent: toTensor([0, 0, 0, 0]),
        }),
      );
      const exact = sums.flatMap((x) => [sigmoid(x), Math.tanh(x)]).map(Math.tanh);
      expect(Math.max(...exact.map((y, i) => Math.abs(hidden[i] - y)))).toBeLessThan(5e-7);
    });

    test("the loss has an error below 1e-6 for logit gaps from -100 to 100", async () => {
      const gaps = Array.from({ length: 4000 }, (_, i) => Math.fround(i / 20 - 100));
      const values = gaps.flatMap((gap) => [0, gap]);
      const logits = toTensor(values, 2);
      const args = { logits, targets: new Int32Array(gaps.length), smoothing: 0 };
      const losses = await engine.read(new Tape(engine).crossEntropy(args));
      const errors = gaps.map(
        (gap, i) => Math.abs(losses[i] - Math.log1p(Math.exp(gap))) / Math.max(1, gap),
      );
      expect(Math.max(...errors)).toBeLessThan(1e-6);
      expect((await engine.read(logits.grad)).some(isDenormal)).toBe(false);
    });

    test("NaN propagates", async () => {
      expect((await tanh([NaN]))[0]).toBeNaN();
      const args = { logits: toTensor([0, NaN, 1], 3), targets: Int32Array.of(0), smoothing: 0 };
      expect((await engine.read(new Tape(engine).crossEntropy(args)))[0]).toBeNaN();
    });

    test("decaying states and gradients are flushed to zero before they are denormal", async () => {
      const length = 200;
      const projected = toTensor(new Array(4 * length).fill(0), 4);
      const states = toTensor(new Array(length).fill(0), 1);
      const args = {
        projected,
        tokens: new Int32Array(length).map((_, i) => i),
        offsets: Int32Array.of(0, length),
        recurrent: toTensor([0, 0, 0, 0]),
        initial: toTensor([1]),
      };
      const backward = engine.lstm(args, states);
      engine.write(states.grad!, new Float32Array(length).fill(1, length - 1));
      backward();
      const [hidden, gradient] = [await engine.read(states), await engine.read(projected.grad)];
      expect([hidden[0] > 0, hidden.at(-1)]).toEqual([true, 0]);
      expect([gradient[2], gradient.at(-2)! > 0]).toEqual([0, true]);
      expect([...hidden, ...gradient].some(isDenormal)).toBe(false);
    });

    test("decaying moments are flushed to zero before they are denormal", async () => {
      const [weights, gradient, secondMoment, firstMoment] = [1, 0, 1, 1].map((value) =>
        toTensor([value]),
      );
      const moments: number[] = [];
      for (let step = 0; step < 160; step++) {
        engine.optimizerStep({
          weights,
          gradient,
          secondMoment,
          momentum: { firstMoment, beta1: 0.5 },
          gradientScale: 1,
          clip: 5,
          beta2: 0.5,
          epsilon: 1e-8,
          learningRate: 0.1,
        });
        moments.push(...(await engine.read(secondMoment)), ...(await engine.read(firstMoment)));
      }
      expect(moments.some(isDenormal)).toBe(false);
      expect(moments.slice(-2)).toEqual([0, 0]);
    });
  });
}

// A change to the kernels may change this hash, but a change of machine must not.
test("the plain build gives the same bytes on every machine", async () => {
  const hash = createHash("sha256");
  for (const run of Object.values(OPERATION_CASES)) {
    for (const sampling of CASE_SAMPLINGS)
      Object.values(await runCase(reproducibleEngine, run, sampling)).forEach((values) =>
        hash.update(values),
      );
  }
  expect(hash.digest("hex").slice(0, 16)).toMatchInlineSnapshot(`"be45077900a522e7"`);
});
