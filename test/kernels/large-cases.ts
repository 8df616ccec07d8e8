/** Shapes that reach the WebGPU code paths for which `OPERATION_CASES` are too small. */
import type { KernelCase } from "./case-runner.js";

function lstm(hidden: number, directions: number, lengths: number[]): KernelCase {
  return (ctx) => {
    const remaining = [...lengths];
    const offsets = ctx.offsets(lengths.length, () => remaining.shift());
    const args = {
      projected: createTrainableTensor(ctx, "projected", 3, directions * 4 * hidden),
      tokens: ctx.indices(offsets.at(-1), 3),
      offsets,
      recurrent: createTrainableTensor(
        ctx,
        "recurrent",
        directions * 4 * hidden,
        hidden,
        hidden ** -0.5,
      ),
      initial:
        directions === 1
          ? createTrainableTensor(ctx, "initial", lengths.length, hidden)
          : undefined,
    };
    const forward = (out) => ctx.engine.lstm(args, out);
    ctx.differentiate(args.tokens.length, directions * hidden, forward, true);
  };
}

function createTrainableTensor(ctx, name: string, rows: number, cols: number, scale = 1) {
  const grad = ctx.constant(`${name}.grad`, rows, cols);
  return { ...ctx.constant(name, rows, cols, scale), grad };
}

export const LARGE_CASE_SAMPLING = { seed: 3, maxSize: 1 };

export const LARGE_CASES: Record<string, KernelCase> = {
  "an encoder of 75 each way": lstm(75, 2, [4, 1, 3]),
  "a decoder of 150": lstm(150, 1, [2, 5]),
  "an LSTM just wider than a workgroup": lstm(259, 2, [3]),
  "the widest LSTM": lstm(1024, 1, [2]),
  "the longest form": lstm(5, 1, [2001, 1]),

  "a matmul with a long inner dimension, whose terms share a weight"(ctx) {
    const weight = createTrainableTensor(ctx, "weight", 35, 75, 0.1);
    const terms = [0, 1].map((i) => ({
      input: createTrainableTensor(ctx, `input${i}`, 1301, 75),
      weight,
    }));
    const args = {
      terms,
      bias: createTrainableTensor(ctx, "bias", 1, 35),
      activation: "tanh" as const,
    };
    ctx.differentiate(1301, 35, (out) => ctx.engine.linear(args, out), true);
  },

  "attention over the longest utterance, beside a group without queries"(ctx) {
    const args = {
      queries: createTrainableTensor(ctx, "queries", 34, 6),
      queryOffsets: Int32Array.of(0, 1, 1, 34),
      keys: createTrainableTensor(ctx, "keys", 1005, 6),
      values: createTrainableTensor(ctx, "values", 1005, 6),
      heads: 2,
      scale: 0.6,
      memoryOffsets: Int32Array.of(0, 1000, 1002, 1005),
      sequences: Int32Array.of(2, 1, 0),
      dropout: { rate: 0.3, key: ctx.nextUint32() },
    };
    ctx.differentiate(34, 6, (out) => ctx.engine.attention(args, out), true);
  },

  "index arrays larger than a batch's upload"(ctx) {
    const offsets = ctx.offsets(3000, () => 50);
    const table = createTrainableTensor(ctx, "table", 500, 2);
    const rows = { offsets, ids: ctx.indices(150_000, 500), weights: ctx.uniform(150_000) };
    ctx.differentiate(3000, 2, (out) => ctx.engine.gather(table, rows, out), true);
  },

  "more workgroups than one side of a grid holds"(ctx) {
    const size = 65535 * 64 + 77;
    const ramp = new Float32Array(size).map((_, i) => i % 1009);
    const target = ctx.tensor("target", 1, size, ramp);
    ctx.engine.axpby(target, target, 1, 2);
  },
};
