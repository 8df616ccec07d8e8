/** Transformer decoder steps. Hypotheses stay on the device, with no readback. */
import { type AttentionStepArgs, BEAM_COLUMNS, type EmbedStepArgs } from "../engine.js";
import { numel, type Tensor } from "../tensor.js";
import { defineElementwiseKernel } from "./define-kernel.js";
import type { CommandQueue } from "./command-queue.js";

const EMBED_STEP_KERNEL = defineElementwiseKernel({
  name: "embed step",
  parameters: {
    size: "u32",
    cols: "u32",
    table: "tensor",
    beams: "tensor",
    scale: "f32",
    position: "tensor",
    out: "tensor",
  },
  body: /* wgsl */ `
    let col = i % p.cols;
    let token = u32(heap[p.beams + i / p.cols * ${BEAM_COLUMNS.cols}u + ${BEAM_COLUMNS.token}u]);
    heap[p.out + i] = p.scale * heap[p.table + token * p.cols + col] + heap[p.position + col];`,
});

/** One thread per (row, head): a single pass over the row's ancestors, with online softmax. */
const ATTENTION_STEP_KERNEL = defineElementwiseKernel({
  name: "attention step",
  parameters: {
    size: "u32",
    cols: "u32",
    heads: "u32",
    scale: "f32",
    steps: "u32",
    stepOffsets: "array",
    queries: "tensor",
    keys: "tensor",
    values: "tensor",
    beams: "tensor",
    out: "tensor",
  },
  body: /* wgsl */ `
    let width = p.cols / p.heads;
    let query = p.queries + i * width;
    let out = p.out + i * width;
    for (var j = 0u; j < width; j++) { heap[out + j] = 0.0; }
    var rowInStep = i / p.heads;
    var maxScore = -3e38;
    var total = 0.0;
    for (var step = p.steps; step > 0u; step--) {
      let row = uploads[p.stepOffsets + step - 1u] + rowInStep;
      let offset = row * p.cols + i % p.heads * width;
      var score = 0.0;
      for (var j = 0u; j < width; j++) { score += heap[query + j] * heap[p.keys + offset + j]; }
      score *= p.scale;
      let nextMax = max(maxScore, score);
      let rescale = exp(max(maxScore - nextMax, -80.0));
      let weight = exp(score - nextMax);
      for (var j = 0u; j < width; j++) { heap[out + j] = rescale * heap[out + j] + weight * heap[p.values + offset + j]; }
      total = rescale * total + weight;
      maxScore = nextMax;
      rowInStep = u32(heap[p.beams + row * ${BEAM_COLUMNS.cols}u + ${BEAM_COLUMNS.parent}u]);
    }
    for (var j = 0u; j < width; j++) { heap[out + j] /= total; }`,
});

export function embedStep(queue: CommandQueue, args: EmbedStepArgs, out: Tensor): void {
  queue.dispatchElementwise(EMBED_STEP_KERNEL, { ...args, size: numel(out), cols: out.cols, out });
}

export function attentionStep(queue: CommandQueue, args: AttentionStepArgs, out: Tensor): void {
  const steps = args.stepOffsets.length - 1;
  queue.dispatchElementwise(
    ATTENTION_STEP_KERNEL,
    { ...args, size: out.rows * args.heads, cols: out.cols, steps, out },
    numel(out) * steps,
  );
}
