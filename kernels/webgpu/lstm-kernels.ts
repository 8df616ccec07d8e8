/**
 * LSTM forward and backward over whole sequences, in one dispatch each. A workgroup runs one
 * direction of one sequence, so barriers suffice to synchronize its time steps.
 */
import { defineElementwiseKernel, defineKernel } from "./define-kernel.js";

/** The LSTM cell, shared with beam-step.ts. A vec4 holds the four gates of one unit. */
export const LSTM_CELL_WGSL = /* wgsl */ `
  // The addresses of a unit's four gates, from that of the first.
  fn getGateAddresses(address: u32) -> vec4u { return address + vec4u(0u, 1u, 2u, 3u) * p.hidden; }

  struct Cell { gates: vec4f, cell: f32, hidden: f32 }

  fn cellForward(sums: vec4f, prevCell: f32) -> Cell {
    var gates = 1.0 / (1.0 + exp(-max(sums, vec4f(-80.0))));
    gates.z = safeTanh(sums.z);
    let cell = gates.y * prevCell + gates.x * gates.z;
    return Cell(gates, cell, gates.w * safeTanh(cell));
  }`;

/** For a small hidden size, most threads of a large workgroup would idle at barriers. */
const SMALL_WORKGROUP_SIZE = 32;
const LARGE_WORKGROUP_SIZE = 256;

/**
 * Packs the recurrent weights as [direction, k, unit] with the four gates in one vec4, for
 * coalesced loads at any alignment. The forward pass contracts their columns, and the backward pass
 * their rows.
 */
export const PACK_RECURRENT_KERNEL = defineElementwiseKernel({
  name: "pack recurrent weights",
  parameters: { size: "u32", recurrent: "tensor", hidden: "u32", forward: "u32" },
  body: /* wgsl */ `
    let matrixSize = p.hidden * p.hidden;
    let direction = i / matrixSize;
    let element = i % matrixSize;
    let transposed = direction * matrixSize + element % p.hidden * p.hidden + element / p.hidden;
    let address = p.recurrent + (4u * direction + vec4u(0u, 1u, 2u, 3u)) * matrixSize + element;
    packed[select(i, transposed, p.forward != 0u)] = load4(address);`,
});

const SEQUENCE_PARAMETERS = {
  hidden: "u32",
  directions: "u32",
  offsets: "array",
  initial: "tensor",
  /**
   * [positions, directions * 4 * hidden]: activations, then pre-activation gradients after
   * backward.
   */
  gates: "tensor",
  /** [positions, directions * hidden]: cell states, then previous-cell gradients after backward. */
  cells: "tensor",
} as const;

const SEQUENCE_WGSL = /* wgsl */ `
  ${LSTM_CELL_WGSL}
  var<workgroup> inputs: array<vec4f, THREADS>;
  var<workgroup> partials: array<vec4f, THREADS>;

  struct Sequence { index: u32, direction: u32, first: u32, steps: u32 }

  fn getSequence(group: u32) -> Sequence {
    let index = group / p.directions;
    let first = uploads[p.offsets + index];
    return Sequence(index, group % p.directions, first, uploads[p.offsets + index + 1u] - first);
  }

  fn getPosition(sequence: Sequence, time: u32) -> u32 {
    return sequence.first + select(time, sequence.steps - 1u - time, sequence.direction == 1u);
  }

  // Offset of a time step in a [positions, directions * hidden] tensor.
  fn getStepOffset(sequence: Sequence, time: u32) -> u32 {
    return (getPosition(sequence, time) * p.directions + sequence.direction) * p.hidden;
  }

  // Address of the state that precedes a time step, or NONE if it is zero.
  fn getPrevStateAddress(sequence: Sequence, time: u32, states: u32) -> u32 {
    if (time > 0u) { return states + getStepOffset(sequence, time - 1u); }
    return select(p.initial + sequence.index * p.hidden, NONE, p.initial == NONE);
  }

  fn loadState(start: u32, unit: u32) -> f32 {
    if (start == NONE) { return 0.0; }
    return heap[start + unit];
  }

  // The sum over k of packed[direction, k, unit] * load4(source + k), for unit = firstUnit +
  // thread. With fewer units than threads, the sum is split along k among the extra threads.
  fn recurrentMatvec(direction: u32, source: vec4u, firstUnit: u32, thread: u32) -> vec4f {
    let lanes = min(p.hidden, THREADS);
    let slices = min(THREADS / lanes, 8u);
    let slice = thread / lanes;
    let unit = firstUnit + thread % lanes;
    let stride = slices * p.hidden;
    var sum = vec4f();
    for (var start = 0u; start < p.hidden; start += THREADS) {
      let count = min(THREADS, p.hidden - start);
      if (thread < count) { inputs[thread] = load4(source + start + thread); }
      workgroupBarrier();
      if (slice < slices && unit < p.hidden) {
        var k = slice;
        var address = (direction * p.hidden + start + k) * p.hidden + unit;
        // Four loads in flight hide the cache's latency.
        for (; k + 3u * slices < count; k += 4u * slices) {
          sum += packed[address] * inputs[k] + packed[address + stride] * inputs[k + slices]
            + packed[address + 2u * stride] * inputs[k + 2u * slices]
            + packed[address + 3u * stride] * inputs[k + 3u * slices];
          address += 4u * stride;
        }
        for (; k < count; k += slices) {
          sum += packed[address] * inputs[k];
          address += stride;
        }
      }
      partials[thread] = sum;
      workgroupBarrier();
    }
    if (slice == 0u) {
      for (var other = 1u; other < slices; other++) { sum += partials[other * lanes + thread]; }
    }
    return sum;
  }`;

const FORWARD_KERNEL = defineKernel({
  name: "lstm forward",
  threads: LARGE_WORKGROUP_SIZE,
  parameters: {
    ...SEQUENCE_PARAMETERS,
    projected: "tensor",
    tokens: "array",
    /** The previous hidden state of each position. [positions, directions * hidden] */
    previous: "tensor",
    out: "tensor",
  },
  declarations: SEQUENCE_WGSL,
  body: /* wgsl */ `
    let sequence = getSequence(group);
    for (var time = 0u; time < sequence.steps; time++) {
      let units = getStepOffset(sequence, time);
      let token = uploads[p.tokens + getPosition(sequence, time)];
      let projected = p.projected + (token * p.directions + sequence.direction) * 4u * p.hidden;
      let prevAddress = getPrevStateAddress(sequence, time, p.out);
      for (var firstUnit = 0u; firstUnit < p.hidden; firstUnit += THREADS) {
        var sums = vec4f();
        if (prevAddress != NONE) { sums = recurrentMatvec(sequence.direction, vec4u(prevAddress), firstUnit, thread); }
        let unit = firstUnit + thread;
        if (unit < p.hidden) {
          let prevCell = loadState(getPrevStateAddress(sequence, time, p.cells), unit);
          let prevHidden = loadState(prevAddress, unit);
          let next = cellForward(sums + load4(getGateAddresses(projected + unit)), prevCell);
          store4(getGateAddresses(p.gates + 4u * units + unit), next.gates);
          heap[p.cells + units + unit] = next.cell;
          heap[p.previous + units + unit] = prevHidden;
          heap[p.out + units + unit] = next.hidden;
        }
      }
      storageBarrier();
    }`,
});

const BACKWARD_KERNEL = defineKernel({
  name: "lstm backward",
  threads: LARGE_WORKGROUP_SIZE,
  parameters: { ...SEQUENCE_PARAMETERS, outGrad: "tensor", initialGrad: "tensor" },
  declarations: /* wgsl */ `
    ${SEQUENCE_WGSL}
    // The gradients of a time step with respect to the previous hidden and cell states.
    fn computePrevGrads(sequence: Sequence, time: u32, firstUnit: u32, thread: u32) -> vec2f {
      if (time == sequence.steps) { return vec2f(); }
      let units = getStepOffset(sequence, time);
      let sums = recurrentMatvec(sequence.direction, getGateAddresses(p.gates + 4u * units), firstUnit, thread);
      let unit = min(firstUnit + thread, p.hidden - 1u);
      return vec2f(dot(sums, vec4f(1.0)), heap[p.cells + units + unit]);
    }`,
  body: /* wgsl */ `
    let sequence = getSequence(group);
    for (var nextTime = sequence.steps; nextTime > 0u; nextTime--) {
      let units = getStepOffset(sequence, nextTime - 1u);
      for (var firstUnit = 0u; firstUnit < p.hidden; firstUnit += THREADS) {
        let carriedGrads = computePrevGrads(sequence, nextTime, firstUnit, thread);
        let unit = firstUnit + thread;
        if (unit < p.hidden) {
          let address = getGateAddresses(p.gates + 4u * units + unit);
          let gates = load4(address);
          let cellTanh = safeTanh(heap[p.cells + units + unit]);
          let prevCell = loadState(getPrevStateAddress(sequence, nextTime - 1u, p.cells), unit);
          let hiddenGrad = heap[p.outGrad + units + unit] + carriedGrads.x;
          let cellGrad = hiddenGrad * gates.w * (1.0 - cellTanh * cellTanh) + carriedGrads.y;
          var derivatives = gates * (1.0 - gates);
          derivatives.z = 1.0 - gates.z * gates.z;
          let grads = derivatives * vec4f(cellGrad * vec3f(gates.z, prevCell, gates.x), hiddenGrad * cellTanh);
          store4(address, grads);
          heap[p.cells + units + unit] = cellGrad * gates.y;
        }
      }
      storageBarrier();
    }
    if (p.initialGrad == NONE) { return; }
    for (var firstUnit = 0u; firstUnit < p.hidden; firstUnit += THREADS) {
      let carriedGrads = computePrevGrads(sequence, 0u, firstUnit, thread);
      let unit = firstUnit + thread;
      if (unit < p.hidden) { heap[p.initialGrad + sequence.index * p.hidden + unit] += carriedGrads.x + carriedGrads.y; }
    }`,
});

const LARGE_WORKGROUP_KERNELS = { forward: FORWARD_KERNEL, backward: BACKWARD_KERNEL };
const SMALL_WORKGROUP_KERNELS = {
  forward: { ...FORWARD_KERNEL, threads: SMALL_WORKGROUP_SIZE },
  backward: { ...BACKWARD_KERNEL, threads: SMALL_WORKGROUP_SIZE },
};

export function selectLstmKernels(hidden: number): typeof LARGE_WORKGROUP_KERNELS {
  return hidden <= SMALL_WORKGROUP_SIZE ? SMALL_WORKGROUP_KERNELS : LARGE_WORKGROUP_KERNELS;
}
