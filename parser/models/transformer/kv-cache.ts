/** An append-only KV cache for beam search: parent pointers replace the reordering of rows. */
import { arange } from "../../../common/collections.js";
import { BEAM_COLUMNS, type Engine, type MultiHeadArgs } from "../../../kernels/engine.js";
import { sliceRows, type Tensor } from "../../../kernels/tensor.js";
import type { Architecture } from "../architecture.js";
import type { DecodeCapacity } from "../network.js";

export class KvCache {
  private readonly beams: Tensor;
  private readonly layers: [keys: Tensor, values: Tensor][];
  private stepOffsets = Int32Array.of(0);

  constructor(
    private readonly engine: Engine,
    { layers, embedding }: Architecture,
    { rows, steps }: DecodeCapacity,
  ) {
    const allocate = (cols: number): Tensor => engine.allocateScratch(rows * steps, cols);
    this.beams = allocate(BEAM_COLUMNS.cols);
    this.layers = arange(layers).map(() => [allocate(embedding), allocate(embedding)]);
  }

  /** Starts a step for `beams`, and returns its index. */
  beginStep(beams: Tensor): number {
    this.stepOffsets = Int32Array.of(...this.stepOffsets, this.stepOffsets.at(-1)! + beams.rows);
    this.appendRows(beams, this.beams);
    return this.stepOffsets.length - 2;
  }

  /** Appends this step's `keys` and `values` to `layer`, and attends each row to its ancestors. */
  appendAndAttend(
    layer: number,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    heads: MultiHeadArgs,
  ): Tensor {
    const { stepOffsets } = this;
    const [allKeys, allValues] = this.layers[layer];
    const out = this.engine.allocateScratch(queries.rows, queries.cols);
    keys = this.appendRows(keys, allKeys);
    values = this.appendRows(values, allValues);
    const beams = sliceRows(this.beams, 0, stepOffsets.at(-1)!);
    this.engine.attentionStep({ queries, keys, values, beams, stepOffsets, ...heads }, out);
    return out;
  }

  /** Returns the filled part of `buffer`. */
  private appendRows(rows: Tensor, buffer: Tensor): Tensor {
    const end = this.stepOffsets.at(-1)!;
    this.engine.copy(rows, sliceRows(buffer, end - rows.rows, end));
    return sliceRows(buffer, 0, end);
  }
}
