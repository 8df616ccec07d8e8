/** `lstmStep` and `beamStep`. Parents and tokens stay on the device, with no readback. */
import { BEAM_COLUMNS, type BeamStepArgs, type LstmStepArgs, MASKED_SCORE } from "../engine.js";
import { numel, type Tensor } from "../tensor.js";
import { defineKernel, defineElementwiseKernel, ELEMENT_FLOPS } from "./define-kernel.js";
import { LSTM_CELL_WGSL } from "./lstm-kernels.js";
import type { DeviceMemory } from "./memory.js";
import { groupedMatmul, toStrided, toTransposed } from "./matmul.js";
import { ROW_SOFTMAX_WGSL, THREADS_PER_ROW } from "./row-softmax.js";

const HYPOTHESIS_WGSL = /* wgsl */ `
  const MASKED_SCORE = ${MASKED_SCORE}f;
  const FIELDS = vec4u(${BEAM_COLUMNS.score}u, ${BEAM_COLUMNS.parent}u, ${BEAM_COLUMNS.token}u, ${BEAM_COLUMNS.depth}u);
  struct Hypothesis { score: f32, parent: u32, token: u32, depth: f32 }

  fn loadHypothesis(row: u32) -> Hypothesis {
    let fields = load4(p.beams + row * ${BEAM_COLUMNS.cols}u + FIELDS);
    return Hypothesis(fields.x, u32(fields.y), u32(fields.z), fields.w);
  }`;

const LSTM_STEP_KERNEL = defineElementwiseKernel({
  name: "lstm step",
  parameters: {
    size: "u32",
    hidden: "u32",
    beams: "tensor",
    projected: "tensor",
    sums: "tensor",
    prevCell: "tensor",
    hiddenOut: "tensor",
    cellOut: "tensor",
  },
  declarations: HYPOTHESIS_WGSL + LSTM_CELL_WGSL,
  body: /* wgsl */ `
    let hypothesis = loadHypothesis(i / p.hidden);
    let unit = i % p.hidden;
    let sums = load4(getGateAddresses(p.projected + hypothesis.token * 4u * p.hidden + unit))
      + load4(getGateAddresses(p.sums + hypothesis.parent * 4u * p.hidden + unit));
    let next = cellForward(sums, heap[p.prevCell + hypothesis.parent * p.hidden + unit]);
    heap[p.hiddenOut + i] = next.hidden;
    heap[p.cellOut + i] = next.cell;`,
});

const EXTENSION_PARAMETERS = {
  beams: "tensor",
  vocabulary: "u32",
  depthChanges: "tensor",
  endToken: "u32",
  /** Each extension's score, or MASKED_SCORE if it is pruned. [rows, vocabulary] */
  scores: "tensor",
} as const;

const SCORE_EXTENSIONS_KERNEL = defineKernel({
  name: "score extensions",
  threads: THREADS_PER_ROW,
  parameters: {
    ...EXTENSION_PARAMETERS,
    logits: "tensor",
    penalties: "tensor",
    rowSequences: "array",
  },
  declarations: HYPOTHESIS_WGSL + ROW_SOFTMAX_WGSL,
  body: /* wgsl */ `
    let logits = p.logits + group * p.vocabulary;
    let penalties = p.penalties + uploads[p.rowSequences + group] * p.vocabulary;
    let row = computeRowStats(logits, p.vocabulary, thread);
    let hypothesis = loadHypothesis(group);
    for (var token = thread; token < p.vocabulary; token += THREADS) {
      let logProbability = heap[logits + token] - row.maxLogit - row.logSum;
      let score = hypothesis.score + logProbability + heap[penalties + token];
      let depth = hypothesis.depth + heap[p.depthChanges + token];
      let allowed = hypothesis.token != p.endToken && score >= MASKED_SCORE / 2.0
        && depth >= 0.0 && (token != p.endToken || depth == 0.0);
      heap[p.scores + group * p.vocabulary + token] = select(MASKED_SCORE, score, allowed);
    }`,
});

const TOP_K_KERNEL = defineKernel({
  name: "top-k extensions",
  threads: 64,
  parameters: { ...EXTENSION_PARAMETERS, offsets: "array", width: "u32", out: "tensor" },
  declarations: /* wgsl */ `
    ${HYPOTHESIS_WGSL}
    struct Candidate { score: f32, index: u32 }
    var<workgroup> threadBests: array<Candidate, THREADS>;

    fn ranksBefore(a: Candidate, b: Candidate) -> bool {
      return a.score > b.score || (a.score == b.score && a.index < b.index);
    }

    // The best candidate in this thread's strided slice that ranks after last.
    fn findNextBest(start: u32, end: u32, last: Candidate) -> Candidate {
      var best = Candidate(MASKED_SCORE, NONE);
      for (var index = start; index < end; index += THREADS) {
        let candidate = Candidate(heap[p.scores + index], index);
        if (candidate.score > best.score && ranksBefore(last, candidate)) { best = candidate; }
      }
      return best;
    }`,
  body: /* wgsl */ `
    let start = uploads[p.offsets + group] * p.vocabulary + thread;
    let end = uploads[p.offsets + group + 1u] * p.vocabulary;
    var threadBest = findNextBest(start, end, Candidate(3e38, 0u));
    for (var slot = 0u; slot < p.width; slot++) {
      threadBests[thread] = threadBest;
      workgroupBarrier();
      var best = threadBest;
      for (var other = 0u; other < THREADS; other++) {
        if (ranksBefore(threadBests[other], best)) { best = threadBests[other]; }
      }
      workgroupBarrier();
      if (threadBest.index == best.index && best.index != NONE) { threadBest = findNextBest(start, end, best); }
      if (thread == 0u) {
        var fields = vec4f(MASKED_SCORE, 0.0, f32(p.endToken), 0.0);
        if (best.index != NONE) {
          let parent = best.index / p.vocabulary;
          let token = best.index % p.vocabulary;
          let depth = loadHypothesis(parent).depth + heap[p.depthChanges + token];
          fields = vec4f(best.score, f32(parent), f32(token), depth);
        }
        store4(p.out + (group * p.width + slot) * ${BEAM_COLUMNS.cols}u + FIELDS, fields);
      }
    }`,
});

export function lstmStep(
  memory: DeviceMemory,
  { projected, recurrent, beams, hidden, cell }: LstmStepArgs,
  hiddenOut: Tensor,
  cellOut: Tensor,
): void {
  const mark = memory.mark();
  // One matmul over all previous states. Each hypothesis then gathers its parent's row.
  const sums = memory.allocateScratch(hidden.rows, recurrent.rows);
  groupedMatmul(memory, [
    { left: toStrided(hidden), right: toTransposed(recurrent), k: hidden.cols, out: sums },
  ]);
  const tensors = { beams, projected, sums, prevCell: cell, hiddenOut, cellOut };
  const shape = { size: numel(hiddenOut), hidden: hidden.cols };
  memory.queue.dispatchElementwise(LSTM_STEP_KERNEL, { ...shape, ...tensors });
  memory.rewind(mark);
}

export function beamStep(memory: DeviceMemory, args: BeamStepArgs, out: Tensor): void {
  const { logits, offsets, sequences } = args;
  const rowSequences = new Int32Array(logits.rows);
  sequences.forEach((sequence, group) =>
    rowSequences.fill(sequence, offsets[group], offsets[group + 1]),
  );
  const mark = memory.mark();
  const scores = memory.allocateScratch(logits.rows, logits.cols);
  const common = { ...args, vocabulary: logits.cols, scores };
  const flops = ELEMENT_FLOPS * numel(logits);
  memory.queue.dispatch(SCORE_EXTENSIONS_KERNEL, logits.rows, { ...common, rowSequences }, flops);
  memory.queue.dispatch(TOP_K_KERNEL, sequences.length, { ...common, out }, flops * args.width);
  memory.rewind(mark);
}
