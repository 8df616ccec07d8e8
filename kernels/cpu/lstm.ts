/**
 * LSTM over packed sequences. As in PyTorch's PackedSequence, sequences are sorted by descending
 * length and stored time-major: a slot is one (time step, rank), and active ranks form a prefix.
 */
import { ArenaScope } from "../arena-scope.js";
import type { BackwardFn, LstmArgs } from "../engine.js";
import { sliceRows, type Tensor, view } from "../tensor.js";
import type { CpuContext } from "./context.js";
import { FLOAT_BYTES } from "./wasm-heap.js";
import { getAddress, getRowBytes } from "./memory.js";

interface TimeMajorLayout {
  /** Sequence indices by descending length. */
  sortedSequences: number[];
  /** The first slot of each time step. [steps + 1] */
  stepOffsets: number[];
}

export function lstm(cpu: CpuContext, args: LstmArgs, out: Tensor): BackwardFn {
  if (out.rows === 0) return () => {};
  const layout = computeTimeMajorLayout(args.offsets);
  const directions = out.cols / args.recurrent.cols;
  const backwardFns = Array.from({ length: directions }, (_, direction) =>
    runDirection(cpu, args, layout, direction, out),
  );
  return () => backwardFns.forEach((backward) => backward());
}

function computeTimeMajorLayout(offsets: Int32Array): TimeMajorLayout {
  const getLength = (sequence: number): number => offsets[sequence + 1] - offsets[sequence];
  const sortedSequences = Array.from({ length: offsets.length - 1 }, (_, sequence) => sequence);
  sortedSequences.sort((a, b) => getLength(b) - getLength(a));
  const stepOffsets = [0];
  for (
    let step = 0, activeCount = sortedSequences.length;
    step < getLength(sortedSequences[0]);
    step++
  ) {
    while (getLength(sortedSequences[activeCount - 1]) <= step) activeCount--;
    stepOffsets.push(stepOffsets[step] + activeCount);
  }
  return { sortedSequences, stepOffsets };
}

/** Maps each slot to its position in the sequence-major input and output. */
function computeSlotPositions(
  { sortedSequences, stepOffsets }: TimeMajorLayout,
  offsets: Int32Array,
  isReversed: boolean,
): Int32Array {
  const positions = new Int32Array(stepOffsets.at(-1)!);
  for (let step = 0; step < stepOffsets.length - 1; step++) {
    for (let slot = stepOffsets[step]; slot < stepOffsets[step + 1]; slot++) {
      const sequence = sortedSequences[slot - stepOffsets[step]];
      positions[slot] = isReversed ? offsets[sequence + 1] - 1 - step : offsets[sequence] + step;
    }
  }
  return positions;
}

function runDirection(
  { memory, kernels, matmulBackend }: CpuContext,
  { projected, tokens, offsets, recurrent, initial }: LstmArgs,
  layout: TimeMajorLayout,
  direction: number,
  out: Tensor,
): BackwardFn {
  const { sortedSequences, stepOffsets } = layout;
  const sequenceCount = sortedSequences.length;
  const steps = stepOffsets.length - 1;
  const slots = stepOffsets[steps];
  const hidden = recurrent.cols;
  const size = getRowBytes(recurrent);
  const weights = view(recurrent, direction * 4 * hidden * hidden, 4 * hidden, hidden);
  const outColumn = direction * size;
  const projectedColumn = direction * 4 * size;

  const slotPositions = computeSlotPositions(layout, offsets, direction === 1);
  const positions = memory.writeIndices(slotPositions, out.rows);
  const slotTokens = memory.writeIndices(
    slotPositions.map((position) => tokens[position]),
    projected.rows,
  );
  const sequences = memory.writeIndices(sortedSequences, sequenceCount);
  const getStepIndices = (indices: number, step: number): number =>
    indices + stepOffsets[step] * FLOAT_BYTES;

  // Without a backward pass, every step reuses the rows of step 0, which stay in cache.
  const storedRows = out.grad ? slots : sequenceCount;
  const sliceStep = (tensor: Tensor, step: number): Tensor => {
    const start = out.grad ? stepOffsets[step] : 0;
    return sliceRows(tensor, start, start + stepOffsets[step + 1] - stepOffsets[step]);
  };
  const gates = memory.allocateScratch(storedRows, 4 * hidden);
  const cells = memory.allocateScratch(storedRows, hidden);
  const cellTanh = memory.allocateScratch(storedRows, hidden);
  const prevHidden = memory.allocateScratch(storedRows, hidden);
  const getPrevCells = (step: number): number =>
    getAddress(step > 0 ? sliceStep(cells, step - 1) : prevHidden);
  // A zero initial state makes the recurrent matmul of step 0 unnecessary.
  const firstMatmulStep = initial ? 0 : 1;
  const matmulRows = slots - stepOffsets[firstMatmulStep];

  if (initial) {
    const source = getAddress(initial);
    kernels.gatherRows(getAddress(prevHidden), source, size, sequences, sequenceCount, size);
  } else {
    memory.zero(sliceStep(prevHidden, 0));
    memory.zero(sliceStep(gates, 0));
  }
  using _scope = new ArenaScope(memory);
  const matmulForward = matmulBackend.prepack("ab'", weights, matmulRows);
  for (let step = 0; step < steps; step++) {
    const stepGates = sliceStep(gates, step);
    const state = sliceStep(prevHidden, step);
    if (step > 0) {
      const source = getAddress(out) + outColumn;
      const indices = getStepIndices(positions, step - 1);
      kernels.gatherRows(getAddress(state), source, getRowBytes(out), indices, state.rows, size);
    }
    if (step >= firstMatmulStep) matmulForward(state, stepGates, "set");
    kernels.lstmForward(
      state.rows,
      size,
      getAddress(stepGates),
      getAddress(projected) + projectedColumn,
      getRowBytes(projected),
      getStepIndices(slotTokens, step),
      getPrevCells(step),
      getAddress(sliceStep(cells, step)),
      getAddress(sliceStep(cellTanh, step)),
      getAddress(out) + outColumn,
      getRowBytes(out),
      getStepIndices(positions, step),
    );
  }

  return () => {
    using _scope = new ArenaScope(memory);
    // A sequence's gradient rows stay zero until backpropagation reaches its last step.
    const hiddenGrads = memory.allocateScratch(sequenceCount, hidden);
    const cellGrads = memory.allocateScratch(sequenceCount, hidden);
    memory.zero(hiddenGrads);
    memory.zero(cellGrads);
    const matmulBackward = matmulBackend.prepack("ab", weights, matmulRows);
    for (let step = steps - 1; step >= 0; step--) {
      const stepGates = sliceStep(gates, step);
      const { rows } = stepGates;
      kernels.lstmBackward(
        rows,
        size,
        getAddress(stepGates),
        projected.grad ? getAddress(projected.grad) + projectedColumn : 0,
        getRowBytes(projected),
        getStepIndices(slotTokens, step),
        getPrevCells(step),
        getAddress(sliceStep(cellTanh, step)),
        getAddress(out.grad!) + outColumn,
        getRowBytes(out),
        getStepIndices(positions, step),
        getAddress(hiddenGrads),
        getAddress(cellGrads),
      );
      if (step > 0 || initial?.grad)
        matmulBackward(stepGates, sliceRows(hiddenGrads, 0, rows), "set");
    }
    if (weights.grad && matmulRows > 0) {
      const slice = (tensor: Tensor): Tensor =>
        sliceRows(tensor, stepOffsets[firstMatmulStep], slots);
      matmulBackend.matmul("a'b", slice(gates), slice(prevHidden), weights.grad, "add");
    }
    if (initial?.grad) {
      const target = getAddress(initial.grad);
      for (const grads of [hiddenGrads, cellGrads])
        kernels.scatterAddRows(getAddress(grads), target, size, sequences, sequenceCount, size);
    }
  };
}
