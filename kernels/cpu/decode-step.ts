/** The per-token operations of beam search. `attentionStep` is in attention.ts. */
import {
  type BeamStepArgs,
  type EmbedStepArgs,
  type LstmStepArgs,
  MASKED_SCORE,
} from "../engine.js";
import { sliceRows, type Tensor } from "../tensor.js";
import type { CpuContext } from "./context.js";
import { getAddress, getRowBytes } from "./memory.js";
import { matmulByWeight } from "./matmul.js";

/** The gates of this many rows stay in cache between the matmul and the cell update. */
const ROWS_PER_CHUNK = 128;

export function lstmStep(cpu: CpuContext, args: LstmStepArgs, hidden: Tensor, cell: Tensor): void {
  const { memory, kernels, matmulBackend } = cpu;
  const { projected, recurrent } = args;
  const mark = memory.mark();
  const size = getRowBytes(hidden);
  const chunkRows = Math.min(ROWS_PER_CHUNK, hidden.rows);
  const states = memory.allocateScratch(chunkRows, hidden.cols);
  const sums = memory.allocateScratch(chunkRows, recurrent.rows);
  const gates = getAddress(memory.allocateScratch(1, recurrent.rows));
  const stateIndices = getAddress(memory.allocateScratch(chunkRows, 1));
  const firstChildren = getAddress(memory.allocateScratch(args.hidden.rows, 1));
  for (let start = 0; start < hidden.rows; start += chunkRows) {
    const rows = Math.min(chunkRows, hidden.rows - start);
    const beams = getAddress(args.beams) + start * getRowBytes(args.beams);
    const parentCount = kernels.gatherParentStates(
      beams,
      rows,
      getAddress(args.hidden),
      size,
      getAddress(states),
      stateIndices,
      firstChildren,
    );
    const product = sliceRows(sums, 0, parentCount);
    matmulByWeight(matmulBackend, sliceRows(states, 0, parentCount), recurrent, product, "set");
    kernels.lstmStep(
      rows,
      size,
      gates,
      getAddress(product),
      stateIndices,
      getAddress(projected),
      beams,
      getAddress(args.cell),
      getAddress(cell) + start * size,
      getAddress(hidden) + start * size,
    );
  }
  memory.rewind(mark);
}

export function embedStep({ kernels }: CpuContext, args: EmbedStepArgs, out: Tensor): void {
  kernels.embedStep(
    getAddress(args.beams),
    out.rows,
    getAddress(args.table),
    getRowBytes(out),
    args.scale,
    getAddress(args.position),
    getAddress(out),
  );
}

export function beamStep({ memory, kernels }: CpuContext, args: BeamStepArgs, out: Tensor): void {
  const { logits, beams, sequences, penalties } = args;
  const mark = memory.mark();
  kernels.beamStep(
    getAddress(logits),
    getRowBytes(logits),
    getAddress(beams),
    memory.writeIndices(args.offsets, beams.rows + 1),
    memory.writeIndices(sequences, penalties.rows),
    sequences.length,
    getAddress(penalties),
    getAddress(args.depthChanges),
    args.endToken,
    MASKED_SCORE,
    args.margin ?? Infinity,
    getAddress(out),
    args.width,
    getAddress(memory.allocateScratch(1, logits.cols + 4)),
  );
  memory.rewind(mark);
}
