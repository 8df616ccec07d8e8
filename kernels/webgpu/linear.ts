import type { BackwardFn, LinearArgs } from "../engine.js";
import { numel, type Tensor } from "../tensor.js";
import { defineElementwiseKernel } from "./define-kernel.js";
import type { DeviceMemory } from "./memory.js";
import {
  groupedMatmul,
  toStrided,
  type MatmulArgs,
  type StridedMatrix,
  toTransposed,
} from "./matmul.js";

const ACTIVATION_BACKWARD_PARAMETERS = { size: "u32", out: "tensor", grad: "tensor" } as const;

const ACTIVATION_BACKWARD_KERNELS = {
  tanh: defineElementwiseKernel({
    name: "tanh backward",
    parameters: ACTIVATION_BACKWARD_PARAMETERS,
    body: /* wgsl */ `
      let y = heap[p.out + i];
      heap[p.grad + i] *= 1.0 - y * y;`,
  }),
  relu: defineElementwiseKernel({
    name: "relu backward",
    parameters: ACTIVATION_BACKWARD_PARAMETERS,
    body: /* wgsl */ `if (heap[p.out + i] <= 0.0) { heap[p.grad + i] = 0.0; }`,
  }),
};

/** `ones` is an all-ones matrix, which makes the bias gradient another matmul in the same dispatch. */
export function linear(
  memory: DeviceMemory,
  ones: StridedMatrix,
  { terms, bias, activation }: LinearArgs,
  out: Tensor,
): BackwardFn {
  groupedMatmul(
    memory,
    terms.map(({ input, weight }, term) => ({
      left: toStrided(input),
      right: toTransposed(weight),
      k: input.cols,
      out,
      accumulate: term > 0,
      bias: term === 0 ? bias : undefined,
      activation: term === terms.length - 1 ? activation : undefined,
    })),
  );
  return () => {
    const grad = out.grad!;
    const kernel = activation && ACTIVATION_BACKWARD_KERNELS[activation];
    if (kernel) memory.queue.dispatchElementwise(kernel, { size: numel(out), out, grad });
    const matmuls: MatmulArgs[] = [];
    const add = (target: Tensor, left: StridedMatrix, right: StridedMatrix, k: number): void => {
      if (target.grad) matmuls.push({ left, right, k, out: target.grad, accumulate: true });
    };
    for (const { input, weight } of terms) {
      add(input, toStrided(grad), toStrided(weight), out.cols);
      add(weight, toTransposed(grad), toStrided(input), out.rows);
    }
    if (bias) add(bias, ones, toStrided(grad), out.rows);
    groupedMatmul(memory, matmuls);
  };
}
