/** Matmul efficiency: a step's matmul FLOPs per second, relative to the engine's peak. */
import { sum } from "#dist/common/math.js";
import { selectEngine } from "#dist/kernels/node/select-engine.js";
import { createRunPlan } from "#dist/training/create-run-plan.js";

const SIZE = 768;

/** Returns the best FLOP/s of one SIZE x SIZE matmul. */
export async function measurePeakMatmulFlops(engineName) {
  const { engine } = await selectEngine(engineName);
  const [input, weight, out] = [0, 1, 2].map(() => engine.allocate(SIZE, SIZE));
  for (const tensor of [input, weight]) engine.write(tensor, new Float32Array(SIZE ** 2).fill(0.5));
  let bestMs = Infinity;
  for (let round = 0; round < 30; round++) {
    const start = performance.now();
    engine.linear({ terms: [{ input, weight }] }, out);
    await engine.read({ ...out, rows: 1 });
    bestMs = Math.min(bestMs, performance.now() - start);
  }
  engine.dispose();
  return (2 * SIZE ** 3) / (bestMs / 1e3);
}

/** Counts the forward and backward matmul FLOPs of the timed steps, on a no-op engine. */
export function countMatmulFlops({ input, warmUpSteps }) {
  let multiplyAdds = 0;
  const counts = {
    linear: ({ terms }, out) => out.rows * out.cols * sum(terms.map(({ input }) => input.cols)),
    lstm: ({ recurrent, offsets, initial }, out) =>
      (out.rows - (initial ? 0 : offsets.length - 1)) * recurrent.rows * recurrent.cols,
    attention({ queryOffsets, memoryOffsets, sequences }, out) {
      const getLength = (offsets, index) => offsets[index + 1] - offsets[index];
      const scoreCounts = [...sequences].map(
        (sequence, i) => getLength(queryOffsets, i) * getLength(memoryOffsets, sequence),
      );
      return 2 * out.cols * sum(scoreCounts);
    },
  };
  const call = (name, ...args) => {
    if (name === "allocate" || name === "allocateScratch")
      return { offset: 0, rows: args[0], cols: args[1] };
    multiplyAdds += counts[name]?.(...args) ?? 0;
    return () => {};
  };
  const plan = createRunPlan(input);
  const trainer = plan.createTrainer(new Proxy({}, { get: (_, name) => call.bind(null, name) }));
  for (let step = warmUpSteps; step < plan.totalSteps; step++) trainer.trainStep(step, undefined);
  return 3 * 2 * multiplyAdds;
}
