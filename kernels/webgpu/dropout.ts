/** Dropout. The backward pass regenerates the mask from the same key, so none is stored. */
import { type BackwardFn, type DropoutArgs, computeDropoutThreshold } from "../engine.js";
import { numel, type Tensor } from "../tensor.js";
import type { CommandQueue } from "./command-queue.js";
import { defineElementwiseKernel, type KernelArguments } from "./define-kernel.js";

export const MASK_PARAMETERS = { key: "u32", threshold: "u32", scale: "f32" } as const;

/** Declares `mask`, an element's multiplier. It implements `randomBits` of common/random.ts. */
export const MASK_WGSL = /* wgsl */ `
  fn mask(element: u32) -> f32 {
    var bits = (element * 0x9e3779b1u) ^ p.key;
    bits = (bits ^ (bits >> 16u)) * 0x7feb352du;
    bits = (bits ^ (bits >> 15u)) * 0x846ca68bu;
    return select(p.scale, 0.0, (bits ^ (bits >> 16u)) < p.threshold);
  }`;

export function getMaskArguments(args: DropoutArgs): KernelArguments<typeof MASK_PARAMETERS> {
  const { rate, key } = args;
  return { key, threshold: computeDropoutThreshold(rate), scale: 1 / (1 - rate) };
}

const DROPOUT_KERNEL = defineElementwiseKernel({
  name: "dropout",
  parameters: {
    size: "u32",
    input: "tensor",
    out: "tensor",
    accumulate: "u32",
    ...MASK_PARAMETERS,
  },
  declarations: MASK_WGSL,
  body: /* wgsl */ `
    var value = heap[p.input + i] * mask(i);
    if (p.accumulate != 0u) { value += heap[p.out + i]; }
    heap[p.out + i] = value;`,
});

export function dropout(
  queue: CommandQueue,
  input: Tensor,
  args: DropoutArgs,
  out: Tensor,
): BackwardFn {
  const common = { size: numel(out), ...getMaskArguments(args) };
  queue.dispatchElementwise(DROPOUT_KERNEL, { ...common, input, out, accumulate: 0 });
  return () => {
    const gradients = { input: out.grad, out: input.grad, accumulate: 1 };
    if (input.grad) queue.dispatchElementwise(DROPOUT_KERNEL, { ...common, ...gradients });
  };
}
