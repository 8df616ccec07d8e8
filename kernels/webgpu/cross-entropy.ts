import type { BackwardFn, CrossEntropyArgs } from "../engine.js";
import { numel, type Tensor } from "../tensor.js";
import { defineKernel, defineElementwiseKernel, ELEMENT_FLOPS } from "./define-kernel.js";
import type { DeviceMemory } from "./memory.js";
import { ROW_SOFTMAX_WGSL, THREADS_PER_ROW } from "./row-softmax.js";

const PARAMETERS = {
  logits: "tensor",
  classes: "u32",
  targets: "array",
  smoothing: "f32",
  /** Each row's `maxLogit` and `logSum`. [n, 2] */
  normalizers: "tensor",
} as const;

const FORWARD_KERNEL = defineKernel({
  name: "cross-entropy",
  threads: THREADS_PER_ROW,
  parameters: { ...PARAMETERS, out: "tensor" },
  declarations: ROW_SOFTMAX_WGSL,
  body: /* wgsl */ `
    let logits = p.logits + group * p.classes;
    let row = computeRowStats(logits, p.classes, thread);
    if (thread != 0u) { return; }
    var expected = heap[logits + uploads[p.targets + group]] - row.maxLogit;
    if (p.smoothing != 0.0) { expected = mix(expected, row.mean, p.smoothing); }
    heap[p.out + group] = row.logSum - expected;
    heap[p.normalizers + 2u * group] = row.maxLogit;
    heap[p.normalizers + 2u * group + 1u] = row.logSum;`,
});

const BACKWARD_KERNEL = defineElementwiseKernel({
  name: "cross-entropy backward",
  parameters: { ...PARAMETERS, size: "u32", grad: "tensor" },
  body: /* wgsl */ `
    let row = i / p.classes;
    let shifted = heap[p.logits + i] - heap[p.normalizers + 2u * row];
    let probability = exp(shifted - heap[p.normalizers + 2u * row + 1u]);
    let targetMass = select(0.0, 1.0 - p.smoothing, i % p.classes == uploads[p.targets + row]);
    heap[p.grad + i] += probability - targetMass - p.smoothing / f32(p.classes);`,
});

export function crossEntropy(
  memory: DeviceMemory,
  args: CrossEntropyArgs,
  out: Tensor,
): BackwardFn {
  const { queue } = memory;
  const { logits } = args;
  const size = numel(logits);
  const normalizers = memory.allocateScratch(logits.rows, 2);
  const common = { ...args, classes: logits.cols, normalizers };
  queue.dispatch(FORWARD_KERNEL, logits.rows, { ...common, out }, ELEMENT_FLOPS * size);
  return () => {
    const { grad } = logits;
    if (grad) queue.dispatchElementwise(BACKWARD_KERNEL, { ...common, size, grad });
  };
}
