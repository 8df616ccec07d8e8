import type { BackwardFn, LstmArgs } from "../engine.js";
import { numel, type Tensor, view } from "../tensor.js";
import { scatterAdd } from "./gather.js";
import { PACK_RECURRENT_KERNEL, selectLstmKernels } from "./lstm-kernels.js";
import type { DeviceMemory } from "./memory.js";
import { groupedMatmul, toStrided, toTransposed } from "./matmul.js";

export function lstm(memory: DeviceMemory, args: LstmArgs, out: Tensor): BackwardFn {
  const { queue } = memory;
  const { projected, tokens, offsets, recurrent, initial } = args;
  const hidden = recurrent.cols;
  const directions = recurrent.rows / (4 * hidden);
  const kernels = selectLstmKernels(hidden);
  const groups = (offsets.length - 1) * directions;
  const gates = memory.allocateScratch(out.rows, 4 * out.cols);
  const cells = memory.allocateScratch(out.rows, out.cols);
  const previous = memory.allocateScratch(out.rows, out.cols);
  const common = { hidden, directions, offsets, initial, gates, cells };
  const flops = 8 * hidden * numel(out);

  const pack = (forward: 0 | 1): void => {
    queue.ensureCapacity("packed", 4 * numel(recurrent));
    const size = numel(recurrent) / 4;
    queue.dispatchElementwise(PACK_RECURRENT_KERNEL, { size, recurrent, hidden, forward });
  };

  pack(1);
  queue.dispatch(kernels.forward, groups, { ...common, projected, tokens, previous, out }, flops);

  return () => {
    pack(0);
    const grads = { outGrad: out.grad, initialGrad: initial?.grad };
    queue.dispatch(kernels.backward, groups, { ...common, ...grads }, flops);
    if (projected.grad) {
      const starts = new Int32Array(tokens.length + 1).map((_, position) => position);
      const weights = new Float32Array(tokens.length).fill(1);
      scatterAdd(queue, gates, { offsets: starts, ids: tokens, weights }, projected.grad);
    }
    if (recurrent.grad) {
      const matmuls = Array.from({ length: directions }, (_, direction) => ({
        left: { ...toTransposed(gates), offset: gates.offset + direction * 4 * hidden },
        right: { ...toStrided(previous), offset: previous.offset + direction * hidden },
        k: out.rows,
        out: view(recurrent.grad!, direction * 4 * hidden * hidden, 4 * hidden, hidden),
        accumulate: true,
      }));
      groupedMatmul(memory, matmuls);
    }
  };
}
