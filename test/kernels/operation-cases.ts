/** A seeded random case for each operation. Every engine must match the reference engine on all. */
import { BEAM_COLUMNS, MAX_BEAM_WIDTH, MASKED_SCORE } from "../../kernels/engine.js";
import type { KernelCase, CaseSampling, CaseContext } from "./case-runner.js";

/** From single elements to sizes that span several tiles and blocks. */
export const CASE_SAMPLINGS: CaseSampling[] = [1, 2, 5, 5, 9, 9, 19, 19, 43, 43, 77].map(
  (maxSize, i) => ({ seed: 100 + i, maxSize }),
);

function lstmCase(directions: number, hasInitial: boolean): KernelCase {
  return (ctx) => {
    const hidden = ctx.size();
    const distinct = ctx.size();
    const sequences = ctx.size(40);
    const offsets = ctx.offsets(sequences, () => ctx.size(7));
    const spread = ctx.bernoulli(0.2) ? 20 : 2;
    const args = {
      projected: ctx.input("projected", distinct, directions * 4 * hidden, spread),
      tokens: ctx.indices(offsets[sequences], distinct),
      offsets,
      recurrent: ctx.input("recurrent", directions * 4 * hidden, hidden, hidden ** -0.5),
      initial: hasInitial ? ctx.input("initial", sequences, hidden) : undefined,
    };
    ctx.differentiate(args.tokens.length, directions * hidden, (out) => ctx.engine.lstm(args, out));
  };
}

function attentionCase({
  rate = 0,
  multiHead = false,
  causal = false,
  decoding = false,
}): KernelCase {
  return (ctx) => {
    const heads = multiHead ? ctx.size(decoding ? 9 : 4) : 1;
    const width = heads * ctx.size();
    const groups = ctx.size(6);
    const count = causal ? groups : groups + ctx.integer(0, 2);
    const queryOffsets = ctx.offsets(groups, () => ctx.size(decoding ? 5 : Infinity));
    const memoryOffsets = causal ? queryOffsets : ctx.offsets(count, () => ctx.size());
    const rotation = ctx.integer(0, count);
    const keys = ctx.input("keys", memoryOffsets[count], width);
    const args = {
      queries: ctx.input("queries", queryOffsets[groups], width, 4 * width ** -0.5),
      queryOffsets,
      keys,
      values: multiHead ? ctx.input("values", keys.rows, width) : keys,
      memoryOffsets,
      sequences: Int32Array.from({ length: groups }, (_, i) =>
        causal ? i : (count + rotation - i) % count,
      ),
      heads,
      scale: multiHead ? 0.7 : 1,
      causal,
      dropout: rate ? { rate, key: ctx.nextUint32() } : undefined,
    };
    const attend = (out) => ctx.engine.attention(args, out);
    ctx.differentiate(args.queries.rows, width, attend, decoding ? false : undefined);
  };
}

type HypothesisFields = Partial<Record<"score" | "parent" | "token" | "depth", number>>;

function createBeams(ctx: CaseContext, rows: number, createRow: () => HypothesisFields) {
  const values = Array.from({ length: rows }, createRow).flatMap(
    ({ score = 0, parent = 0, token = 0, depth = 0 }) => [score, parent, token, depth],
  );
  return ctx.tensor("beams", rows, BEAM_COLUMNS.cols, values);
}

/** With `tied`, all rows have the same logits, in which values repeat. */
export function createBeamCase(
  tied: boolean,
  options: { width?: number; margin?: number } = {},
): KernelCase {
  return (ctx) => {
    const vocabulary = ctx.size() + 1;
    const groups = ctx.size(5);
    const width = options.width ?? ctx.size(MAX_BEAM_WIDTH);
    const offsets = ctx.offsets(groups, () => ctx.size(width));
    const rows = offsets[groups];
    const endToken = ctx.integer(0, vocabulary - 1);
    const levels = ctx.indices(vocabulary, 3);
    const logits = ctx
      .uniform(rows * vocabulary, 6)
      .map((value, i) => (tied ? levels[i % vocabulary] : value));
    const penalties = ctx
      .uniform((groups + 1) * vocabulary)
      .map((value) => (value > 0.8 ? MASKED_SCORE : tied ? 0 : Math.min(0, value)));
    const args = {
      logits: ctx.tensor("logits", rows, vocabulary, logits),
      beams: createBeams(ctx, rows, () => ({
        score: ctx.bernoulli(0.15) ? MASKED_SCORE : tied ? -1 : ctx.uniform(1, 3)[0] - 3,
        token: ctx.integer(0, vocabulary - 1),
        depth: ctx.integer(0, 1),
      })),
      offsets,
      sequences: ctx.indices(groups, groups + 1),
      penalties: ctx.tensor("penalties", groups + 1, vocabulary, penalties),
      depthChanges: ctx.tensor(
        "depthChanges",
        1,
        vocabulary,
        ctx.indices(vocabulary, 3).map((change, token) => (token === endToken ? 0 : change - 1)),
      ),
      endToken,
      width,
      margin: options.margin,
    };
    ctx.engine.beamStep(args, ctx.tensor("out", groups * width, BEAM_COLUMNS.cols));
  };
}

function optimizeCase(adam: boolean): KernelCase {
  return (ctx) => {
    const size = ctx.size() * ctx.size();
    const sparse = (values: Float32Array) =>
      values.map((value) => (ctx.bernoulli(0.2) ? 0 : value));
    const args = {
      weights: ctx.constant("weights", 1, size),
      gradient: ctx.tensor("gradient", 1, size, sparse(ctx.uniform(size, 30))),
      secondMoment: ctx.tensor("secondMoment", 1, size, sparse(ctx.uniform(size).map(Math.abs))),
      momentum: adam
        ? { firstMoment: ctx.constant("firstMoment", 1, size), beta1: 0.9 }
        : undefined,
      gradientScale: 0.25,
      clip: 5,
      beta2: adam ? 0.999 : 0.95,
      epsilon: adam ? 0.01 : 1e-8,
      learningRate: 0.03,
    };
    ctx.engine.optimizerStep(args);
    ctx.engine.optimizerStep(args);
  };
}

export const OPERATION_CASES: Record<string, KernelCase> = {
  gather(ctx) {
    const table = ctx.input("table", ctx.size(), ctx.size());
    const count = ctx.size();
    const offsets = ctx.offsets(count, () => ctx.integer(0, 4));
    const rows = {
      offsets,
      ids: ctx.indices(offsets[count], table.rows),
      weights: ctx.uniform(offsets[count]),
    };
    ctx.differentiate(count, table.cols, (out) => ctx.engine.gather(table, rows, out));
  },

  dropout(ctx) {
    const input = ctx.input("input", ctx.size(), ctx.size());
    const dropout = { rate: ctx.integer(0, 9) / 10, key: ctx.nextUint32() };
    ctx.differentiate(input.rows, input.cols, (out) => ctx.engine.dropout(input, dropout, out));
  },

  linear(ctx) {
    const [rows, cols] = [ctx.size() * ctx.size(5), ctx.size() * ctx.size(5)];
    const terms = Array.from({ length: ctx.size(2) }, (_, i) => {
      const width = ctx.size() * ctx.size(5);
      return {
        input: ctx.input(`input${i}`, rows, width),
        weight: ctx.input(`weight${i}`, cols, width, 3 * width ** -0.5),
      };
    });
    const bias = ctx.bernoulli() ? ctx.input("bias", 1, cols) : undefined;
    const activation = ([undefined, "tanh", "relu"] as const)[ctx.integer(0, 2)];
    ctx.differentiate(rows, cols, (out) => ctx.engine.linear({ terms, bias, activation }, out));
  },

  "linear on a prepacked weight"(ctx) {
    const input = ctx.constant("input", ctx.size(), ctx.size() * ctx.size(9));
    const cols = ctx.size() * ctx.size(15);
    const plain = ctx.constant("weight", cols, input.cols, 3 * input.cols ** -0.5);
    const terms = [{ input, weight: ctx.engine.prepackWeight?.(plain) ?? plain }];
    const bias = ctx.bernoulli() ? ctx.constant("bias", 1, cols) : undefined;
    ctx.dirtyArena();
    ctx.engine.linear({ terms, bias }, ctx.tensor("out", input.rows, cols));
  },

  layerNorm(ctx) {
    const input = ctx.input("input", ctx.size(), 2 + ctx.size() * ctx.size(3), 5);
    const [gain, bias] = ["gain", "bias"].map((name) => ctx.input(name, 1, input.cols));
    ctx.differentiate(input.rows, input.cols, (out) =>
      ctx.engine.layerNorm({ input, gain, bias }, out),
    );
  },

  lstm: lstmCase(1, false),
  "lstm from a given state": lstmCase(1, true),
  "lstm in both directions": lstmCase(2, false),
  attention: attentionCase({}),
  "attention with dropout": attentionCase({ rate: 0.4 }),
  "attention with heads": attentionCase({ multiHead: true }),
  "attention of a few queries": attentionCase({ multiHead: true, decoding: true }),
  "causal attention with dropout": attentionCase({ rate: 0.4, multiHead: true, causal: true }),

  crossEntropy(ctx) {
    const logits = ctx.input("logits", ctx.size(), ctx.size(), ctx.bernoulli() ? 3 : 100);
    const args = {
      logits,
      targets: ctx.indices(logits.rows, logits.cols),
      smoothing: ctx.bernoulli() ? 0 : 0.1,
    };
    const backward = ctx.engine.crossEntropy(args, ctx.tensor("out", logits.rows, 1));
    ctx.dirtyArena();
    if (logits.grad) backward();
  },

  lstmStep(ctx) {
    const [size, vocabulary, prevRows, rows] = Array.from({ length: 4 }, () => ctx.size());
    const hidden = ctx.constant("hidden", prevRows, size);
    const args = {
      projected: ctx.constant("projected", vocabulary, 4 * size, 2),
      recurrent: ctx.constant("recurrent", 4 * size, size, size ** -0.5),
      beams: createBeams(ctx, rows, () => ({
        parent: ctx.integer(0, prevRows - 1),
        token: ctx.integer(0, vocabulary - 1),
      })),
      hidden,
      cell: ctx.bernoulli() ? hidden : ctx.constant("cell", prevRows, size),
    };
    ctx.engine.lstmStep(
      args,
      ctx.tensor("nextHidden", rows, size),
      ctx.tensor("nextCell", rows, size),
    );
  },

  embedStep(ctx) {
    const table = ctx.constant("table", ctx.size(), ctx.size());
    const beams = createBeams(ctx, ctx.size(), () => ({ token: ctx.integer(0, table.rows - 1) }));
    const args = { table, beams, scale: 1.5, position: ctx.constant("position", 1, table.cols) };
    ctx.engine.embedStep(args, ctx.tensor("out", beams.rows, table.cols));
  },

  attentionStep(ctx) {
    const heads = ctx.size(9);
    const width = heads * ctx.size();
    const counts = Array.from({ length: ctx.size() }, () => ctx.size(9));
    const parents = counts.flatMap((count, step) => [
      ...ctx.indices(count, counts[step - 1] ?? 99),
    ]);
    const [remaining, totalRows] = [[...counts], parents.length];
    const args = {
      queries: ctx.constant("queries", counts.at(-1), width, 4 * width ** -0.5),
      keys: ctx.constant("keys", totalRows, width),
      values: ctx.constant("values", totalRows, width),
      beams: createBeams(ctx, totalRows, () => ({ parent: parents.shift() })),
      stepOffsets: ctx.offsets(counts.length, () => remaining.shift()),
      heads,
      scale: 0.7,
    };
    ctx.engine.attentionStep(args, ctx.tensor("out", args.queries.rows, width));
  },

  beamStep: createBeamCase(false),
  "beamStep with ties": createBeamCase(true),
  "RMSProp step": optimizeCase(false),
  "Adam step": optimizeCase(true),

  axpby(ctx) {
    const target = ctx.constant("target", ctx.size(), ctx.size());
    ctx.engine.axpby(target, ctx.constant("source", target.rows, target.cols), 0.7, -1.3);
  },

  copy(ctx) {
    const source = ctx.constant("source", ctx.size(), ctx.size());
    ctx.engine.copy(source, ctx.tensor("target", source.rows, source.cols));
  },

  zero(ctx) {
    ctx.engine.zero(ctx.tensor("target", ctx.size(), ctx.size()));
  },
};
